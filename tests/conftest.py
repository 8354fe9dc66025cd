import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import Command

from surgsafe.data.phantom.endoscapes import write_phantom


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def phantom(tmp_path_factory):
    """A small generated Endoscapes, shared by all tests: change only `download`."""
    root = tmp_path_factory.mktemp("phantom") / "endoscapes"
    write_phantom(root, videos=8, seconds=60, height=96)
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
