import numpy as np
import pytest
import torch
from scipy import stats

from shallowbook.core import make_generator, resolve_device, uniform_sphere


def test_heights_on_the_sphere_are_uniform_as_archimedes_found():
    x = uniform_sphere(20_000, 3, generator=make_generator(0))
    np.testing.assert_allclose(x.norm(dim=1), 1)
    assert stats.kstest(x @ x.new_tensor([0.6, 0, 0.8]), "uniform", (-1, 2)).pvalue > 1e-3


def test_a_generator_depends_on_values_not_on_their_types_or_order():
    def state(*arguments):
        return make_generator(*arguments).initial_seed()

    assert state(1, {"n": 5, "e": (1, 2)}) == state(np.int64(1), {"e": [1, 2], "n": np.int32(5)})
    assert len({state(1, 23), state(12, 3), state(1, "23"), state(2, 23)}) == 4
    with pytest.raises(TypeError, match="numbers, strings"):
        state(0, object())


@pytest.mark.parametrize("name", ["gpu", "mps", "cuda:99"])
def test_an_absent_device_is_refused_with_the_choices(name):
    with pytest.raises(ValueError, match="choose from auto, cpu"):
        resolve_device(name)


@pytest.mark.parametrize(("gpus", "expected"), [(0, "cpu"), (2, "cuda")])
def test_auto_takes_a_gpu_where_there_is_one(monkeypatch, gpus, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert resolve_device("auto").type == expected
