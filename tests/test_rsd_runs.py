"""The pipelines, the auxiliary tasks and segmentation, through the real command."""

import shutil
from itertools import islice, product

import av
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import Command, assert_same_weights, options, surgsafe
from safetensors.torch import load_file
from sklearn.metrics import normalized_mutual_info_score

from surgsafe.data.phantom.cholec80 import write_phantom
from surgsafe.data.surgeries.clips import Clip
from surgsafe.data.surgeries.phases import PHASES
from surgsafe.metrics.segmentation import tc_measure
from surgsafe.rsd.alexnet import AlexNet
from surgsafe.rsd.cnn import LAYERS
from surgsafe.rsd.sampler import TemporalModel
from surgsafe.runs.folder import RunFolder
from surgsafe.tasks.segmentation import SegmentationTask

RSD, SEGMENTATION = "experiment=rsd", "experiment=temporal_segmentation"
TABLE_1 = product(options("auxiliary"), options("pipeline"), ["smooth_l1"])
TABLE_2 = product(options("auxiliary"), ["features", "regularize"], ["corridor"])


def cnn_of(run):
    state = load_file(run / "model.safetensors")
    return {
        name: next(state[key] for key in state if f".{name}." in key and "weight" in key)
        for name in LAYERS
    }


def shared_layers(first, second):
    first, second = cnn_of(first), cnn_of(second)
    return [name for name in LAYERS if torch.equal(first[name], second[name])]


@pytest.mark.parametrize(("auxiliary", "pipeline", "loss"), [*TABLE_1, *TABLE_2])
def test_every_cell_of_both_tables_runs(rsd_smoke, auxiliary, pipeline, loss):
    run = rsd_smoke.train(RSD, f"auxiliary={auxiliary}", f"pipeline={pipeline}", f"loss={loss}")
    table, metrics = pd.read_csv(run / "predictions/test.csv"), RunFolder(run).read_metrics()
    assert list(table)[:4] == ["video", "second", "rsd_min", "true_rsd_min"]
    assert table["second"].tolist() == list(range(round(60 * table["true_rsd_min"][0])))
    error = (table["rsd_min"] - table["true_rsd_min"]).abs().mean()
    assert metrics["test/mae_min"] == pytest.approx(error, rel=1e-4)
    training = RunFolder(run).load_task().model.training_minutes.numpy()
    by_clock = (np.median(training) - table["second"] / 60).clip(lower=0) - table["true_rsd_min"]
    assert metrics["test/clock_median_mae_min"] == pytest.approx(by_clock.abs().mean(), rel=1e-4)
    learns_beside = "train/auxiliary" in (run / "logs/version_0/metrics.csv").read_text()
    assert learns_beside == (pipeline == "regularize" and auxiliary != "none")


def test_without_an_auxiliary_task_the_pipelines_are_one_run(rsd_smoke):
    names = {rsd_smoke.name(RSD, "auxiliary=none", f"pipeline={p}") for p in options("pipeline")}
    assert len(names) == 1


@pytest.mark.parametrize(
    ("pipeline", "fixed"), [("features", 6), ("pretrain", 4), ("regularize", 0)]
)
def test_each_pipeline_keeps_the_layers_that_the_paper_names(rsd_smoke, pipeline, fixed):
    run = rsd_smoke.train(RSD, f"pipeline={pipeline}", "rsd_training.lr=0.1")
    assert shared_layers(run, rsd_smoke.train(SEGMENTATION)) == list(LAYERS)[:fixed]
    assert not (run / "features").exists()


def test_pretrained_layers_learn_at_a_tenth_with_sgd(rsd_smoke):
    task = rsd_smoke.plan(RSD, "pipeline=pretrain").spec.build_task()
    optimizer, _ = task.schedule.optimise(task, steps=10)
    slow = next(group for group in optimizer.param_groups if group["lr"] < 5e-6)
    assert isinstance(optimizer, torch.optim.SGD)
    assert slow["params"] == list(task.model.network.cnn.layers[4:6].parameters())


