"""What is executed again, and what is not."""

import re
import shutil
import subprocess
import sys

from shallowbook._sources import PACKAGE

PAGE = "_build/html/chapters/one.html"


def test_prose_edits_execute_nothing_and_all_other_edits_do(toy):
    def build(body, *flags):
        toy.chapter("one", body)
        status, output = toy.command("build", *flags)
        assert status == 0, output
        return "executing one" in output

    code = toy.cell("x = 41 + seed")
    assert build(code + "It is {eval}`x`.")
    assert not build("New words.\n" + code + "Still\n\n+++\n\nit is {eval}`x`, they say.")
    assert "it is 41, they say" in toy.read(PAGE)
    assert build(code + "It is {eval}`x + 1`.")
    assert "It is 42." in toy.read(PAGE)
    assert build(code + "It is {eval}`x + 1`.", "--seed", "5")
    assert "It is 47." in toy.read(PAGE)
    assert build(toy.cell("x = 0") + "It is {eval}`x + 1`.")
    assert "It is 1." in toy.read(PAGE)


def test_an_edit_to_one_papers_folder_executes_only_its_pages(toy):
    package = shutil.copytree(PACKAGE, toy.root / "shallowbook")
    for name in ("one", "two"):
        (package / name).mkdir()
        (package / name / "data.txt").write_text("old")
        (package / name / "__init__.py").write_text(
            "import pathlib\nDATA = pathlib.Path(__file__).with_name('data.txt').read_text()\n"
        )
        toy.chapter(name, toy.cell(f"from shallowbook.{name} import DATA") + "Is {eval}`DATA`.")

    def executed():
        command = [sys.executable, "-m", "shallowbook", "build"]
        return sorted(re.findall(r"executing (\w{3})", subprocess.check_output(command, text=True)))

    assert executed() == ["one", "two"]
    (package / "one/data.txt").write_text("new")
    assert executed() == ["one"]
    assert "Is new." in toy.read(PAGE)
    with (package / "two/__init__.py").open("a") as module:
        module.write("DATA = 'edited'\n")
    assert executed() == ["two"]
    assert "Is edited." in toy.read("_build/html/chapters/two.html")


def test_line_endings_change_nothing_and_a_truncated_entry_is_a_miss(toy):
    toy.chapter("one", toy.cell("x = 1\nprint(x)"))
    assert "executing" in toy.command("run", "one")[1]
    chapter = toy.root / "chapters/one.md"
    chapter.write_text(chapter.read_text(), "utf-8-sig", newline="\r\n")
    assert "executing" not in toy.command("run", "one")[1]
    (entry,) = toy.root.glob("_build/.jupyter_cache/shallowbook/pages/*")
    entry.write_bytes(entry.read_bytes()[:100])
    status, output = toy.command("run", "one")
    assert status == 0
    assert "executing" in output
