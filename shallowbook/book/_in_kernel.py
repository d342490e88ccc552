"""An IPython extension that each of the build's kernels loads."""

import gc
import os
import sys
from typing import Any

# Names a folder in which an empty file called N allows every kernel N threads.
ALLOWANCES = "SHALLOWBOOK_ALLOWANCES"


def load_ipython_extension(shell: Any) -> None:
    postpone_full_collections()
    threads = int(os.environ["OMP_NUM_THREADS"])

    def take_idle_cores(_: object) -> None:
        nonlocal threads
        allowed = max(map(int, os.listdir(os.environ[ALLOWANCES])), default=threads)
        if allowed > threads and (torch := sys.modules.get("torch")):
            torch.set_num_threads(threads := allowed)

    shell.events.register("pre_run_cell", take_idle_cores)


def postpone_full_collections() -> None:
    """Spare the garbage collector from walking every imported library, again and again."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
