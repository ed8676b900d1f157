"""The command `minigrad`."""

from __future__ import annotations

import argparse
import importlib
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import minigrad as mg
from minigrad.classroom import course


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def _demo(options: argparse.Namespace) -> None:
    from minigrad import demo

    demo.run(options.data, options.epochs, options.device, options.output, options.seed)


def _doctor(options: argparse.Namespace) -> None:
    print(f"minigrad {mg.__version__} in {Path(mg.__file__).parent}")
    system = f"{sys.platform} on {platform.machine()}"
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {system}")
    print(f"\n{mg.backends()}")


def _lay_out(folder: Path, instructor: bool) -> None:
    changes = course.lay_out(folder, instructor)
    print(f"{folder}: {len(changes.written)} written, {len(changes.current)} already up to date")
    if changes.kept:
        print("Kept, because they hold your changes (move one away to get a fresh copy):")
        print("\n".join(f"  {name}" for name in changes.kept))


def _course(options: argparse.Namespace) -> None:
    _lay_out(options.folder, options.instructor)
    if options.instructor:
        print(f"It holds solutions, so keep it private. Start with {options.folder / 'README.md'}")


def _lab(options: argparse.Namespace) -> None:
    try:
        jupyterlab = importlib.import_module("jupyterlab.labapp")
    except ModuleNotFoundError:
        raise ImportError("JupyterLab is not installed: pip install jupyterlab") from None
    if not (options.folder / course.RECORD).exists():
        _lay_out(options.folder, instructor=False)
    os.chdir(options.folder)  # Jupyter serves this folder, and nbgrader looks here for its settings
    arguments = [f"--ServerApp.root_dir={Path.cwd()}"]
    arguments += ["--no-browser"] if options.no_browser else []
    arguments += [f"--port={options.port}"] if options.port else []
    arguments += ["--allow-root"] if options.allow_root else []
    jupyterlab.main(arguments)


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

    lab = commands.add_parser("lab", help="open the course in JupyterLab")
    lab.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=Path("minigrad-course"),
        metavar="DIR",
        help="where the course is, or is to be written (default: minigrad-course)",
    )
    lab.add_argument("--no-browser", action="store_true", help="only print the address")
    lab.add_argument("--port", type=_positive, help="default: the first free one from 8888")
    lab.add_argument(
        "--allow-root", action="store_true", help="let Jupyter run as root, as in a container"
    )
    lab.set_defaults(action=_lab)

    copy = commands.add_parser("course", help="write the lessons and exercises to a folder")
    copy.add_argument("folder", type=Path, metavar="DIR", help="files that you changed are kept")
    copy.add_argument(
        "--instructor", action="store_true", help="write an nbgrader course, with solutions"
    )
    copy.set_defaults(action=_course)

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
