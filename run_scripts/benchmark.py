"""Time codedetect beside the stock Trainer at its best, and other rivals.

python run_scripts/benchmark.py --data FOLDER --model_name_or_path FacebookAI/roberta-base
"""

import sys

from benchmarking.command import main
from codedetect.cli import run_command

if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1:]))
