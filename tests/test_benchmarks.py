"""The benchmark runs outside the tests; these check its harness, on a clock that they control."""

import json

import pytest
import torch

from benchmarks import __main__ as bench
from benchmarks import timing
from benchmarks.race import Contest, Race, require


@pytest.fixture
def calls(monkeypatch):
    """Offer two races whose sides advance a fake clock, and list their calls."""
    log, durations = [], {"ours": iter([50, 1, 9, 2]), "peer": iter([70, 8, 6, 90])}

    def side(name):
        return lambda: log.append((name, next(durations[name], 1)))

    def race(name, equal):
        def compare(*_):
            require(equal, "the answers differ")
            return {"difference": 0}

        return Race(name, "a peer", 5, lambda _: Contest(side("ours"), side("peer"), compare))

    races = {"fair": race("fair", True), "unfair": race("unfair", False)}
    monkeypatch.setattr(timing, "perf_counter", lambda: sum(seconds for _, seconds in log))
    monkeypatch.setattr(bench, "RACES", races)
    monkeypatch.setattr(bench, "NAMES", list(races))
    threads = torch.get_num_threads()
    yield log
    torch.set_num_threads(threads)


def test_the_ratio_is_of_medians_of_interleaved_repeats_after_a_warm_up(calls, tmp_path, capsys):
    path = tmp_path / "bench.json"
    assert bench.main(["fair", "--repeats", "3", "--json", str(path)]) == 0
    assert [name for name, _ in calls] == 4 * ["ours", "peer"]
    assert json.loads(path.read_text()) == [
        {"name": "fair", "peer": "a peer", "ratio": 4, "target": 5}
    ]
    assert "| 4× | 5×, **missed** |" in capsys.readouterr().out


def test_unequal_accuracy_gives_no_ratio_and_spares_the_other_rows(calls, capsys):
    assert bench.main(["unfair", "fair"]) == 1
    printed = capsys.readouterr()
    assert "unfair has no ratio, because the answers differ" in printed.err
    assert "`fair`" in printed.out
    assert "`unfair`" not in printed.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "choose from attention-autograd"),
        (["--repeats", "0"], "--repeats must be"),
        (["--device", "tpu"], "device 'tpu' is not available"),
        (["--json", "no/such/folder.json"], "existing folder"),
    ],
)
def test_a_wrong_call_stops_before_any_work(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        bench.main(arguments)
    assert message in capsys.readouterr().err
