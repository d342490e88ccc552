"""How the build shares the cores between its pages."""

import re


def test_the_last_page_takes_over_the_idle_cores(toy, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    wait = (
        "import os, time, torch\nfirst = torch.get_num_threads()\nfor _ in range(1200):\n"
        "    if os.listdir(os.environ['SHALLOWBOOK_ALLOWANCES']): break\n    time.sleep(0.1)"
    )
    toy.chapter("one", "")
    toy.chapter("two", toy.cell(wait) + "From {eval}`first` to {eval}`torch.get_num_threads()`.")
    assert toy.command("notebooks", "mine")[0] == 0
    assert "From 1 to 2." in toy.read("mine/two.ipynb")


def test_one_thread_stays_one_and_the_longest_page_starts_first(toy, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "4096")
    check = (
        "from os import environ, listdir\n"
        "assert environ['OMP_NUM_THREADS'] == '1'\n"
        "assert not listdir(environ['SHALLOWBOOK_ALLOWANCES'])\n"
        "assert environ['MALLOC_TRIM_THRESHOLD_'] == '4096'\n"
    )
    toy.chapter("one", toy.cell(check))
    toy.chapter("two", toy.cell(2 * check))
    status, output = toy.command("build", "--workers", "1")
    assert status == 0, output
    assert re.findall(r"executing (\w{3})", output) == ["two", "one"]
