"""Rebuild the bundled detector from its list of repositories, and measure it.

python run_scripts/scanner.py --output_dir runs/scanner
"""

import sys

from codedetect.cli import run_command
from codedetect.scan.rebuild.command import main

if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1:]))
