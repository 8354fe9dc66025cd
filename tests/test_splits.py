"""Folds go by video, and nothing that learned from a video helps to score it."""

import io
import shutil
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from helpers import Command, refusal, surgsafe
from PIL import Image
from test_cholec80 import write_phases

from surgsafe.data.frames.endoscapes import Endoscapes
from surgsafe.data.frames.module import LabelledData
from surgsafe.data.identity import Identity, look_of, marks_of, same_videos
from surgsafe.data.phantom.endoscapes import write_phantom
from surgsafe.data.surgeries.cholec80 import shared_number
from surgsafe.runs.folder import RunFolder

FOLDS = "data.folds=4"


def names(videos):
    return {video.name for video in videos}


def as_own_set(source, videos, root):
    """Renamed, renumbered, enlarged and compressed again."""
    rows = []
    for frame in Endoscapes(source).frames("all", "cvs"):
        if frame.video in videos:
            (folder := root / f"patient{frame.video + 20}").mkdir(parents=True, exist_ok=True)
            image = Image.open(frame.image).resize((256, 144))
            image.save(folder / f"{frame.number // 25}.jpg", quality=70)
            rows.append((folder.name, frame.number // 25, *frame.votes))
    pd.DataFrame(rows, columns=["video", "frame", "c1", "c2", "c3"]).to_csv(root / "labels.csv")
    return root


def test_each_video_tests_once_and_no_needed_run_learns_from_it(smoke):
    plans = [smoke.plan("experiment=lg_cvs", FOLDS, f"data.test_fold={n}") for n in range(4)]
    tested = [names(plan.data.identities("test")) for plan in plans]
    assert tested == [{"1", "5"}, {"2", "6"}, {"3", "7"}, {"4", "8"}]
    assert len({plan.needs["detector"].name for plan in plans}) == 4
    for number, plan in enumerate(plans):
        for run in plan.with_needs():
            assert names(run.learned.validated) == tested[(number + 1) % 4]
            assert names(run.learned.trained) == tested[number - 1] | tested[number - 2]


def test_folds_of_whole_surgeries(rsd_smoke):
    plan = rsd_smoke.plan("experiment=rsd", "data.folds=3", "data.test_fold=1")
    for run in plan.with_needs():
        assert names(run.data.identities("test")) == {"video02", "video05"}
        assert names(run.learned.trained) == {"video01", "video04"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.test_fold=1"], "Add data.folds"),
        ([FOLDS, "data.test_fold=4"], "from 0 to 3"),
        (["data.folds=9"], "there are 8"),
        ([FOLDS, "data.fold=25/train_0"], "Give one of them"),
    ],
)
def test_bad_folds_are_named(smoke, overrides, message):
    assert message in smoke.refusal("experiment=resnet50", *overrides)


def test_a_folds_run_is_evaluated_on_its_own_test_fold(smoke, phantom, tmp_path):
    run = smoke.train("experiment=resnet50", FOLDS, "data.test_fold=2")
    surgsafe("evaluate", run, "--data", phantom, "--out", tmp_path)
    assert set(RunFolder(tmp_path).read_predictions("test")["video"]) == {"3", "7"}


def test_a_chosen_detector_must_not_know_the_held_out_videos(smoke):
    chosen = "experiment=det_init", f"detector_run='{smoke.train('experiment=detector')}'"
    message = smoke.refusal(*chosen, FOLDS)
    assert "detector run learns from videos that this run keeps for val: 2." in message
    assert "keeps for test: 1, 5." in message
    run = RunFolder(smoke.train(*chosen, FOLDS, "allow_seen_videos=true"))
    assert names(run.read_learned().trained) == {"1", "2", "3", "4", "7", "8"}


def test_weights_from_a_run_bring_its_videos_along(smoke):
    weights = f"detector.weights='{smoke.train('experiment=detector')}/model.safetensors'"
    assert "The run that made" in smoke.refusal("experiment=detector", weights, FOLDS)


def test_one_video_under_two_names_is_not_in_two_splits(phantom, tmp_path):
    root = as_own_set(phantom, {1, 2, 3}, tmp_path / "own")
    shutil.rmtree(root / "patient23")
    shutil.copytree(root / "patient21", root / "patient23")
    sheet = pd.read_csv(root / "labels.csv").query("video != 'patient23'")
    pd.concat([sheet, sheet[:12].assign(video="patient23")]).to_csv(root / "labels.csv")
    assert "patient23 (as patient21)" in Command(root, tmp_path).refusal("experiment=resnet50")


def test_evaluate_knows_a_learned_video_in_another_guise(lg_cvs_run, phantom, tmp_path):
    root, out = as_own_set(phantom, {2, 5, 7, 8}, tmp_path / "own"), tmp_path / "out"
    command = "evaluate", lg_cvs_run, "--data", root, "--out", out
    assert "2 of the videos to score: patient22 (as 2), patient25 (as 5)." in refusal(*command)
    assert not out.exists()
    surgsafe(*command, "--allow-seen-videos")
    assert RunFolder(out).read_metrics()["test/seen_videos"] == 2


def test_a_new_set_with_the_same_numbers_is_scored_and_an_unsplit_one_whole(lg_cvs_run, tmp_path):
    write_phantom(other := tmp_path / "other", videos=5, seconds=60, height=96, seed=1)
    surgsafe("evaluate", lg_cvs_run, "--data", other, "--out", tmp_path / "a", "--split", "train")
    root = as_own_set(other, {1, 2}, tmp_path / "own")
    surgsafe("evaluate", lg_cvs_run, "--data", root, "--out", tmp_path / "b")
    scored = RunFolder(tmp_path / "b").read_predictions("test")["video"]
    assert set(scored) == {"patient21", "patient22"}


def test_evaluate_refuses_a_renamed_surgery(rsd_smoke, surgeries, tmp_path):
    run = rsd_smoke.train("experiment=rsd", "pipeline=regularize")
    shutil.copy(surgeries / "videos/video05.mp4", tmp_path / "video01.mp4")
    surgsafe("evaluate", run, "--data", tmp_path, "--out", tmp_path / "a")
    shutil.copy(surgeries / "videos/video02.mp4", tmp_path / "new.mp4")
    message = refusal("evaluate", run, "--data", tmp_path, "--out", tmp_path / "b")
    assert "new (as video02)" in message


def test_black_frames_and_a_shared_test_card_raise_no_alarm():
    def video(*seeds):
        noise = [np.random.default_rng(n).integers(256, size=(32, 32), dtype="u1") for n in seeds]
        images = [*map(Image.fromarray, noise), *[Image.new("L", (32, 32))] * 9]
        return Identity("video01", tuple(marks_of([look_of(image) for image in images])))

    recorded = [video().thinned(), video(0, 0, 0, 1, 2, 3).thinned()]
    assert list(same_videos(recorded, [video(), video(0, 0, 0, 4, 5, 6), video(2)])) == [(1, 2)]


def test_the_videos_that_endoscapes_and_cholec80_share(tmp_path):
    for name, seconds in (("video67", 800), ("video68", 300), ("video69", 800)):
        write_phases(tmp_path, name, seconds)
    videos = [f"video{number}" for number in (66, 67, 68, 69)]
    videos = [Identity(name, (), cholec80=shared_number(tmp_path, name)) for name in videos]
    recorded = [Identity(str(number), (), endoscapes=number) for number in (121, 1, 2, 67)]
    assert list(same_videos(recorded, videos)) == list(same_videos(videos, recorded)) == [(1, 1)]


def test_only_the_real_endoscapes_is_known_by_its_numbers(phantom, samples):
    for root, expected in ((phantom, None), (samples / "endoscapes-sample", 126)):
        data = LabelledData(root, "cvs", batch_size=1)
        data.load(["val"])
        assert data.identities("val")[0].endoscapes == expected


def test_real_videos_are_told_apart_and_known_again_by_their_pictures(samples):
    def degraded(path):
        Image.open(path).resize((320, 240)).save(buffer := io.BytesIO(), "JPEG", quality=50)
        return look_of(Image.open(buffer))

    source = Endoscapes(samples / "endoscapes-sample")
    videos = [list(own) for _, own in groupby(source.frames("all", "cvs"), lambda f: f.video)]
    recorded = [replace(source.identity(own), endoscapes=None).thinned() for own in videos]
    copies = [Identity("", tuple(marks_of([degraded(f.image) for f in own]))) for own in videos]
    assert list(same_videos(recorded, copies)) == [(n, n) for n in range(len(videos))]
