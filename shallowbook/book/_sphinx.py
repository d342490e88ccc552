"""The Sphinx extension: it gives Sphinx executed pages, under ``jupyter-book build .`` too."""

import copy
import re
import warnings
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from docutils import nodes
from jupyter_book.sphinx import build_sphinx
from jupytext.myst import myst_to_notebook
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import SphinxError
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from shallowbook.book._contents import Book
from shallowbook.book._directives import FoldEnd, FoldStart, raw_html
from shallowbook.book._errors import ChapterError, UsageError
from shallowbook.book._execution import execute
from shallowbook.book._export import reader_edition, write_notebook
from shallowbook.book._page import code_cells, figure_of
from shallowbook.book._parameters import from_environment
from shallowbook.book._result import Result, write_claims
from shallowbook.book._reuse import Rendering

logger = logging.getLogger(__name__)


@dataclass
class _Build:
    """What the handlers share. It is global because MyST-NB gives a reader only the text."""

    book: Book | None = None
    results: dict[str, Result] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)
    reading: str = ""

    def hold(self, book: Book | None, results: list[Result]) -> None:
        self.book, self.results = book, {result.page.docname: result for result in results}
        self.kept = set()


_build = _Build()


def render(book: Book, results: list[Result], out: Path) -> bool:
    """Write ``out/html`` from results that are already at hand, and say if all was well."""
    rendering = Rendering(book, results, out)
    _build.hold(book, results)
    _build.kept = rendering.begin()
    # An extension inspects every live object, which wakes a deprecated one of torch's.
    warnings.filterwarnings("ignore", ".*torch.distributed.reduce_op", FutureWarning)
    status = build_sphinx(
        book.root,
        out / "html",
        noconfig=True,
        path_config=book.root / "_config.yml",
        confoverrides={
            "external_toc_path": (book.root / "_toc.yml").as_posix(),
            "latex_individualpages": False,  # has no default
        },
        quiet=True,
    )
    if isinstance(status, KeyboardInterrupt):
        raise status
    if status == 0:
        rendering.succeed()
    return status == 0


def read(text: str) -> NotebookNode:
    """Give MyST-NB the page being read, with its outputs if it has code."""
    if result := _build.results.get(_build.reading):
        return copy.deepcopy(result.notebook)
    return myst_to_notebook(text, add_source_map=True)


class AllClaims(SphinxDirective):
    """Every chapter's table of claims."""

    def run(self) -> list[nodes.Node]:
        tables: list[nodes.Node] = []
        for docname, result in _build.results.items():
            if result.claims:
                from shallowbook.experiments._claim_views import as_table  # loads torch

                link, _ = self.parse_inline(f"{{doc}}`/{docname}`", lineno=self.lineno)
                tables += [nodes.rubric("", "", *link), raw_html(as_table(result.claims))]
        return tables


class Thumbnail(SphinxDirective):
    """A small copy of the figure with the given name, which links to the figure."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        (name,) = self.arguments
        for docname, result in _build.results.items():
            for cell in code_cells(result.notebook):
                pictures = [
                    o.data["image/png"] for o in cell.outputs if "image/png" in o.get("data", {})
                ]
                if figure_of(cell).get("name") == name and pictures:
                    address = self.env.app.builder.get_relative_uri(self.env.docname, docname)
                    alt = escape(cell.metadata.mystnb.image.alt)
                    image = f'<img src="data:image/png;base64,{pictures[0].strip()}" alt="{alt}">'
                    return [raw_html(f'<a class="thumbnail" href="{address}#{name}">{image}</a>')]
        raise self.error(f"no chapter draws a figure named {name!r}")


def _execute_first(app: Sphinx, env: BuildEnvironment, *_: object) -> list[str]:
    if _build.book is None:
        try:
            book = Book.open(Path(app.srcdir))
            _build.hold(book, execute(book.chapters, from_environment(), out=app.outdir.parent))
        except (ChapterError, UsageError) as error:
            raise SphinxError(str(error)) from None
    for result in _build.results.values():
        for problem in result.problems:
            logger.warning("%s", problem)
    # Sphinx does not watch the results or the package, and would not repeat a warning.
    return sorted(env.found_docs - _build.kept)


def _note_page(app: Sphinx, docname: str, source: list[str]) -> None:
    _build.reading = docname


def _escape_fitted_names(app: Sphinx, *details: Any) -> None:
    """In a docstring's fields, reST would take a name such as ``classes_`` for a link."""
    lines = details[-1]
    for index, line in enumerate(lines):
        if line.startswith((":ivar", ":vartype", ":type", ":rtype")):
            lines[index] = re.sub(r"(?<=\w)_\b", r"\\_", line)


def _check_folds(app: Sphinx, doctree: nodes.document) -> None:
    if app.env.temp_data.get("open_fold"):
        logger.warning("fold-start without fold-end", location=app.env.docname)


def _offer_notebook(
    app: Sphinx, docname: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if _build.book and (result := _build.results.get(docname)):
        path = app.outdir / "_sources" / f"{docname}.ipynb"
        write_notebook(path, reader_edition(_build.book, result))
        context["ipynb_source"] = f"{docname}.ipynb"
        if result.parameters["profile"] == "smoke":
            context["theme_announcement"] = (
                "A smoke build: the runs are too few for the numbers to bear out the text."
            )


def _finish(app: Sphinx, error: Exception | None) -> None:
    if error is None and _build.results:
        write_claims(app.outdir / "claims.json", list(_build.results.values()))
    _build.hold(None, [])


def setup(app: Sphinx) -> dict[str, bool]:
    app.keep_going = True  # with this, any warning makes the exit status 1
    app.add_directive("all-claims", AllClaims)
    app.add_directive("thumbnail", Thumbnail)
    app.add_directive("fold-start", FoldStart)
    app.add_directive("fold-end", FoldEnd)
    app.connect("env-get-outdated", _execute_first)
    app.connect("source-read", _note_page)
    app.connect("doctree-read", _check_folds)
    app.connect("autodoc-process-docstring", _escape_fitted_names, priority=600)  # after napoleon
    # Before the theme builds its download menu, at the default priority of 500.
    app.connect("html-page-context", _offer_notebook, priority=400)
    app.connect("build-finished", _finish)
    return {"parallel_read_safe": False}
