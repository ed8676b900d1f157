"""The command `minigrad`."""

from __future__ import annotations

import argparse
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import minigrad as mg


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def _demo(options: argparse.Namespace) -> None:
    from minigrad import demo

    demo.run(options.data, options.epochs, options.device, options.output, options.seed)


def _doctor(options: argparse.Namespace) -> None:
    print(f"minigrad {mg.__version__} in {Path(mg.__file__).parent}")
    print(
        f"Python {platform.python_version()}, NumPy {np.__version__}, {sys.platform} on {platform.machine()}"
    )
    print(f"\n{mg.backends()}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="minigrad", description="Learn how a deep-learning framework works."
    )
    parser.add_argument("--version", action="version", version=f"minigrad {mg.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="train LeNet-5 on handwritten digits")
    demo.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder with all of MNIST (default: the shipped sample)",
    )
    demo.add_argument(
        "--epochs", type=_positive, default=8, help="passes over the data (default: 8)"
    )
    demo.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    demo.add_argument("--seed", type=int, default=0)
    demo.add_argument(
        "--output", type=Path, default=Path("minigrad-demo.png"), metavar="FILE", help="the picture"
    )
    demo.set_defaults(action=_demo)

    doctor = commands.add_parser(
        "doctor", help="say which backends are ready, and how to get the others"
    )
    doctor.set_defaults(action=_doctor)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        options.action(options)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        print(f"minigrad: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
