"""Time each fast path beside its peer, and print the table."""

import argparse
import importlib
import sys

import torch

from benchmarks.timing import run_contest

parser = argparse.ArgumentParser()
parser.add_argument("names", nargs="*")
parser.add_argument("--repeats", type=int, default=5)
arguments = parser.parse_args()
for module in ("core", "attention", "hierarchical", "clusters", "separation", "sparsity"):
    if importlib.util.find_spec(f"benchmarks.{module}"):
        for race in importlib.import_module(f"benchmarks.{module}").RACES:
            if race.name in arguments.names:
                cpu = torch.device("cpu")
                outcome = run_contest(race.prepare(cpu), cpu, repeats=arguments.repeats)
                print(race.name, f"{outcome.ratio:.2f}", outcome, file=sys.stdout)
