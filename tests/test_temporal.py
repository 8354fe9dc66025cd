import numpy as np
import pandas as pd
import pytest
import torch
from helpers import weights_of

import surgsafe
from surgsafe.inference.case import Models, watch
from surgsafe.metrics.cvs import columns
from surgsafe.weights import under

HISTORY = 6
TEMPORAL = (
    "experiment=resnet50",
    "temporal=true",
    f"temporal_head.history={HISTORY}",
    "head_training.lr=0.05",
)


@pytest.fixture(scope="module")
def below(smoke):
    return smoke.train("experiment=resnet50")


@pytest.fixture(scope="module")
def run(smoke):
    return smoke.train(*TEMPORAL)


@pytest.fixture(scope="module")
def video(phantom):
    """The frames of the last test video, which is not the first, by their numbers."""
    keys = sorted(
        tuple(map(int, path.stem.split("_"))) for path in (phantom / "test").glob("*.jpg")
    )
    assert keys[0][0] != keys[-1][0]
    return {(v, f): phantom / f"test/{v}_{f}.jpg" for v, f in keys if v == keys[-1][0]}


def test_the_method_below_stays_as_it_was(run, below):
    torch.testing.assert_close(under("method", weights_of(run)), weights_of(below), atol=0, rtol=0)


def test_scores_are_of_keyframes_and_of_one_video_streamed_alone(run, below, video):
    stored, plain = (pd.read_csv(one / "predictions/test.csv") for one in (run, below))
    assert stored[["video", "frame"]].equals(plain[["video", "frame"]])
    assert (stored["c1_raw"] - plain["c1_raw"]).abs().max() > 1e-3
    stream = surgsafe.load(run).stream()
    streamed = {
        key: stream.predict(path).probabilities[0] for key, path in list(video.items())[:21]
    }
    stored = stored.set_index(["video", "frame"])[columns()]
    keys = [key for key in streamed if key in stored.index and streamed[key].isfinite().all()]
    assert len(keys) >= 3
    np.testing.assert_allclose([streamed[key] for key in keys], stored.loc[keys], atol=1e-5)


def test_a_second_depends_on_its_window_and_on_nothing_later(run):
    model = surgsafe.load(run).members[0].task.model
    frames = torch.randint(256, (14, 3, 64, 112), dtype=torch.uint8)
    changed = frames.clone()
    changed[3] = changed[3] // 3
    with torch.no_grad():
        before, after = (model.follow(one, None)[0].logits for one in (frames, changed))
    assert (before != after).any(dim=1).nonzero().flatten().tolist() == list(range(3, 4 + HISTORY))


def test_seconds_without_a_picture_are_absent_from_the_window(run):
    model, frames = surgsafe.load(run), torch.randint(256, (2, 3, 64, 112), dtype=torch.uint8)

    def after_a_gap(seconds):
        *_, last = watch([frames[0], *[None] * seconds, frames[1]], Models(model, None))
        return last.cvs.probabilities

    assert after_a_gap(HISTORY).equal(model.predict(frames[1]).probabilities)
    assert not after_a_gap(HISTORY - 1).equal(after_a_gap(HISTORY))


def test_a_detector_given_by_path_serves_below_a_head(smoke):
    detector = smoke.train("experiment=detector")
    plan = smoke.plan("experiment=lg_cvs", "temporal=true", f"detector_run='{detector}'")
    assert plan.needs["method"].needs["detector"].path == detector
