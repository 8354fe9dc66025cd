"""Other work that users wait for, timed inside its process."""

import io
from collections import deque
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.timing import Measurement, Setup
from surgsafe.commands import main
from surgsafe.data.video import count_seconds, each_second
from surgsafe.rsd.sampler import TemporalModel

LABELS = 10


def sampler_sweep(setup: Setup, videos: int, seconds: int) -> Measurement:
    rng, model = np.random.default_rng(0), TemporalModel()
    state = model.uniform([seconds] * videos, LABELS)
    truth = np.eye(LABELS)[state.labels(0)]
    likelihoods = [truth + rng.normal(size=truth.shape) for _ in range(videos)]
    return Measurement(setup.repeated(lambda: model.sweep(state, likelihoods, rng)))


def decode(setup: Setup, video: Path) -> Measurement:
    def sample() -> None:
        deque(each_second(video, count_seconds(video)), maxlen=0)

    return Measurement(setup.repeated(sample, per=count_seconds(video)))


def predict_video(setup: Setup, video: Path, run: Path) -> Measurement:
    """The whole command, from loading the model to writing the report. The first also imports."""

    def predict() -> None:
        with TemporaryDirectory() as out, redirect_stdout(io.StringIO()):
            main(["predict", str(video), "--model", str(run), "--out", out])

    return Measurement(setup.repeated(predict, per=count_seconds(video)))
