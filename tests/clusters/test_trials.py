import math

import numpy as np
import pytest
import torch

from shallowbook import clusters
from shallowbook.clusters._setting import Setting
from shallowbook.clusters._trials_samples import samples_needed
from shallowbook.core import make_generator

CASES = [
    ("error", {"n": 20, "dim": 200, "target": "random"}),
    ("error", {"n": 20, "dim": 20, "target": "mux", "features": "flips"}),
    ("error", {"n": 20, "dim": 20, "target": "dnf", "learner": "sign", "explicit": True}),
    ("error", {"n": 20, "dim": 20, "target": "parity2", "learner": "random-labels"}),
    ("error", {"n": 20, "dim": 20, "target": "parity2", "learner": "adam"}),
    ("sample_size", {"dim": 320, "target": "majority", "learner": "zero-start", "repeats": 2}),
    ("ablation", {"n": 20, "dim": 20}),
    ("baseline", {"n": 20, "dim": 20, "features": "unstructured"}),
    ("cell", {"sizes": [30], "genes": 60, "shuffle": "extra-genes"}),
    ("cell", {"sizes": [30], "genes": 60, "shuffle": "within-type"}),
    ("cell", {"sizes": [30], "genes": 60, "shuffle": "labels"}),
    ("cell_baseline", {"n": 20}),
]


def call(name, setting, device="cpu"):
    trial = getattr(clusters, f"{name}_trial")
    return trial(**setting, generator=make_generator(0), device=torch.device(device))


@pytest.mark.parametrize(("name", "setting"), CASES)
def test_a_trial_depends_on_its_generator_and_device_alone(name, setting):
    expected = call(name, setting)
    with torch.device("meta"):
        assert call(name, setting) == expected


@pytest.mark.parametrize("learner", ["random-start", "adam"])
def test_every_run_is_reported_when_the_runs_fill_several_batches(learner):
    rng = make_generator(0)
    model = clusters.clustered_model([4] * 5, snr=1, generator=rng)
    setting = Setting(model, clusters.boolean_target("majority"), learner, 64, explicit=False)
    errors = setting.errors(64, runs=9, test_size=4000, generator=rng)
    assert len(errors) == 9
    assert errors.max() < 0.45
    assert errors.std() > 0


@pytest.mark.parametrize("guess", [1, 100, 10**6])
def test_the_search_finds_a_known_crossing_from_any_guess(guess):
    def error(n):
        return 0.1 - 0.01 * math.log(n / 300)

    assert samples_needed(error, guess=guess, limit=4096) == pytest.approx(300)
    assert samples_needed(error, guess=guess, limit=256) == math.inf
    assert samples_needed(lambda n: 0, guess=guess, limit=256) == 2


@pytest.mark.parametrize(
    ("name", "setting", "cause"),
    [
        ("error", {"n": 20, "dim": 21, "target": "mux"}, "multiple of 5"),
        ("error", {"n": 1, "dim": 20, "target": "mux"}, "n must"),
        ("error", {"n": 20, "dim": 20, "target": "mux", "learner": "sgd"}, "learner"),
        ("error", {"n": 20, "dim": 20, "target": "mux", "features": "t"}, "features"),
        ("cell", {"sizes": [401], "genes": 60}, "from 2 to 400"),
        ("cell", {"sizes": [30], "genes": 766}, "from 1 to 765"),
        ("cell_baseline", {"n": 301}, "from 12 to 300"),
    ],
)
def test_a_bad_setting_is_named(name, setting, cause):
    with pytest.raises(ValueError, match=cause):
        call(name, setting)


def test_the_cells_are_the_published_ones_and_each_caller_gets_a_copy():
    expression, types, genes = clusters.blood_cells()
    counts = dict(zip(*np.unique(types, return_counts=True), strict=True))
    assert counts == {"B": 95, "NK": 31, "T": 192, "dendritic": 240, "monocyte": 129}
    # Textbook markers show that rows, columns and names are aligned.
    for marker, kind in [("CD79A", "B"), ("CD3D", "T"), ("GNLY", "NK")]:
        level = expression[:, list(genes).index(marker)]
        assert max(counts, key=lambda name: level[types == name].mean()) == kind
    expression[:] = 0
    assert clusters.blood_cells().expression.any()
