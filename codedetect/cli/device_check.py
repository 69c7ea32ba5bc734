"""Check that this machine trains correctly, and how fast."""

import argparse


def run(args: argparse.Namespace) -> None:
    from ..device_check.command import main

    main(args.flags)