def test_frozen_layers_see_each_frame_once_in_training(surgeries, tmp_path, monkeypatch):
    command, frames, forward = Command(surgeries, tmp_path), [], AlexNet.forward
    command.train(SEGMENTATION)

    def counting(self, inputs, start=0, **rest):
        frames.append(len(inputs) * (start == 0))
        return forward(self, inputs, start, **rest)

    monkeypatch.setattr(AlexNet, "forward", counting)
    run = command.train(RSD, "rsd_training.epochs=5", "rsd_training.max_batches=null")
    videos = command.plan(RSD).data.videos
    seconds = {split: sum(video.seconds for video in videos[split]) for split in videos}
    assert sum(frames) == sum(seconds.values()) + seconds["val"]  # stored scores come from pixels
    curve = pd.read_csv(run / "logs/version_0/metrics.csv")["val/mae_min"]
    assert RunFolder(run).read_metrics()["val/mae_min"] == pytest.approx(curve.min(), rel=1e-4)


def test_segmentation_trains_one_more_layer_each_iteration(rsd_smoke):
    coherence = rsd_smoke.plan(SEGMENTATION).needs["coherence"].folder.path
    for iterations in (1, 3):
        overrides = f"segmentation_training.epochs={iterations}", "segmenting.candidates=1"
        run = rsd_smoke.train(SEGMENTATION, *overrides)
        assert shared_layers(run, coherence) == list(LAYERS)[: 8 - iterations]


def test_the_best_of_the_last_iterations_by_tc_is_kept(rsd_smoke, monkeypatch):
    measures = iter([0.9, 0.2, 0.5, 0.3, 0, 0])
    monkeypatch.setattr(SegmentationTask, "score", lambda *_: {"tc": next(measures)})
    chosen = rsd_smoke.train(
        SEGMENTATION, "segmentation_training.epochs=4", "segmenting.candidates=3"
    )
    monkeypatch.undo()
    third = rsd_smoke.train(
        SEGMENTATION, "segmentation_training.epochs=3", "segmenting.candidates=1"
    )
    assert_same_weights(chosen, third)


def test_segmentation_moves_its_boundaries_towards_the_phases(rsd_smoke):
    short = "coherence_training.epochs=2", "segmentation_training.epochs=8", "sampling.stride=1"
    run = rsd_smoke.train(SEGMENTATION, "recipe=laptop", *short)
    learned = RunFolder(run).load_task().model.segmentation
    training = rsd_smoke.plan(SEGMENTATION).data.videos["train"]
    phases = np.concatenate([video.phases for video in training])

    def agreement(segmentation):
        labels = np.concatenate([segmentation.labels(video) for video in range(len(training))])
        return normalized_mutual_info_score(phases, labels)

    uniform = TemporalModel().uniform([video.seconds for video in training], 10)
    assert agreement(learned) > agreement(uniform) + 0.05
    table, metrics = pd.read_csv(run / "predictions/test.csv"), RunFolder(run).read_metrics()
    assert metrics["test/tc"] == pytest.approx(tc_measure(table["label"].to_numpy(), 10))
    sampled = np.concatenate([learned.labels(video) for video in range(len(training))])
    meaning = pd.Series(np.array(PHASES)[phases]).groupby(sampled).agg(lambda own: own.mode()[0])
    accuracy = (table["label"].map(meaning) == table["phase"]).mean()
    assert metrics["test/phase_accuracy"] == pytest.approx(accuracy)
    assert (run / "segments.png").read_bytes().startswith(b"\x89PNG")


def test_the_auxiliary_task_reaches_every_layer(rsd_smoke):
    common = RSD, "pipeline=regularize", "rsd_training.lr=0.01"
    without = rsd_smoke.train(*common, "rsd.auxiliary_weight=0")
    assert shared_layers(rsd_smoke.train(*common), without) == []


@pytest.mark.parametrize(("loss", "weight"), [("smooth_l1", 1), ("corridor", 0.2016)])
def test_the_task_trains_on_the_chosen_loss_in_scaled_minutes(rsd_smoke, loss, weight):
    task = rsd_smoke.plan(RSD, "auxiliary=none", f"loss={loss}").spec.build_task()
    task.model.training_minutes.set([35.0])
    task.model.network.fc3.forward = lambda _: torch.tensor([[40 * 0.05]])
    clip = Clip(torch.zeros(1, 3, 64, 64), 0, torch.tensor([15 * 60]), True, "a", 0, 3600, None)
    expected = weight * (5 * 0.05) ** 2 / 2  # 40 minutes are estimated, and 45 are left
    assert task.losses(clip)["duration"].item() == pytest.approx(expected, rel=1e-3)


