import pytest
import torch

from shallowbook import separation
from shallowbook.experiments import sweep

SMALL = {"n": 64, "steps": 3}
LEARNERS = ["network", "untrained", "linear", "quadratic", "relu-8", "cubic", "ntk"]
SETTINGS = [
    ("comparison", {"distribution": "blocks", "learners": ["wired", *LEARNERS], **SMALL}),
    ("adversary", {"learner": "network", "rounds": 2, **SMALL}),
    ("tic_tac_toe", {"learners": ["network"], "shuffle_labels": True, **SMALL}),
    ("ablation", {"distribution": "near", "variant": "gaussian", **SMALL}),
    ("ablation", {"distribution": "near", "variant": "adam", **SMALL}),
    ("cutoff", {"formula": "xor", "flat": False, "checkpoints": [2]}),
    ("lucky", {"batches": 1}),
    *[("counter", {"distribution": d, "examples": [2]}) for d in separation.DISTRIBUTIONS],
    ("polynomial", {"distribution": "near", "examples": 7, "limit": 16}),
    ("sgd", {"steps": 10}),
    ("floor", {"dim": 6, "widths": [4]}),
    ("learned_width", {"dim": 6, "width": 4, "steps": 3}),
]


@pytest.mark.parametrize(("name", "setting"), SETTINGS)
def test_trials_make_every_tensor_on_the_device_that_they_are_given(name, setting):
    trial = getattr(separation, f"{name}_trial")
    with torch.device("meta"):  # a tensor on the default device now has no values
        rows = sweep(trial, [setting], runs=1, seed=0, device="cpu")
    assert rows.iloc[:, -1].notna().all()
