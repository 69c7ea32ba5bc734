"""Subtask A: human or machine. Recipes: multiview (the default), baseline, frozen, partial, robust, surprise.

accelerate launch run_scripts/subtask_a.py --data FOLDER --output_dir OUT
"""

import sys

from codedetect.cli import run_command, train

if __name__ == "__main__":
    run_command(lambda: train(sys.argv[1:], task="a"))
