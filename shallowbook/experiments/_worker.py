"""What a Dask worker does with a job."""

import json
import pickle
from functools import cache

import torch

from shallowbook import _sources
from shallowbook.core._device import describe_device, resolve_device
from shallowbook.experiments._jobs import blas


class ClusterError(RuntimeError):
    """A cluster that cannot be reached, or that would not compute what this process would."""


def work(manifest: str, parcel: bytes) -> str:
    """Compute a pickled job, if this worker has the client's code and kind of device.

    The check comes with every job, because a worker can join at any time.
    """
    from distributed import get_worker

    worker, wanted = get_worker().address, json.loads(manifest)
    check_same(wanted, _manifest_at_import(), worker=worker)
    job, device_type, hardware = pickle.loads(parcel)
    check_same(wanted, _manifest_on_loading(job.trial.__module__), worker=worker)

    # The client stores the result under the name of its own hardware.
    device = resolve_device("cpu" if device_type == "cpu" else "auto")
    if describe_device(device) != hardware:
        raise ClusterError(
            f"the sweep is for the device {hardware!r}, and the worker at {worker} has "
            f"{describe_device(device)!r}; use workers with that device, or the device 'cpu'"
        )

    # Dask gives each of the worker's threads a trial, so a trial must not start more.
    torch.set_num_threads(1)
    blas().limit(limits=1)
    return job.compute(device)


def check_same(wanted: dict[str, str], found: dict[str, str], *, worker: str) -> None:
    """Refuse a worker whose manifest is not the client's."""
    if names := sorted({name for name, _ in wanted.items() ^ found.items()}):
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        raise ClusterError(
            f"the worker at {worker} has different source or libraries: {listed}; "
            "install the same versions there, and restart the worker"
        )


@cache
def _manifest_at_import() -> dict[str, str]:
    return _sources.manifest()


@cache
def _manifest_on_loading(module: str) -> dict[str, str]:
    """Read the files again: a trial's module may be loaded long after the package was."""
    return _sources.manifest(_sources.snapshot())