def test_cutting_a_video_short_changes_no_earlier_estimate(rsd_smoke, videos, tmp_path):
    shutil.rmtree(videos / "phase_annotations")
    whole, cut = rsd_smoke.root / "videos/video05.mp4", videos / "videos/video05.mp4"
    with av.open(whole) as source, av.open(cut, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in islice(source.demux(), 50):
            packet.stream = stream
            target.mux(packet)
    run = rsd_smoke.train(RSD, "auxiliary=phase", "rsd_training.lr=0.01")
    surgsafe("evaluate", run, "--data", videos, "--out", tmp_path / "out")
    before, after = (pd.read_csv(f / "predictions/test.csv") for f in (run, tmp_path / "out"))
    assert after["rsd_min"].nunique() > 10
    assert after["rsd_min"].tolist() == pytest.approx(before["rsd_min"][:50].tolist(), abs=1e-4)


def test_an_interrupted_segmentation_resumes_to_the_same_result(rsd_smoke, tmp_path, steps):
    fresh, steps.fail_at = Command(rsd_smoke.root, tmp_path), 2 + 5  # in the last iteration
    fresh.refusal(SEGMENTATION)
    resumed = fresh.train(SEGMENTATION)
    assert steps == [0, 0, 0, 0, 1, 1, 2, 2, 2]
    assert_same_weights(resumed, rsd_smoke.train(SEGMENTATION))


def test_nothing_is_learned_from_the_test_videos(rsd_smoke, videos, tmp_path):
    write_phantom(tmp_path / "other", videos=5, seconds=400, seed=1)
    for name in ("videos/video05.mp4", "phase_annotations/video05-phase.txt"):
        shutil.copy(tmp_path / "other" / name, videos / name)
    overrides = RSD, "pipeline=regularize", "loss=corridor"
    run = Command(videos, tmp_path / "runs").train(*overrides)
    assert run.name != rsd_smoke.name(*overrides)
    assert_same_weights(run, rsd_smoke.train(*overrides))


def test_a_hospitals_unlabelled_videos_train(surgeries, tmp_path):
    for number, video in enumerate(sorted((surgeries / "videos").iterdir()), start=8):
        shutil.copy(video, tmp_path / f"=Fall {number} é.MP4")
    command = Command(tmp_path, tmp_path / "runs")
    assert "auxiliary=segmentation" in command.refusal(RSD, "auxiliary=phase")
    assert not command.runs.exists()
    table = pd.read_csv(command.train(RSD, "pipeline=regularize") / "predictions/test.csv")
    assert set(table["video"]) == {"'=Fall 12 é"}  # a spreadsheet would otherwise compute it


def test_evaluate_gives_the_stored_scores_whatever_the_chunk_size(rsd_smoke, tmp_path):
    run = shutil.copytree(rsd_smoke.train(RSD, "pipeline=regularize"), tmp_path / "run")
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("batch_size: 384", "batch_size: 7"))
    surgsafe("evaluate", run, "--data", rsd_smoke.root, "--out", tmp_path / "out")
    stored = {k: v for k, v in RunFolder(run).read_metrics().items() if k.startswith("test/")}
    assert RunFolder(tmp_path / "out").read_metrics() == pytest.approx(stored, rel=1e-4)


def test_the_laptop_recipe_runs(rsd_smoke):
    short = [f"{name}_training.epochs=2" for name in ("coherence", "segmentation", "rsd")]
    run = rsd_smoke.train(RSD, "recipe=laptop", "pipeline=regularize", *short)
    assert RunFolder(run).load_task().model.network.stride == 10
    table = pd.read_csv(run / "predictions/test.csv")
    assert table["second"].tolist() == list(range(len(table)))


@pytest.mark.slow
def test_the_paper_recipe_takes_full_size_steps(rsd_smoke):
    stages = "coherence", "segmentation", "rsd"
    short = [f"{name}_training.{key}=1" for name in stages for key in ("epochs", "max_batches")]
    short += ["segmentation_training.validate_every=1", "tuples.per_video=4", "cnn.weights=random"]
    run = rsd_smoke.train(RSD, "recipe=paper", "pipeline=regularize", *short)
    assert cnn_of(run)["fc1"].shape == (4096, 9216)
