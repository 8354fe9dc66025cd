"""Clocks and fresh processes. It imports nothing heavy, which would count as their memory."""

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Setup(NamedTuple):
    """How every row is measured."""

    clock: Literal["wall", "cpu"]
    accelerator: Literal["cpu", "cuda"]
    batch: int
    steps: int  # timed, after one that warms up
    repeats: int  # of whatever has no steps

    def now(self) -> float:
        if self.clock == "wall":
            return time.perf_counter()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def repeated(self, work: Callable[[], object], per: float = 1) -> list[float]:
        """The seconds that each repeat takes for one of its `per` items."""
        samples = []
        for _ in range(self.repeats):
            start = self.now()
            work()
            samples.append((self.now() - start) / per)
        return samples


@dataclass
class Measurement:
    seconds: list[float]
    cached_seconds: list[float] = field(default_factory=list)  # with detections from the cache
    facts: dict[str, float] = field(default_factory=dict)
    peak_gib: float = 0
    unit_seconds: float = 0  # I, just before and after


Job = Callable[[], Measurement]


def in_fresh_process(job: Job) -> Measurement:
    # A spawned process would inherit this one's peak memory. A fork of a bare server does not.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_with_peak, job).result()


def _with_peak(job: Job) -> Measurement:
    measurement = job()
    owners = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(owner).ru_maxrss for owner in owners)
    measurement.peak_gib = peak / (2**30 if sys.platform == "darwin" else 2**20)
    return measurement


def surgsafe(*arguments: object) -> str:
    """Run the command as a user does, and return its output."""
    command = [sys.executable, "-m", "surgsafe", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"surgsafe {arguments[0]} failed:\n{result.stderr}")
    return result.stdout


def time_command(setup: Setup, *arguments: object) -> Measurement:
    return Measurement(setup.repeated(lambda: surgsafe(*arguments)))
