"""Finishing, resuming, forcing and reading runs."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
import yaml
from helpers import Command, assert_same_weights, refusal, surgsafe
from PIL import Image

from surgsafe.runs.folder import RunFolder
from surgsafe.runs.workshop import produce
from surgsafe.tables.collect import stored_runs
from surgsafe.tasks.base import Task


@pytest.fixture
def fresh(phantom, tmp_path):
    return Command(phantom, tmp_path / "runs")


def test_a_run_holds_its_config_scores_and_a_row_for_every_keyframe(lg_cvs_run):
    stored = yaml.safe_load((lg_cvs_run / "config.yaml").read_text())
    assert stored["format_version"] == 1
    assert stored["versions"]["torch"] == torch.__version__.split("+")[0]
    metrics = json.loads((lg_cvs_run / "metrics.json").read_text())
    assert all(0 <= metrics[f"test/{key}"] <= 1 for key in ("cvs_map", "box_map", "box_map_50"))
    for split in ("val", "test"):
        table = pd.read_csv(lg_cvs_run / f"predictions/{split}.csv")
        assert list(table)[:5] == ["video", "frame", "c1", "c2", "c3"]
        assert len(table) == 24
    assert not (lg_cvs_run / "last.ckpt").exists()


def test_the_stored_model_is_the_best_on_validation(smoke):
    run = smoke.train(
        "experiment=lg_cvs", "reconstruction=false", "stage2.epochs=4", "stage2.lr=0.03"
    )
    curve = pd.read_csv(run / "logs/version_0/metrics.csv")["val/cvs_map"].dropna()
    assert curve.nunique() == 4
    assert RunFolder(run).read_metrics()["val/cvs_map"] == pytest.approx(curve.max())


def test_a_finished_run_is_not_repeated(smoke, lg_cvs_run, steps):
    assert smoke.train("experiment=lg_cvs") == lg_cvs_run
    assert steps == []


@pytest.mark.parametrize("workers", [pytest.param(0, marks=pytest.mark.slow), 1])
def test_an_interrupted_run_resumes_to_the_same_weights(fresh, lg_cvs_run, steps, workers):
    overrides = "experiment=lg_cvs", f"data.workers={workers}"
    for steps.fail_at in (1, 5):  # in the second epoch of each stage
        assert "No space left" in fresh.refusal(*overrides)
        assert not list(fresh.runs.glob("lg_cvs*"))
    assert_same_weights(fresh.train(*overrides), lg_cvs_run)
    assert steps == [0, 1, 0, 0, 1, 1, 1]


def test_a_killed_process_resumes(fresh, smoke):
    overrides = "experiment=detector", "stage1.epochs=12"
    command = [sys.executable, "-m", "surgsafe", "train", *fresh.overrides(*overrides)]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(fresh.runs.glob(".unfinished/*/last.ckpt")):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert_same_weights(fresh.train(*overrides), smoke.train(*overrides))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("last.ckpt", lambda content: content[:5000]),
        ("last.ckpt", lambda content: content[:200_000] + b"\1" * 999 + content[200_999:]),
        ("model.safetensors", lambda content: content[:-9]),
    ],
)
def test_a_damaged_checkpoint_is_not_trusted(fresh, smoke, steps, name, damage):
    steps.fail_at = 1
    fresh.refusal("experiment=detector")
    (checkpoint,) = fresh.runs.glob(f".unfinished/*/{name}")
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    assert_same_weights(fresh.train("experiment=detector"), smoke.train("experiment=detector"))


def test_force_keeps_the_old_run_until_the_new_one_is_whole(fresh, steps):
    run = fresh.train("experiment=detector")
    (run / "old").touch()
    steps.fail_at = 3
    fresh.refusal("experiment=detector", "force=true")
    assert (run / "old").exists()
    assert fresh.train("experiment=detector", "force=true") == run
    assert RunFolder(run).is_finished
    assert steps == [0, 1, 0, 1]  # the forced run resumed
    assert list(fresh.runs.rglob("old")) == [fresh.runs / ".replaced" / f"{run.name}.1" / "old"]


def test_force_does_not_resume_what_began_without_it(fresh, steps):
    steps.fail_at = 1
    fresh.refusal("experiment=detector")
    for _ in range(2):
        fresh.train("experiment=detector", "force=true")
    assert steps == [0, 0, 1, 0, 1]
    assert not (fresh.runs / ".replaced").exists()


def test_what_builds_on_a_forced_run_is_trained_again(fresh, steps):
    run = fresh.train("experiment=det_init")
    fresh.train("experiment=detector", "force=true")
    assert [one.folder.path.name[:8] for one in stored_runs(fresh.runs)] == ["detector"]
    steps.clear()
    assert [fresh.train("experiment=det_init") for _ in range(2)] == [run, run]
    assert steps == [0, 0, 1, 1]


@pytest.mark.parametrize("file", ["model.safetensors", "predictions/test.csv"])
def test_a_partial_copy_does_not_count_as_finished(fresh, smoke, file):
    original = smoke.train("experiment=resnet50")
    copy = shutil.copytree(original, fresh.runs / original.name) / file
    copy.write_bytes(copy.read_bytes()[:1000])
    assert f"{copy} is incomplete" in fresh.refusal("experiment=resnet50")


def test_two_who_want_one_run_make_it_once(lg_cvs_run, tmp_path):
    drafts = []

    def make(draft):
        drafts.append(draft)
        time.sleep(0.2)
        shutil.copytree(lg_cvs_run, draft.path, dirs_exist_ok=True)

    with ThreadPoolExecutor() as pool:
        run = tmp_path / "run"
        list(pool.map(produce, [run] * 2, [make] * 2, [run.exists] * 2))
    assert len(drafts) == 1


def test_a_detector_may_be_given_by_path(fresh, smoke, lg_cvs_run):
    detector = smoke.train("experiment=detector")
    run = fresh.train("experiment=lg_cvs", f"detector_run='{detector}'")
    assert not list(fresh.runs.glob("detector*"))
    assert_same_weights(run, lg_cvs_run)
    assert "detector" in fresh.refusal("experiment=lg_cvs", f"detector_run='{lg_cvs_run}'")
    fewer_labels = f"detector_run='{detector}'", "data.fold=25/train_0"
    assert "data.fold=None" in fresh.refusal("experiment=lg_cvs", *fewer_labels)


def test_evaluate_needs_only_the_run_and_a_test_split(lg_cvs_run, download, tmp_path):
    run, out = shutil.copytree(lg_cvs_run, tmp_path / "moved"), tmp_path / "out"
    for split in ("train", "val"):
        shutil.rmtree(download / split)
    surgsafe("evaluate", run, "--data", download, "--out", out)
    stored = {k: v for k, v in RunFolder(run).read_metrics().items() if k.startswith("test/")}
    assert RunFolder(out).read_metrics() == pytest.approx(stored, abs=1e-3)
    tables = [pd.read_csv(folder / "predictions/test.csv") for folder in (run, out)]
    pd.testing.assert_frame_equal(*tables, atol=1e-3)


def test_evaluate_does_not_write_into_a_run(lg_cvs_run, phantom):
    assert "holds a run" in refusal("evaluate", lg_cvs_run, "--data", phantom, "--out", lg_cvs_run)


def test_evaluate_replaces_only_its_own_files(lg_cvs_run, phantom, tmp_path):
    command = "evaluate", lg_cvs_run, "--data", phantom, "--out", tmp_path
    assert surgsafe(*command) == surgsafe(*command)
    (tmp_path / "metrics.json").write_text("mine")
    assert "metrics.json exists" in refusal(*command)
    assert (tmp_path / "metrics.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("config.yaml", b"format_version: 1", b"format_version: 2", "newer surgsafe"),
        ("config.yaml", b"surgsafe.tasks.cvs.CVSTask", b"builtins.dict", "no part of surgsafe"),
        ("config.yaml", b"run:", b"run: [", "damaged"),
        ("model.safetensors", b"classifier.bias", b"classifier.bios", "do not fit"),
        ("videos.json", b'"marks": ["', b'"marks": ["x', "videos.json is damaged"),
        ("model.safetensors", b"{", b"?", "model.safetensors"),
    ],
)
def test_a_bad_run_folder_is_refused(lg_cvs_run, phantom, tmp_path, file, old, new, message):
    run = shutil.copytree(lg_cvs_run, tmp_path / "run")
    (run / file).write_bytes((run / file).read_bytes().replace(old, new, 1))
    assert message in refusal("evaluate", run, "--data", phantom, "--out", tmp_path / "out")


def test_picture(lg_cvs_run, phantom, tmp_path):
    surgsafe("picture", lg_cvs_run, "--data", phantom, "--out", tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert len(sheet.getcolors(10**6)) > 1000


@pytest.mark.gpu
def test_a_gpu_run_scores_the_same_on_the_cpu(fresh):
    overrides = fresh.overrides("experiment=lg_cvs")
    overrides.remove("machine.accelerator=cpu")
    torch.cuda.reset_peak_memory_stats()
    run = RunFolder(fresh.runs / surgsafe("train", *overrides).splitlines()[-1])
    assert torch.cuda.max_memory_allocated() > 0
    batch = next(iter(fresh.plan("experiment=lg_cvs").data.scoring_loader("test")))
    on_gpu = pd.read_csv(run.predictions_file("test"))[["c1", "c2", "c3"]][: len(batch.images)]
    task = run.load_task()
    on_cpu = task.calibration(task.predict_step(batch).logits).detach().numpy()
    assert on_cpu == pytest.approx(on_gpu.to_numpy(), abs=0.05)


def test_weights_are_as_readable_as_the_other_files(lg_cvs_run):
    assert len({file.stat().st_mode for file in lg_cvs_run.glob("*.*")}) == 1


@pytest.mark.parametrize("megabytes", [0.5, 2.5], ids=["weights", "checkpoint"])
def test_a_write_that_really_fails_gives_a_message(fresh, megabytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(megabytes * 1e6), limits[1]))
    try:
        message = fresh.refusal("experiment=resnet50")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in message


def test_ctrl_c_says_how_to_go_on(fresh, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Task, "training_step", interrupt)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Lightning would leave Ctrl-C ignored
    with pytest.raises(SystemExit, match="130"):
        fresh.train("experiment=resnet50")
    assert "resumes if run again" in capsys.readouterr().err
