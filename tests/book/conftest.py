"""A toy book, with the real configuration, that runs in a second or two."""

import shutil
from pathlib import Path

import pytest

from shallowbook.book._cli import main

ROOT = Path(__file__).parents[2]

CHAPTER = """\
---
kernelspec: {{display_name: Python 3, language: python, name: python3}}
---

# Chapter {name}

```{{code-cell}} ipython3
:tags: [parameters]

profile = "book"
seed = 0  # a comment
device = "auto"
scale = 1.0
note = ""
```

{body}
"""


class Toy:
    def __init__(self, root, capfd):
        self.root, self._capfd, self._names = root, capfd, []
        (root / "chapters").mkdir(parents=True)
        shutil.copy(ROOT / "_config.yml", root)
        for name in ("claims.md", "references.bib"):
            shutil.copy(ROOT / "chapters" / name, root / "chapters")
        (root / "chapters/index.md").write_text("# Toy\n")

    @staticmethod
    def cell(code):
        return f"```{{code-cell}} ipython3\n{code}\n```\n"

    @classmethod
    def claim(cls, value):
        return cls.cell(
            "from shallowbook.experiments import Claims\n"
            'Claims("one", profile=profile).check("size", "A <b>small</b> number", source="ours",\n'
            f'    support="observed", value={value}, band=(0, 2), control=("large", 9))'
        )

    def chapter(self, name, body):
        self._names += [] if name in self._names else [name]
        text = CHAPTER.format(name=name, body=body)
        (self.root / f"chapters/{name}.md").write_text(text, "utf-8")
        files = ", ".join(f"{{file: chapters/{name}}}" for name in self._names)
        (self.root / "_toc.yml").write_text(
            "format: jb-book\nroot: chapters/index\nparts:\n"
            f"- {{numbered: true, chapters: [{files}]}}\n- chapters: [{{file: chapters/claims}}]\n"
        )

    def command(self, *arguments):
        """Run a command in this process, and return its status and all that it printed."""
        self._capfd.readouterr()
        status = main(list(arguments))
        return status, "".join(self._capfd.readouterr())

    def read(self, path):
        return (self.root / path).read_text("utf-8")


@pytest.fixture
def toy(tmp_path, monkeypatch, capfd):
    book = Toy(tmp_path / "my bøk {1}", capfd)
    monkeypatch.chdir(book.root)
    monkeypatch.delenv("SHALLOWBOOK_CACHE")
    return book
