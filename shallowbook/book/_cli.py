"""The ``shallowbook`` command: its arguments and its exit status."""

import argparse
import signal
import sys
from pathlib import Path
from typing import NoReturn

from shallowbook import __version__
from shallowbook.book._errors import ChapterError, UsageError
from shallowbook.book._in_kernel import postpone_full_collections

_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"must be an integer of at least 1; got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="shallowbook", description="Build and run the book.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"shallowbook {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    build = command("build", "Execute the chapters and render the book into DIR/html.")
    run = command("run", "Execute one chapter into DIR/CHAPTER.ipynb and its claims file.")
    notebooks = command("notebooks", "Write the executed chapters as Jupyter notebooks.")
    pdf = command("pdf", "Build the book, and print each chapter to DIR/pdf/CHAPTER.pdf.")
    accept = command("accept", "Rewrite the references that the tests compare with.")

    for each in (build, run, notebooks, pdf):
        each.add_argument("--profile", metavar="P", help="smoke, book (default) or full")
        each.add_argument("--seed", metavar="N", help="default: 0")
        each.add_argument("--device", metavar="D", help="auto (default), cpu, cuda or cuda:N")
        each.add_argument(
            "--scheduler", metavar="ADDRESS", help="run the sweeps on this Dask cluster"
        )
    for each in (build, run, pdf):
        each.add_argument(
            "--out", metavar="DIR", type=Path, default="_build", help="default: _build"
        )
    for each in (build, pdf):
        each.add_argument("--workers", metavar="N", type=_positive, help="chapters to run at once")
    run.add_argument("chapter", metavar="CHAPTER")
    run.add_argument(
        "-p",
        dest="parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a value of the chapter's parameters cell",
    )
    notebooks.add_argument("folder", metavar="DIR", type=Path)
    notebooks.add_argument(
        "--edition",
        choices=["reader", "student", "nbgrader"],
        default="reader",
        help="default: reader",
    )
    for each in (pdf, accept):
        each.add_argument("chapter", metavar="CHAPTER", nargs="?", help="default: every chapter")
    return parser


def main(argv: list[str] | None = None) -> int:
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments = _parser().parse_args(argv)
        postpone_full_collections()
        # jsonschema would spend a second on this optional grammar, which no notebook needs.
        sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
        from shallowbook.book import _commands  # takes seconds, which --help should not

        with _commands.scheduler_of(arguments):
            return getattr(_commands, arguments.command)(arguments)
    except (UsageError, ChapterError, OSError) as error:
        print(f"shallowbook: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("shallowbook: interrupted", file=sys.stderr)
        return _INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, previous)
