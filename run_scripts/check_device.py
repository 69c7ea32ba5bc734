"""Check that this machine trains correctly, and how fast. It downloads nothing.

accelerate launch run_scripts/check_device.py
"""

import sys

from codedetect.cli import run_command
from codedetect.device_check.command import main

if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1:]))
