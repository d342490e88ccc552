"""Set up .venv if needed, then run a command in it.

usage: python run.py COMMAND [ARGUMENTS]

  build       render the book into _build/html
  run         execute one chapter
  notebooks   write the chapters as Jupyter notebooks
  pdf         print the chapters into _build/pdf
  accept      rewrite the references that the tests compare with
  test        run the tests (arguments go to pytest)
  lab         open the notebooks in JupyterLab (arguments go to jupyter lab)
  bench       time each fast path beside a peer
  faults      plant bugs in a copy of the package, and check that claims fail
"""

from __future__ import annotations

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
TOOLS = {"bench": "benchmarks", "faults": "faults"}
COMMANDS = ("build", "run", "notebooks", "pdf", "accept", "test", "lab", *TOOLS)
OLDEST_PYTHON = (3, 11)


def pip_install(*arguments: str) -> bool:
    return subprocess.call([PYTHON, "-m", "pip", "install", *arguments], cwd=ROOT) == 0


def install_cpu_torch(requirements: str) -> None:
    """Spare a Linux machine without a GPU the several gigabytes of the default build."""
    pin = next(line for line in requirements.splitlines() if line.startswith("torch=="))
    wheel = ("--no-deps", pin + "+cpu")
    if not (pip_install(*wheel) or pip_install(*wheel, "--index-url", TORCH_CPU_INDEX)):
        print("No CPU build of torch was found: installing the default one (several GB).")


def set_up() -> None:
    """Install into .venv, unless it already holds today's requirements."""
    requirements = (ROOT / "requirements.txt").read_text("utf-8")
    wanted = str(ROOT) + requirements + (ROOT / "pyproject.toml").read_text("utf-8")
    digest = hashlib.sha256(os.fsencode(wanted)).hexdigest()
    stamp = ENVIRONMENT / "installed"
    if stamp.exists() and stamp.read_text() == digest:
        return
    if not Path(sys.prefix).resolve().is_relative_to(ENVIRONMENT):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if sys.platform == "linux" and not shutil.which("nvidia-smi"):
        install_cpu_torch(requirements)
    if not pip_install("-r", "requirements.txt"):
        sys.exit("Installation failed; pip's message is above.")
    stamp.write_text(digest)


def python_module(*arguments: str, cwd: Path | None = None) -> int:
    """Run a module in .venv, leaving it to decide what an interruption means."""
    environment = {**os.environ, "PYTHONUTF8": "1"}
    child = subprocess.Popen([PYTHON, "-m", *arguments], cwd=cwd, env=environment)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    while True:
        try:
            return child.wait()
        except KeyboardInterrupt:  # the terminal sent Ctrl-C to the child too
            continue


def lab(arguments: list[str]) -> int:
    # With the build's cache, a first "Run All" takes seconds.
    os.environ.setdefault("SHALLOWBOOK_CACHE", str(ROOT / "_build/.jupyter_cache/shallowbook"))
    status = python_module("shallowbook", "notebooks", "notebooks", cwd=ROOT)
    return status or python_module("jupyterlab", *arguments, cwd=ROOT / "notebooks")


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        print(f"shallowbook needs Python 3.11 or newer, not {sys.version}", file=sys.stderr)
        return 2
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    if not arguments or arguments[0] not in COMMANDS:
        cause = f"unknown command {arguments[0]!r}" if arguments else "no command given"
        print(f"run.py: {cause}; choose from {', '.join(COMMANDS)}", file=sys.stderr)
        return 2
    set_up()
    if arguments[0] == "test":
        return python_module("pytest", *arguments[1:], cwd=ROOT)
    if arguments[0] == "lab":
        return lab(arguments[1:])
    if arguments[0] in TOOLS:
        # Not cwd=ROOT: a path among the arguments is relative to the caller's folder.
        os.environ["PYTHONPATH"] = os.pathsep.join(
            filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
        )
        return python_module(TOOLS[arguments[0]], *arguments[1:])
    return python_module("shallowbook", *arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
