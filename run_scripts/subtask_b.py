"""Subtask B: human, or which of ten LLM families. Recipes: weighted (the default), unweighted, longtail.

accelerate launch run_scripts/subtask_b.py --data FOLDER --output_dir OUT
"""

import sys

from codedetect.cli import run_command, train

if __name__ == "__main__":
    run_command(lambda: train(sys.argv[1:], task="b"))
