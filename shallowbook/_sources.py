"""Fingerprints of the code behind a result, so that no cache can serve a stale one."""

import hashlib
import json
import re
import sys
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

# The folder that each name of the top-level library is loaded from.
LIBRARY = {
    "ChannelAttentionRegressor": "attention",
    "HierarchicalRegressor": "hierarchical",
    "LayerwiseClassifier": "clusters",
    "SignSGDClassifier": "separation",
    "rademacher_complexity": "sparsity",
    "sparsity_report": "sparsity",
}

# Their versions can change a trial's numbers.
_NUMERICAL_LIBRARIES = ("numpy", "scikit-learn", "scipy", "torch")

_DOTTED = re.compile(r"\bshallowbook\.(\w+)")
_FROM_PACKAGE = re.compile(r"\bfrom\s+shallowbook\s+import\s+(\([^)]*\)|(?:\\\n|.)*)")
_WHOLE_PACKAGE = re.compile(r"\bimport\s+(?:[\w. ]+,\s*)*shallowbook\b(?!\.)")

Snapshot = dict[str, bytes]


def digest(value: object) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def snapshot() -> Snapshot:
    """Read the package's code and data as they are on disk now."""
    files = {}
    for path in PACKAGE.rglob("*"):
        name = path.relative_to(PACKAGE)
        ignored = any(part in ("__pycache__", "_book") or part[0] == "." for part in name.parts)
        if path.is_file() and not ignored:
            content = path.read_bytes()
            is_code = path.suffix == ".py"
            files[name.as_posix()] = content.replace(b"\r\n", b"\n") if is_code else content
    return files


AT_IMPORT = snapshot()


def folders_used(code: str, files: Snapshot) -> set[str]:
    """Find the folders that `code` loads, directly or not. When in doubt, a folder counts."""
    folders = {name.split("/")[0] for name in files if "/" in name}
    used: set[str] = set()
    unread = [code]
    while unread:
        text = unread.pop()
        imported = " ".join(_FROM_PACKAGE.findall(text))
        if _WHOLE_PACKAGE.search(text) or "*" in imported:
            return folders
        names = _DOTTED.findall(text) + re.findall(r"\w+", imported)
        for folder in {LIBRARY.get(name, name) for name in names} & folders - used:
            used.add(folder)
            unread += [
                content.decode("utf-8", "replace")
                for name, content in files.items()
                if name.startswith(f"{folder}/") and name.endswith(".py")
            ]
    return used


def fingerprint(code: str, files: Snapshot) -> str:
    """Hash what `code` runs on: the folders it loads, Python, and the installed libraries."""
    used = folders_used(code, files)
    hashes = {
        name: hashlib.sha256(content).hexdigest()
        for name, content in files.items()
        if "/" not in name or name.split("/")[0] in used
    }
    return digest([hashes, _installed()])


def manifest(files: Snapshot = AT_IMPORT) -> dict[str, str]:
    """List what two machines must share to compute the same trials: source and libraries."""
    hashes = {
        name: hashlib.sha256(content).hexdigest()[:12]
        for name, content in files.items()
        if not name.startswith("book/")
    }
    return hashes | _numerical_versions()


@cache
def _numerical_versions() -> dict[str, str]:
    from importlib.metadata import version

    # Builds of one release, such as torch's "+cpu", count as the same.
    return {name: version(name).partition("+")[0] for name in _NUMERICAL_LIBRARIES}


@cache
def _installed() -> list[str]:
    from importlib.metadata import distributions  # slow to import, and seldom needed

    return [sys.version, *sorted({f"{d.name}=={d.version}" for d in distributions()})]
