"""Running notebooks through papermill, in kernels that never outlive the command."""

import os
import tempfile
import threading
from contextlib import suppress
from typing import Any, cast

import papermill
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner
from nbformat import NotebookNode

from shallowbook._sources import PACKAGE

# A user's MPLBACKEND=Agg would make every figure vanish without a word.
INLINE_BACKEND = "module://matplotlib_inline.backend_inline"


class Kernels:
    """Starts a kernel for each notebook, from any thread, and can stop them all."""

    def __init__(self, *, cache: str, threads: int) -> None:
        self._processes: list[psutil.Process] = []
        self._stopped = threading.Event()
        self._environment = {
            **os.environ,
            "MPLBACKEND": INLINE_BACKEND,
            "OMP_NUM_THREADS": str(threads),
            "PYTHONUTF8": "1",
            "SHALLOWBOOK_CACHE": cache,
            "TQDM_DISABLE": "1",  # progress is shown by cell, in the terminal
        }
        if PACKAGE.parent.name not in ("site-packages", "dist-packages"):
            # The kernel must load the very files that the cache key was made from.
            path = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
            self._environment["PYTHONPATH"] = os.pathsep.join(path)

    def run(self, notebook: NotebookNode, parameters: dict[str, Any], label: str) -> NotebookNode:
        """Execute `notebook` in an empty folder, and return the executed copy."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            # papermill formats braces in paths, so it gets a notebook and no path.
            return papermill.execute_notebook(
                notebook,
                None,
                parameters,
                kernel_name="python3",
                language="python",
                kernel_manager_class=self._manager_class(folder),
                progress_bar={"desc": label},
                record_timing=False,
                start_timeout=300,
            )

    def stop(self) -> None:
        self._stopped.set()
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _manager_class(self, folder: str) -> type[AsyncKernelManager]:
        kernels = self

        class ThisPython(AsyncKernelManager):
            """Ignores installed kernelspecs, so that "python3" means sys.executable."""

            def __init__(self, **options: Any) -> None:
                super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                options.update(env=kernels._environment, cwd=folder)
                await super().start_kernel(**options)
                provisioner = cast(LocalProvisioner, self.provisioner)
                kernels._processes.append(psutil.Process(provisioner.pid))
                if kernels._stopped.is_set():
                    kernels.stop()

        return ThisPython
