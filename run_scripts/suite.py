"""Judge designs for Subtask A on code that is unlike their training data.

python run_scripts/suite.py robust mine.yaml --data FOLDER
"""

import sys

from judging.command import main

from codedetect.cli import run_command

if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1:]))
