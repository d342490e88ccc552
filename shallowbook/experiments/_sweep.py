"""Repeating a trial over a grid of settings, in parallel and with a cache."""

import itertools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm

from shallowbook import _sources
from shallowbook._files import read_cached, write_atomically
from shallowbook.core._checks import check_integer
from shallowbook.core._device import Device, describe_device, resolve_device
from shallowbook.core._random import canonical_json, make_generator

Row = dict[str, Any]
Trial = Callable[..., Row | list[Row]]
Grid = Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]


def sweep(
    trial: Trial, grid: Grid, *, runs: int, seed: int, device: Device = "auto"
) -> pd.DataFrame:
    """Run `trial` several times at each setting, and collect what it measures.

    Each call gets a generator made from the seed, the trial's name, the setting and the run's
    number. A result therefore does not depend on what else is in the grid, or on the order.

    The package's own trials run side by side and are cached in the folder that
    ``SHALLOWBOOK_CACHE`` names (default ``.shallowbook_cache``; ``off`` disables it). Any other
    function can change without notice, so it runs afresh, one call at a time.

    Parameters
    ----------
    trial : callable
        Called as ``trial(**setting, generator=..., device=...)``. It returns one row of
        measurements as a dict, or a list of rows.
    grid : dict of lists, or list of dicts
        A dict stands for every combination of its values; a list names each setting.
    runs : int
        Independent repeats of each setting.

    Returns
    -------
    DataFrame
        The setting's columns, ``run``, and the trial's columns.

    Examples
    --------
    >>> def square(*, side, generator, device):
    ...     return {"area": side**2}
    >>> sweep(square, {"side": [2, 3]}, runs=1, seed=0)
       side  run  area
    0     2    0     4
    1     3    0     9
    """
    check_integer("runs", runs, minimum=1)
    where = resolve_device(device)
    name = getattr(trial, "__name__", "trial")
    jobs = list(itertools.product(_settings(grid), range(runs)))
    packaged = _is_packaged(trial)
    folder = _cache_folder(trial, where) if packaged else None

    def rows_of(job: tuple[Row, int]) -> list[Row]:
        setting, run = job
        path = folder / f"{_sources.digest(canonical_json([seed, *job]))}.json" if folder else None
        rows = read_cached(path)
        if rows is None:
            generator = make_generator(seed, name, setting, run)
            result = trial(**setting, generator=generator, device=where)
            # A fresh result passes through JSON too, so that it equals a cached one.
            text = json.dumps(result if isinstance(result, list) else [result], default=_plain)
            if path:
                write_atomically(path, text)
            rows = json.loads(text)
        return [{**setting, "run": run, **row} for row in rows]

    with _mapper(parallel=packaged and where.type == "cpu") as map_jobs:
        progress = tqdm(map_jobs(rows_of, jobs), desc=name, total=len(jobs), leave=False, delay=1)
        return pd.DataFrame([row for rows in progress for row in rows])


def _settings(grid: Grid) -> list[Row]:
    if isinstance(grid, Mapping):
        for key, values in grid.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise ValueError(f"grid[{key!r}] must be a list of values; got {values!r}")
        combinations = itertools.product(*grid.values())
        settings = [dict(zip(grid, values, strict=True)) for values in combinations]
    else:
        settings = [dict(setting) for setting in grid]
    if not settings:
        raise ValueError("grid holds no setting")
    return settings


def _plain(value: object) -> object:
    return json.loads(canonical_json(value))


def _is_packaged(trial: Trial) -> bool:
    """Tell the package's own functions from wrappers that only borrowed their names."""
    module = getattr(trial, "__module__", None) or ""
    original = getattr(sys.modules.get(module), getattr(trial, "__name__", ""), None)
    return module.startswith("shallowbook.") and original is trial


def _cache_folder(trial: Trial, device: torch.device) -> Path | None:
    root = os.environ.get("SHALLOWBOOK_CACHE") or ".shallowbook_cache"
    if root == "off":
        return None
    source = _sources.fingerprint(trial.__module__, _sources.AT_IMPORT)
    if source != _sources.fingerprint(trial.__module__, _sources.snapshot()):
        return None  # edited since this process began: which version runs is unknown
    seeding = _sources.AT_IMPORT["experiments/_sweep.py"].decode()
    version = _sources.digest([trial.__module__, source, seeding, describe_device(device)])
    return Path(root) / "trials" / f"{trial.__name__}-{version}"


@contextmanager
def _mapper(*, parallel: bool) -> Iterator[Callable[..., Iterator[list[Row]]]]:
    """Give each core whole trials: their matrices are too small to share between cores."""
    cores = torch.get_num_threads()
    if not parallel or cores == 1:
        yield map
        return
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
