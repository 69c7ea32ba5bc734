"""The `codedetect` command, with a module for each subcommand.

A module's docstring is its help, `add_arguments` declares its flags, and `run` imports what it needs only when it is
called, so that the light commands start at once. A module without `add_arguments` parses its flags itself.
"""

import argparse
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .. import __version__
from ..utils.terminal import run_command
from .train import train

__all__ = ["main", "run_command", "train"]

_COMMANDS = (
    "train",
    "predict",
    "evaluate",
    "compare",
    "score",
    "push",
    "scan",
    "calibrate",
    "corpus",
    "device-check",
    "demo",
)


class _StoreOnce(argparse.Action):
    """argparse would keep a repeated flag's last value, and say nothing of the first."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None) -> None:
        if vars(namespace).setdefault("_given", {}).setdefault(self.dest, value) != value:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, value)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="codedetect", description="Tell machine-written code from human code.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    modules = {name: import_module(f".{name.replace('-', '_')}", __name__) for name in _COMMANDS}
    for name, module in modules.items():
        text, has_flags = module.__doc__, hasattr(module, "add_arguments")
        command = subparsers.add_parser(name, help=text, description=text, add_help=has_flags, allow_abbrev=False)
        command.register("action", None, _StoreOnce)
        if has_flags:
            module.add_arguments(command)
    args, flags = parser.parse_known_args(argv)
    if flags and args.command != "demo" and hasattr(modules[args.command], "add_arguments"):
        is_model = isinstance(getattr(args, "model", None), list) and not flags[0].startswith("-")
        hint = "; for several models, repeat --model" * is_model
        subparsers.choices[args.command].error(f"unrecognized arguments: {' '.join(flags)}{hint}")
    args.flags = flags
    run_command(lambda: modules[args.command].run(args))
