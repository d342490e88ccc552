"""Repeating a trial over a grid of settings, in parallel and with a cache."""

import itertools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm

from shallowbook import _sources
from shallowbook._files import read_cached, write_atomically
from shallowbook._protocol import SCHEDULER_VARIABLE
from shallowbook.core._checks import check_integer
from shallowbook.core._device import Device, describe_device, resolve_device
from shallowbook.core._random import canonical_json
from shallowbook.experiments._cluster import compute_on_cluster
from shallowbook.experiments._jobs import Job, Trial, blas, trial_name
from shallowbook.experiments._jobs import Row as Row

Grid = Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]


def sweep(
    trial: Trial,
    grid: Grid,
    *,
    runs: int,
    seed: int,
    device: Device = "auto",
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Run `trial` several times at each setting, and collect what it measures.

    Each call gets a generator made from the seed, the trial's name, the setting and the run's
    number. A result therefore does not depend on what else is in the grid, or on the order.

    The package's own trials run side by side and are cached in the folder that
    ``SHALLOWBOOK_CACHE`` names (default ``.shallowbook_cache``; ``off`` disables it). Any other
    function can change without notice, so it runs afresh in this process, one call at a time.

    Parameters
    ----------
    trial : callable
        Called as ``trial(**setting, generator=..., device=...)``. It returns one row of
        measurements as a dict, or a list of rows.
    grid : dict of lists, or list of dicts
        A dict stands for every combination of its values; a list names each setting.
    runs : int
        Independent repeats of each setting.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the package's trials. The default
        is ``SHALLOWBOOK_SCHEDULER``. With neither, or with ``""``, the sweep runs locally.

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
    jobs = [Job(trial, setting, run, seed) for setting in _settings(grid) for run in range(runs)]
    packaged = _is_packaged(trial)
    folder = _cache_folder(trial, where) if packaged else None
    if scheduler is None:
        scheduler = os.environ.get(SCHEDULER_VARIABLE)

    rows = {job: read_cached(_entry(folder, job)) for job in jobs}
    missing = [job for job in jobs if rows[job] is None]

    def keep(job: Job, result: str) -> None:
        if path := _entry(folder, job):
            write_atomically(path, result)
        rows[job] = json.loads(result)

    progress = partial(tqdm, desc=trial_name(trial), total=len(missing), leave=False, delay=1)
    if missing and packaged and scheduler:
        with closing(compute_on_cluster(missing, where, scheduler)) as finished:
            for job, result in progress(finished):
                keep(job, result)
    elif missing:
        with _mapper(parallel=packaged and where.type == "cpu") as map_jobs:
            list(progress(map_jobs(lambda job: keep(job, job.compute(where)), missing)))
    return pd.DataFrame(
        [{**job.setting, "run": job.run, **row} for job in jobs for row in rows[job]]
    )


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
    seeding = [
        _sources.AT_IMPORT[f"experiments/{name}.py"].decode() for name in ("_sweep", "_jobs")
    ]
    version = _sources.digest([trial.__module__, source, seeding, describe_device(device)])
    return Path(root) / "trials" / f"{trial.__name__}-{version}"


def _entry(folder: Path | None, job: Job) -> Path | None:
    key = _sources.digest(canonical_json([job.seed, job.setting, job.run]))
    return folder / f"{key}.json" if folder else None


@contextmanager
def _mapper(*, parallel: bool) -> Iterator[Callable[..., Iterator[None]]]:
    """Give each core whole trials: their matrices are too small to share between cores."""
    cores = torch.get_num_threads()
    if not parallel or cores == 1:
        yield map
        return
    torch.set_num_threads(1)
    blas_limit = blas().limit(limits=1)
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        blas_limit.restore_original_limits()
        torch.set_num_threads(cores)
