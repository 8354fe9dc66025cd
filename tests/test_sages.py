"""The SAGES CVS Challenge: its layout, its scores and its submission files."""

import json
import shutil
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from helpers import Command, refusal, surgsafe
from PIL import Image

from surgsafe.data.frames.module import LabelledData
from surgsafe.metrics.sages import sages_scores, soft_labels
from surgsafe.runs.folder import RunFolder

CLIPS = {"train": ["0a-1", "0b-2", "0c-3"], "test": ["ff-9"]}
CONFIDENCES = [1, 0.5, 0.25]
RATERS = [f"c{criterion}_rater{rater}" for criterion in (1, 2, 3) for rater in (1, 2, 3)]


def write_clip(path, rng, seconds=90):
    """Coloured tiles, above a band whose grey rises by 10 a second. Second 7 is black."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=2, options={"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = 64, 48
        for tick in range(2 * seconds):
            pixels = rng.integers(256, size=(12, 16, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
            pixels[32:] = 20 + 5 * (tick % 40)
            frame = av.VideoFrame.from_ndarray(pixels * np.uint8(tick != 14), format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 2)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.fixture(scope="module")
def challenge(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("sages"), np.random.default_rng(0)
    for split, names in CLIPS.items():
        (root / split / "videos").mkdir(parents=True)
        for name in names:
            write_clip(root / split / "videos" / f"{name}.mp4", rng)
            (labels := root / split / "labels" / name).mkdir(parents=True)
            votes = pd.DataFrame(rng.integers(2, size=(18, 9)), range(0, 2700, 150), RATERS)
            votes.to_csv(labels / "frame.csv", index_label="frame_id")
            (labels / "video.csv").write_text(
                "c1_rater1,confidence_rater1,confidence_rater2,confidence_rater3\n1,1,0.5,0.25\n"
            )
    return root


@pytest.fixture(scope="module")
def run(challenge, tmp_path_factory):
    return Command(challenge, tmp_path_factory.mktemp("runs")).train("experiment=resnet50")


def test_the_scores_against_values_worked_by_hand():
    votes = np.array([[1, 1, 0], [0, 0, 1], [1, 1, 1]])[:, None].repeat(3, axis=1)
    confidences = np.array([[1, 0.5, 0.3], [1, 0.5, 0.3], [0, 0, 0]])
    # 0.5 + (0.5 + 0.25 - 0.15) / 3, its mirror image, and raters with no confidence at all
    assert soft_labels(votes, confidences)[:, 0] == pytest.approx([0.7, 0.3, 0.5])
    probabilities = np.array([[0.7, 0.9, 0.2], [0.3, 0.8, 0.6], [0.5, 0.1, 0.4]])
    # The positives rank 1 and 2, 1 and 3, and 2 and 3.
    precisions = [1, (1 + 2 / 3) / 2, (1 / 2 + 2 / 3) / 2]
    errors = [0, (0.04 + 0.25 + 0.16) / 3, (0.25 + 0.09 + 0.01) / 3]
    assert sages_scores(probabilities, votes, confidences) == pytest.approx(
        {"sages_map": np.mean(precisions), "sages_brier": np.mean(errors)}
        | {f"sages_brier_c{n}": error for n, error in enumerate(errors, start=1)}
    )


def test_frames_and_their_history_are_taken_at_the_right_seconds(challenge):
    before = sorted(challenge.rglob("*"))
    data = LabelledData(challenge, "cvs", batch_size=1, history=2)
    data.load(["test"])
    first, _, third, *_ = data.frames["test"]
    greys = [
        Image.open(path).getpixel((32, 44))[1] for path in (*data.history(third, 2), third.image)
    ]
    assert (np.array(greys) - 20) / 10 == pytest.approx([8, 9, 10], abs=0.3)
    assert data.history(first, 2) == [None, None]
    assert sorted(challenge.rglob("*")) == before


def test_a_run_validates_on_training_clips_and_has_the_challenges_scores(challenge, run):
    assert set(RunFolder(run).read_predictions("val")["video"]) == {"0b-2"}
    table, metrics = RunFolder(run).read_predictions("test"), RunFolder(run).read_metrics()
    sheet = pd.read_csv(challenge / "test/labels/ff-9/frame.csv")
    assert table["frame"].tolist() == sheet["frame_id"].tolist()
    soft = 0.5 + sum((sheet[f"c2_rater{n + 1}"] - 0.5) * CONFIDENCES[n] for n in range(3)) / 3
    assert metrics["test/sages_brier_c2"] == pytest.approx(((table["c2"] - soft) ** 2).mean())
    assert metrics["test/sages_map"] == pytest.approx(metrics["test/cvs_map"])


def test_a_model_from_another_set_is_scored_on_one_split_alone(challenge, lg_cvs_run, tmp_path):
    surgsafe("evaluate", lg_cvs_run, "--data", challenge / "train", "--out", tmp_path)
    assert set(RunFolder(tmp_path).read_predictions("test")["video"]) == set(CLIPS["train"])
    assert 0 < RunFolder(tmp_path).read_metrics()["test/sages_brier"] < 1


def test_a_submission_has_the_runs_probabilities_for_each_second(challenge, run, tmp_path):
    surgsafe("submission", challenge / "test", "--model", run, "--out", tmp_path)
    rows = np.array(json.loads((tmp_path / "ff-9.json").read_text())["overall_outputs"])
    assert rows.shape == (90, 3)
    assert rows[7].tolist() == [0, 0, 0]
    expected = RunFolder(run).read_predictions("test")[["c1", "c2", "c3"]].to_numpy()
    assert rows[::5] == pytest.approx(expected, abs=0.01)
    write_clip(tmp_path / "short.mp4", np.random.default_rng(0), seconds=9)
    assert "lasts 9 s" in refusal("submission", tmp_path, "--model", run, "--out", tmp_path)


def test_check_lists_every_problem_at_once(challenge, tmp_path):
    root = shutil.copytree(challenge, tmp_path / "sages")
    (root / "train/videos/0a-1.mp4").unlink()
    (root / "train/labels/0b-2/video.csv").write_text("confidence_rater1,confidence_rater2\n1,1\n")
    with (root / "test/labels/ff-9/frame.csv").open("a") as sheet:
        sheet.write("3000" + ",1" * 9 + "\n2600" + ",2" * 9 + "\n")
    message = refusal("data", "check", root)
    for problem in (
        "0a-1.mp4 is missing",
        "video.csv needs one row",
        "line 20 has no frame",
        "line 21: c1_rater1 is '2'",
    ):
        assert problem in message
