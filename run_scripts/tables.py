"""Rerun every table and figure of both papers.

python run_scripts/tables.py --scale small --data FOLDER --output_dir OUT
"""

import sys

from codedetect.cli import run_command
from codedetect.reports.command import main

if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1:]))
