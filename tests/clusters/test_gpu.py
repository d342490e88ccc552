import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

from shallowbook import clusters
from shallowbook.experiments import sweep

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

SETTINGS = {
    "error": {"n": 128, "dim": 1280, "snr": 0.25, "target": "parity2"},
    "sample_size": {"dim": 320, "target": "majority", "learner": "zero-start", "repeats": 8},
    "ablation": {"n": 128, "dim": 320},
    "baseline": {"n": 128, "dim": 320},
    "cell": {"sizes": (25, 100), "genes": 192},
    "cell_baseline": {"n": 100},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_trials_agree_on_cpu_and_gpu(name):
    trial = getattr(clusters, f"{name}_trial")
    cpu, gpu = (sweep(trial, [SETTINGS[name]], runs=2, seed=0, device=d) for d in ("cpu", "cuda"))
    # Adam trains in float32, and a near tie on the validation set can pick another candidate.
    pd.testing.assert_frame_equal(cpu, gpu, atol=0.05 if "baseline" in name else 1e-9)


@pytest.mark.parametrize(
    ("change", "tolerance"),
    [({"features": "flips"}, 1e-9), ({"explicit": True}, 1e-9), ({"learner": "adam"}, 0.02)],
)
def test_learners_on_explicit_features_agree_on_cpu_and_gpu(change, tolerance):
    grid = [SETTINGS["error"] | change]
    cpu, gpu = (
        sweep(clusters.error_trial, grid, runs=2, seed=0, device=d) for d in ("cpu", "cuda")
    )
    pd.testing.assert_frame_equal(cpu, gpu, atol=tolerance)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_classifier_agrees_on_cpu_and_gpu(form):
    X, types, _ = clusters.blood_cells()
    cpu, gpu = (
        clusters.LayerwiseClassifier(device=device).fit(form(X), types).decision_function(form(X))
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(cpu, gpu, atol=1e-9)
