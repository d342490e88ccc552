"""What is executed again, and what is not."""

import re
import shutil
from functools import partial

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
        return sorted(re.findall(r"executing (\w{3})", toy.build_apart()))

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


def test_a_prose_edit_renders_only_its_page_and_loads_no_torch(toy):
    claims = toy.root / "_build/html/chapters/claims.html"
    toy.chapter("one", "Old words.\n" + toy.claim(1))
    toy.build_apart("--device", "cpu")  # in this process, Sphinx has state from earlier builds
    written = claims.stat().st_mtime_ns
    toy.chapter("one", "New words.\n" + toy.claim(1))
    imports = toy.build_apart("--device", "cpu", python=["-X", "importtime"]).split()
    assert "sphinx" in imports
    assert not {"torch", "sklearn", "pandas"} & set(imports)
    assert "New words." in toy.read(PAGE)
    assert "New words." in toy.read("_build/html/_sources/chapters/one.ipynb")
    assert claims.stat().st_mtime_ns == written


def test_an_edit_reaches_the_pages_that_refer_to_it(toy):
    lemma = ":::{{prf:lemma}}\n:label: {}\nTrue.\n:::\n\n".format
    toy.chapter("one", "See {prf:ref}`key`.")
    for body, shown in ((lemma("key"), "Lemma 2.1"), (lemma("other") + lemma("key"), "Lemma 2.2")):
        toy.chapter("two", body)
        assert toy.command("build")[0] == 0
        assert shown in toy.read(PAGE)
    toy.chapter("two", lemma("other"))
    assert toy.command("build")[0] == 1


def test_a_new_numbered_equation_renumbers_the_references_to_later_ones(toy):
    toy.chapter("one", "See {eq}`key`.")
    earlier = "\\begin{equation}\nb\n\\end{equation}\n\n"
    for before, shown in (("", "(2.1)"), (earlier, "(2.2)")):
        toy.chapter("two", before + "$$\na\n$$ (key)\n")
        assert toy.command("build", "--device", "cpu")[0] == 0
        assert shown in toy.read(PAGE)


def test_whatever_is_truncated_is_made_again(toy):
    package = shutil.copytree(PACKAGE, toy.root / "shallowbook")
    (package / "one").mkdir()
    (package / "one/__init__.py").write_text(
        "def trial(*, side, generator, device):\n    return {'area': side**2}\n"
    )
    code = (
        "import matplotlib.pyplot as plt\n"
        "from shallowbook.experiments import sweep\nfrom shallowbook.one import trial\n"
        "areas = sweep(trial, {'side': [2, 3]}, runs=1, seed=seed).area\nplt.plot(areas);"
    )
    toy.chapter("one", toy.cell(code) + "In all {eval}`areas.sum()`.")

    def files(folder):
        paths = (toy.root / "_build" / folder).rglob("*")
        return {path: path.read_bytes() for path in paths if path.is_file()}

    toy.build_apart()
    site, trials = files("html"), files(".jupyter_cache/shallowbook/trials")
    assert len(trials) == 2
    assert {".pickle", ".doctree", ".png"} <= {path.suffix for path in files(".")}
    for path, content in files(".").items():
        if path.name != ".rendered.json":  # which still says that all is well
            path.write_bytes(content[: len(content) // 2])
    assert "executing one" in toy.build_apart()
    assert "In all 13." in toy.read(PAGE)
    assert files(".jupyter_cache/shallowbook/trials") == trials
    # Sphinx stamps a link to a style sheet with the checksum of the copy that it finds.
    unstamped = partial(re.sub, rb"\.css\?v=\w+", b".css")
    for path, content in site.items():
        assert unstamped(path.read_bytes()) == unstamped(content), path
