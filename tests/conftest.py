"""Shared settings. nbval computes afresh, and compares numbers as numbers and not as exact text."""

import math
import os
import re
import signal
from decimal import Decimal

import pytest
import torch
from hypothesis import settings
from nbval.plugin import IPyNbCell, IPyNbFile

from shallowbook.book._kernels import INLINE_BACKEND

for name in ("PROFILE", "SEED", "DEVICE", "SCHEDULER"):
    os.environ.pop(f"SHALLOWBOOK_{name}", None)
os.environ.update(SHALLOWBOOK_CACHE="off", MPLBACKEND=INLINE_BACKEND, TQDM_DISABLE="1")
# A background job and its children ignore Ctrl-C, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", params=[1, 2], ids=["numpy", "torch"])
def each_library(request):
    """Take both branches of the fast paths: NumPy's needs one thread, and a GPU takes torch's."""
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


FLOAT = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?|-?\d+e[-+]?\d+)")


def close(reference, new):
    """Allow the last of three or more printed digits to round the other way."""
    written = Decimal(reference).as_tuple()
    last_digit = 1.01 * 10.0**written.exponent if len(written.digits) >= 3 else 0
    return math.isclose(float(reference), float(new), rel_tol=1e-6, abs_tol=max(last_digit, 1e-10))


class Output(str):
    def __ne__(self, new):  # nbval evaluates `reference != new`
        ours, theirs = FLOAT.split(self), FLOAT.split(new)
        return ours[::2] != theirs[::2] or not all(map(close, ours[1::2], theirs[1::2]))


IPyNbCell.sanitize = lambda self, text: Output(text) if isinstance(text, str) else text


def pytest_collectstart(collector):
    if isinstance(collector, IPyNbFile):
        collector.skip_compare += ("stderr", "text/html", "image/svg+xml")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: isinstance(item, IPyNbCell))  # the quick tests first
