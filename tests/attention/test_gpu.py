import numpy as np
import pandas as pd
import pytest
import torch

from shallowbook import attention
from shallowbook.core import make_generator
from shallowbook.experiments import sweep

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

SETTINGS = {
    "statistic": {"n": 500},
    "selection": {"n": 500},
    "rate": {"n": 900, "dim": 6, "degree": 2},
    "bayes": {"n": 200, "dim": 4, "degree": 2},
    "schedule": {"n": 432, "dim": 6, "energies": (1, 1, 1)},
    "width": {"n": 500, "widths": (45, 180)},
    "baseline": {"n": 300, "relu_steps": 10},
    "pruning": {"n": 500},
    "transfer": {"n": 300, "source_n": 1000},
    "failure": {"n": 1000, "case": "shift"},
    "earth": {"n": 2000, "radius": 6371.2, "reselect": True},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_trials_make_no_tensor_on_the_default_device(name):
    def run():
        trial = getattr(attention, f"{name}_trial")
        return trial(**SETTINGS[name], generator=make_generator(0), device=torch.device("cpu"))

    with torch.device("meta"):
        result = run()
    pd.testing.assert_frame_equal(pd.json_normalize(result), pd.json_normalize(run()))


@needs_gpu
@pytest.mark.parametrize("name", SETTINGS)
def test_trials_agree_on_cpu_and_gpu(name):
    trial = getattr(attention, f"{name}_trial")
    cpu, gpu = (sweep(trial, [SETTINGS[name]], runs=2, seed=0, device=d) for d in ("cpu", "cuda"))
    # The ReLU baseline trains in float32.
    pd.testing.assert_frame_equal(cpu, gpu, rtol=1e-3 if name == "baseline" else 1e-6)


@needs_gpu
def test_the_regressor_agrees_on_cpu_and_gpu():
    field = attention.magnetic_field(3485, device="cuda")
    x, y = attention.noisy_sample(field, 8000, noise=3e4, generator=make_generator(0))
    cpu, gpu = (
        attention.ChannelAttentionRegressor(max_degree=16, device=device).fit(x, y).predict(x)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(cpu, gpu, atol=1e-3)  # nanotesla, in a field of 300,000
