"""Make the splits behind the manual's results from the organisers' public files.

python run_scripts/make_splits.py task_a_trial.parquet task_c_test_set_sample.parquet --output_dir data
"""

import sys

from codedetect.cli import run_command
from codedetect.data.stand_ins import main

if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1:]))
