"""Subtask C: human, machine, hybrid or adversarial. Recipe: windows.

accelerate launch run_scripts/subtask_c.py --data FOLDER --output_dir OUT
"""

import sys

from codedetect.cli import run_command, train

if __name__ == "__main__":
    run_command(lambda: train(sys.argv[1:], task="c"))
