import functools

import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from shallowbook import _sources
from shallowbook.attention import _trials_selection, statistic_trial
from shallowbook.experiments import _jobs, sweep


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHALLOWBOOK_CACHE", str(tmp_path))
    return tmp_path


@pytest.fixture
def computed(monkeypatch):
    """The sample sizes of the trials that really ran."""
    sizes, draw = [], _trials_selection.draw_task

    def counting(n, *arguments, **options):
        sizes.append(n)
        return draw(n, *arguments, **options)

    monkeypatch.setattr(_trials_selection, "draw_task", counting)
    return sizes


def run(sizes, trial=statistic_trial, runs=2, seed=0):
    return sweep(trial, {"n": sizes}, runs=runs, seed=seed, device="cpu")


def test_a_result_depends_on_neither_order_nor_neighbours_nor_threads():
    threads = torch.get_num_threads()
    together = run([30, 20], runs=3).query("n == 20 and run < 2").reset_index(drop=True)
    assert torch.get_num_threads() == threads
    torch.set_num_threads(1)
    try:
        alone = run([20])
    finally:
        torch.set_num_threads(threads)
    pd.testing.assert_frame_equal(together, alone, rtol=1e-12)
    assert not pd.concat([alone, run([20], seed=1)]).solo.duplicated().any()


def test_trials_side_by_side_get_one_thread_each(monkeypatch):
    def threads():
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        return {torch.get_num_threads(), *(pool["num_threads"] for pool in pools)}

    seen, compute, before = [], _jobs.Job.compute, torch.get_num_threads()
    monkeypatch.setattr(_jobs.Job, "compute", lambda *job: seen.append(threads()) or compute(*job))
    torch.set_num_threads(2)
    try:
        with threadpool_limits(2, user_api="blas"):
            run([20])
            assert threads() == {2}
    finally:
        torch.set_num_threads(before)
    assert seen == [{1}, {1}]


def test_only_new_trials_are_computed(cache, computed):
    first = run([20])
    pd.testing.assert_frame_equal(run([20]), first, check_exact=True)
    run([20, 30])
    run([20], seed=1)
    assert computed == [20, 20, 30, 30, 20, 20]


def test_a_truncated_entry_is_computed_again(cache, computed):
    first = run([20])
    entry = next(cache.rglob("*.json"))
    entry.write_bytes(entry.read_bytes()[:25])
    pd.testing.assert_frame_equal(run([20]), first)
    assert len(computed) == 3


@pytest.mark.parametrize(
    ("edited", "total"),
    [
        ("core/_random.py", 4),
        ("attention/_model.py", 4),
        ("experiments/_jobs.py", 4),
        ("experiments/_style.py", 2),
    ],
)
def test_the_cache_follows_the_source_that_a_trial_uses(
    cache, computed, monkeypatch, edited, total
):
    run([20])
    files = {**_sources.snapshot(), edited: b"# edited"}
    monkeypatch.setattr(_sources, "snapshot", lambda: files)
    monkeypatch.setattr(_sources, "AT_IMPORT", files)
    run([20])
    assert len(computed) == total


def test_nothing_is_cached_once_the_loaded_code_may_differ_from_the_files(cache, monkeypatch):
    files = {**_sources.snapshot(), "attention/_model.py": b"# edited"}
    monkeypatch.setattr(_sources, "snapshot", lambda: files)
    assert len(run([20])) == 10
    assert not any(cache.iterdir())


def test_a_readers_own_trial_is_never_cached(cache):
    @functools.wraps(statistic_trial)
    def mine(**arguments):
        return {"answer": torch.tensor(42)}

    run([20])
    assert run([20], mine).answer.tolist() == [42, 42]


def test_a_failing_trial_raises_and_keeps_the_finished_ones(cache, computed):
    with pytest.raises(ValueError, match="n must be"):
        run([20, -1])
    run([20])
    assert computed.count(20) == 2


@pytest.mark.parametrize("grid", [{"n": 20}, {"n": "20"}, {"n": []}, []])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(ValueError, match="grid"):
        sweep(statistic_trial, grid, runs=1, seed=0)
