"""Memory and devices."""

import os
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from scipy import sparse
from torch import nn

from shallowbook import rademacher_complexity, sparsity_report


@pytest.fixture
def small_machine(monkeypatch):
    """Report 1 GB of memory, and fail a test whose arrays ever take over 50 MB."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**9))
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def wide_matrix(kind):
    """Make 80 GB of numbers, of which only a thousand are stored."""
    shape, places = (1000, 10**7), np.stack([np.arange(1000)] * 2)
    if kind == "tensor":
        return torch.sparse_coo_tensor(places, torch.ones(1000), shape, check_invariants=True)
    return sparse.coo_array((np.ones(1000), tuple(places)), shape=shape)


@pytest.mark.parametrize("kind", ["scipy", "tensor"])
def test_a_huge_sparse_matrix_is_refused_before_it_is_made_dense(case, kind, small_machine):
    with pytest.raises(ValueError, match=r"(X|degree).* needs \S+ GB, .* has 1.0 GB"):
        case.new(device="cpu").fit(wide_matrix(kind), np.arange(1000) % 2)


@pytest.mark.parametrize("kind", ["scipy", "tensor"])
def test_the_functions_refuse_it_too(kind, small_machine):
    with pytest.raises(ValueError, match=r"X, made dense .* GB"):
        rademacher_complexity(wide_matrix(kind), width=2, active=1, device="cpu")
    with pytest.raises(ValueError, match=r"X, made dense .* GB"):
        sparsity_report(nn.Linear(2, 2), nn.Linear(2, 1), wide_matrix(kind), device="cpu")


@pytest.fixture
def default_device():
    yield torch.set_default_device
    torch.set_default_device(None)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, torch.tensor])
def test_no_tensor_is_made_on_the_default_device(case, form, default_device):
    X, expected = form(case.X), case.outputs(case.fit(device="cpu"), case.X)
    default_device("meta")  # a tensor there has no values
    found = case.outputs(case.new(device="cpu").fit(X, case.y), X)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_the_functions_make_no_tensor_on_the_default_device(default_device):
    X, layers = np.random.default_rng(0).normal(size=(6, 3)), (nn.Linear(3, 4), nn.Linear(4, 1))

    def results():
        found = rademacher_complexity(X, width=3, active=1, bias_bound=0.5, draws=2, device="cpu")
        return found.estimate, sparsity_report(*layers, X, device="cpu")

    expected = results()
    default_device("meta")
    assert results() == expected


MEMORY_SCRIPT = """
from pathlib import Path

import numpy as np, scipy.sparse, torch
from shallowbook import ChannelAttentionRegressor, HierarchicalRegressor

def status(field):
    return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

def extra_memory(model, X, y):
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS:")
    model.fit(X, y).predict(X)
    return status("VmHWM:") - before

X = np.random.default_rng(0).standard_normal((100_000, 40), dtype=np.float32)
y = np.tanh(X[:, 0], dtype=np.float64)
attention = ChannelAttentionRegressor(normalize=True, max_degree=1, width=64, device="cpu")
for model, form in [
    (attention, np.asarray),
    (attention, scipy.sparse.csr_array),
    (HierarchicalRegressor(degree=1, refine=True, device="cpu"), torch.from_numpy),
    (HierarchicalRegressor(degree=1, device="cpu"), scipy.sparse.csr_array),
]:
    model.fit(form(X[:1000]), y[:1000])
    few, many = (extra_memory(model, form(X[:n]), y[:n]) for n in (10_000, 100_000))
    print((many - few) / 90_000)
"""


@pytest.mark.skipif(not os.access("/proc/self/clear_refs", os.W_OK), reason="needs Linux's counts")
def test_a_regressor_s_memory_grows_by_a_few_numbers_a_row(monkeypatch):
    # Otherwise glibc keeps freed blocks, and the peak varies widely from run to run.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "131072")
    printed = subprocess.check_output([sys.executable, "-W", "ignore", "-c", MEMORY_SCRIPT])
    bytes_a_row = [float(number) for number in printed.split()]
    assert len(bytes_a_row) == 4
    assert max(bytes_a_row) < 100, bytes_a_row  # a copy of X would take 160, or 320 in float64
