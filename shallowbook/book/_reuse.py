"""Which pages Sphinx may keep from the previous rendering.

Only an edit to plain prose keeps any. Everything else can reach other pages, by a number, a title
or a table of claims, and Sphinx and its extensions do not follow all of those.
"""

import json
import re
import shutil
from pathlib import Path

from shallowbook import _sources
from shallowbook._files import read_cached, write_atomically
from shallowbook.book._contents import Book
from shallowbook.book._result import Result

# Headings, directives and their options, targets, equation labels, and citations.
_STRUCTURE = re.compile(
    r"(?m)^(?:[ >]|[-*+] |\d+[.)] )*(?:#|:|```|~~~|\.\. |\(\S+\)=).*|.*\n *(?:=+|-+) *$"
    r"|\$\$ *\(\S+\)|\\label\{.*|\\begin\{.*|\{cite[^`]*`[^`]*`"
)
_INTERMEDIATE = (".doctrees", "jupyter_execute")


class Rendering:
    """One rendering into `out`. Its record exists only while `out` holds a flawless one."""

    def __init__(self, book: Book, results: list[Result], out: Path) -> None:
        self._out, self._record = out, out / ".rendered.json"
        notebooks = {page.docname: page.notebook for page in book.pages}
        notebooks |= {result.page.docname: result.notebook for result in results}
        self._prose: dict[str, str] = {}
        structure: list[object] = []
        for docname, notebook in notebooks.items():
            prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
            self._prose[docname] = _sources.digest(prose)
            structure.append([docname, _STRUCTURE.findall("\n".join(prose))])
            # A cell's id is random, and says nothing.
            structure += [{**c, "id": ""} for c in notebook.cells if c.cell_type != "markdown"]
        settings = [book.root / name for name in ("_config.yml", "_toc.yml", "_static")]
        settings += book.root.glob("chapters/*.bib")
        self._rest = _sources.digest(
            [
                structure,
                [result.parameters for result in results],
                [(str(path), path.read_bytes().hex()) for path in _files(settings)],
                _sources.fingerprint(__name__, _sources.AT_IMPORT),
                _sources.manifest(),  # the library's page shows every folder's docstrings
            ]
        )

    def begin(self) -> set[str]:
        """Return the pages to keep. With none, clear what a killed Sphinx may have half written."""
        previous = read_cached(self._record)
        self._record.unlink(missing_ok=True)
        if isinstance(previous, dict) and previous.get("state") == self._state():
            return {name for name, text in self._prose.items() if previous["prose"][name] == text}
        for folder in (*_INTERMEDIATE, "html/_sphinx_design_static"):
            shutil.rmtree(self._out / folder, ignore_errors=True)
        for name in (".buildinfo", "index.html"):  # Sphinx trusts these too, once they exist
            (self._out / "html" / name).unlink(missing_ok=True)
        return set()

    def succeed(self) -> None:
        write_atomically(self._record, json.dumps({"state": self._state(), "prose": self._prose}))

    def _state(self) -> str:
        files = _files([self._out / folder for folder in ("html", *_INTERMEDIATE)])
        written = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        return _sources.digest([self._rest, written])


def _files(places: list[Path]) -> list[Path]:
    return sorted(path for place in places for path in (place, *place.rglob("*")) if path.is_file())
