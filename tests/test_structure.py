"""The rules of the package's layout, on which the caches and saved notebooks rely."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import shallowbook
from shallowbook import _sources
from shallowbook.book._contents import Book

ROOT = Path(__file__).parents[1]
FOLDERS = {name.split("/")[0] for name in _sources.snapshot() if "/" in name}
SHARED = {"core", "experiments"}


@pytest.mark.parametrize("folder", sorted(FOLDERS))
def test_imports_run_one_way(folder):
    used = _sources.folders_used(f"shallowbook.{folder}", _sources.snapshot())
    assert used - {folder} <= (set() if folder == "core" else SHARED)


@pytest.mark.parametrize(
    ("code", "used"),
    [
        ("import torch", set()),
        ("from shallowbook.core import normal", {"core"}),
        ("import shallowbook.experiments as e", SHARED),
        ("from shallowbook import ChannelAttentionRegressor as C", {"attention", "core"}),
        ("from shallowbook import (\n    core,\n    attention,\n)", {"attention", "core"}),
        ("import_module('shallowbook.attention')", {"attention", "core"}),
        ("import os, shallowbook as book", FOLDERS),
        ("from shallowbook import *", FOLDERS),
    ],
)
def test_dependencies_are_found_however_they_are_imported(code, used):
    assert _sources.folders_used(code, _sources.snapshot()) == used


def test_the_library_loads_no_book_machinery():
    heavy = {"sphinx", "IPython", "jupyter_client", "nbformat", "dask", "matplotlib.pyplot"}
    code = (
        "import sys, shallowbook; assert 'torch' not in sys.modules\n"
        "from shallowbook import *; import shallowbook.experiments; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "shallowbook.attention" in loaded
    assert not heavy & set(loaded)


def test_the_top_level_offers_the_library_and_nothing_else():
    assert sorted(shallowbook.__all__) == sorted(_sources.LIBRARY)
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = shallowbook.no_such_name


@pytest.mark.parametrize("chapter", Book.open(ROOT).chapters, ids=lambda page: page.name)
def test_chapters_import_only_public_names(chapter):
    for node in ast.walk(ast.parse("\n".join(cell.source for cell in chapter.code_cells))):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("shallowbook") for alias in node.names)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("shallowbook"):
            public = importlib.import_module(node.module).__all__
            assert {alias.name for alias in node.names} <= set(public)


@pytest.mark.parametrize("arguments", [[], ["biuld"]])
def test_run_py_lists_its_commands_on_a_wrong_call(arguments):
    done = subprocess.run([sys.executable, ROOT / "run.py", *arguments], capture_output=True)
    assert done.returncode == 2
    assert b"choose from build, run" in done.stderr


def test_run_py_tells_an_old_python_what_it_needs(tmp_path):
    script = tmp_path / "run.py"
    script.write_bytes((ROOT / "run.py").read_bytes())
    ast.parse(script.read_bytes(), feature_version=(3, 7))
    pretend = (
        "import runpy, sys; sys.version_info = (3, 10); runpy.run_path('run.py', {}, '__main__')"
    )
    call = [sys.executable, "-c", pretend, "build"]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("shallowbook needs Python 3.11 or newer")
    assert list(tmp_path.iterdir()) == [script]
