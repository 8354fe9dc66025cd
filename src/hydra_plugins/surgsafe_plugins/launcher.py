"""Spreads a sweep over the GPUs of one machine, one job on each."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher

from surgsafe.errors import UserError


class GpuLauncher(Launcher):
    """`gpus` are values of CUDA_VISIBLE_DEVICES; by default, every GPU that is visible now."""

    def __init__(self, gpus: Sequence[int | str] | None = None) -> None:
        self.gpus = gpus

    def setup(self, **_: Any) -> None:
        """Each job is a command of its own, so it needs nothing of this process."""

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        free: SimpleQueue[str] = SimpleQueue()
        for gpu in self.gpus or _visible_gpus():
            free.put(str(gpu))

        def carry_out(overrides: Sequence[str]) -> JobReturn:
            command, gpu = [sys.executable, "-m", "surgsafe", "train", *overrides], free.get()
            try:
                code = subprocess.call(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": gpu})
            finally:
                free.put(gpu)
            result = JobReturn(overrides, status=JobStatus.FAILED if code else JobStatus.COMPLETED)
            result.return_value = (
                UserError(f"it ended with code {code}; see above") if code else None
            )
            return result

        pool = ThreadPoolExecutor(free.qsize())
        try:
            return list(pool.map(carry_out, job_overrides))
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C, start no more


def _visible_gpus() -> Sequence[int | str]:
    import torch

    if not (count := torch.cuda.device_count()):
        raise UserError("PyTorch sees no CUDA GPU. Leave out launcher=gpus.")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else range(count)
