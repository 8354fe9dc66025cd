import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import Command

from surgsafe.data.phantom import cholec80, endoscapes
from surgsafe.tasks.base import Task

HAS_GPU = torch.cuda.is_available


def pytest_configure():
    # The networks are tiny, so cores do more as separate processes. Subprocesses must match.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def pytest_runtest_setup(item):
    wants_gpu = item.get_closest_marker("gpu")
    # The others compare numbers to a precision that holds on one kind of device alone.
    torch.cuda.is_available = HAS_GPU if wants_gpu else lambda: False
    if wants_gpu and not HAS_GPU():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SURGSAFE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def phantom(tmp_path_factory):
    """A small generated Endoscapes, shared by all tests: change only `download`."""
    root = tmp_path_factory.mktemp("phantom") / "endoscapes"
    endoscapes.write_phantom(root, videos=8, seconds=60, height=96)
    return root


@pytest.fixture
def download(phantom, tmp_path):
    return Path(shutil.copytree(phantom, tmp_path / "endoscapes"))


@pytest.fixture(scope="session")
def samples():
    if "SURGSAFE_SAMPLES" not in os.environ:
        pytest.skip("SURGSAFE_SAMPLES names no folder of real samples")
    return Path(os.environ["SURGSAFE_SAMPLES"])


@pytest.fixture(scope="session")
def smoke(phantom, tmp_path_factory):
    """Trains into one folder for all tests, so that each run is trained once."""
    return Command(phantom, tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="session")
def lg_cvs_run(smoke):
    return smoke.train("experiment=lg_cvs")


@pytest.fixture(scope="session")
def surgeries(tmp_path_factory):
    """A small generated Cholec80, shared by all tests: change only `videos`."""
    root = tmp_path_factory.mktemp("phantom") / "cholec80"
    cholec80.write_phantom(root, videos=5, seconds=140)
    return root


@pytest.fixture
def videos(surgeries, tmp_path):
    return Path(shutil.copytree(surgeries, tmp_path / "cholec80"))


@pytest.fixture(scope="session")
def rsd_smoke(surgeries, tmp_path_factory):
    return Command(surgeries, tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="session")
def rsd_run(rsd_smoke):
    return rsd_smoke.train("experiment=rsd", "auxiliary=none")


@pytest.fixture
def steps(monkeypatch):
    """Records each training step's epoch, and fills the disk once at step `steps.fail_at`."""

    class Steps(list):
        fail_at = None

    taken, step = Steps(), Task.training_step

    def recording(self, batch):
        if len(taken) == taken.fail_at:
            taken.fail_at = None
            raise OSError(28, "No space left on device")
        taken.append(self.current_epoch)
        return step(self, batch)

    monkeypatch.setattr(Task, "training_step", recording)
    return taken
