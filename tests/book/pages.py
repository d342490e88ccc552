"""The real book, for tests that run once for each of its pages."""

from pathlib import Path

from shallowbook.book._contents import Book

ROOT = Path(__file__).parents[2]
BOOK = Book.open(ROOT)
PAPERS = [page for page in BOOK.chapters if page.name not in ("foundations", "epilogue")]
