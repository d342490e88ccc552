"""The package as a reader installs it, in a new environment outside the checkout.

These tests take minutes and need the package index, so each runs only if it is named in
SHALLOWBOOK_TEST_INSTALL: "wheel", "git" or both. "git" installs the last commit.
"""

import json
import os
import runpy
import subprocess
import sys
import venv

import pytest

from tests.book.pages import BOOK, ROOT


def install(source, environment):
    """Make the environment, and return the folder of its programs."""
    venv.create(environment, with_pip=True, symlinks=os.name != "nt")
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    pip = [programs / "python", "-m", "pip"]
    requirements = (ROOT / "requirements.txt").read_text("utf-8")
    if sys.platform == "linux":
        install_cpu_torch = runpy.run_path(ROOT / "run.py")["install_cpu_torch"]
        install_cpu_torch.__globals__["PYTHON"] = str(programs / "python")
        install_cpu_torch(requirements)
    if source == "git":  # with the newest libraries that the package accepts
        subprocess.run([*pip, "install", f"git+{ROOT.as_uri()}"], check=True)
    else:  # with the pinned ones, so that no one else's release can fail CI
        pins = environment / "pins.txt"
        pins.write_text("\n".join(line for line in requirements.splitlines() if "==" in line))
        subprocess.run([*pip, "wheel", "--no-deps", "-w", environment, ROOT], check=True)
        (wheel,) = environment.glob("shallowbook-*.whl")
        subprocess.run([*pip, "install", "-c", pins, wheel], check=True)
    return programs


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_renders_the_whole_book_and_writes_only_under_the_current_folder(
    source, tmp_path, account, monkeypatch
):
    if source not in os.environ.get("SHALLOWBOOK_TEST_INSTALL", ""):
        pytest.skip(f"set SHALLOWBOOK_TEST_INSTALL={source}")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment, folder = tmp_path / "environment", tmp_path / "empty"
    build = [install(source, environment) / "shallowbook", "build", "--profile", "smoke"]
    folder.mkdir()
    before = account.contents(environment)
    subprocess.run(build, cwd=folder, env=account.environment, check=True)

    assert account.contents(environment) ^ before == set()
    assert [path.name for path in folder.iterdir()] == ["_build"]
    html = folder / "_build/html"
    assert (html / "index.html").is_file()
    for page in BOOK.pages:
        text = (html / f"{page.docname}.html").read_text("utf-8")
        assert page.title in text
        assert "_images/" in text or page not in BOOK.chapters
    claims = json.loads((html / "claims.json").read_text("utf-8"))["claims"]
    assert {claim["chapter"] for claim in claims} == {page.name for page in BOOK.chapters}
