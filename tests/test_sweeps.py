"""Sweeps: needed runs first and once, dry runs, failures and launchers."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time

import psutil
import pytest
from helpers import Command, assert_same_weights, refusal, surgsafe

from hydra_plugins.surgsafe_plugins.launcher import GpuLauncher
from surgsafe.errors import UserError
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.training import Training
from surgsafe.tables.definition import read_table, table_names

TWO_METHODS = "experiment=det_init,lg_cvs", "reconstruction=false"


@pytest.fixture
def fresh(phantom, tmp_path):
    return Command(phantom, tmp_path / "runs")


@pytest.fixture
def trained(monkeypatch):
    """The experiment of each run that starts training; those in `trained.failing` fail."""

    class Trained(list):
        failing = ()

    started, fit = Trained(), Training._fit

    def recording(self, task, plan, *rest):
        started.append(plan.name.split("-")[0])
        if started[-1] in started.failing:
            raise UserError("Out of luck.")
        fit(self, task, plan, *rest)

    monkeypatch.setattr(Training, "_fit", recording)
    return started


def test_needed_runs_come_first_and_nothing_is_trained_twice(fresh, trained):
    assert fresh.sweep(*TWO_METHODS, "seed=0,1", "dry_run=true").endswith("0 done, 6 left\n")
    folders = fresh.sweep(*TWO_METHODS, "seed=0,1").splitlines()
    assert trained == ["detector"] * 2 + ["det_init", "lg_cvs"] * 2  # a detector at a time
    assert fresh.sweep(*TWO_METHODS, "seed=0,1").splitlines() == folders
    assert len(trained) == 6
    assert fresh.sweep(*TWO_METHODS, "seed=0,2", "dry_run=true").endswith("2 done, 3 left\n")
    fresh.sweep(*TWO_METHODS, "force=true")
    assert trained[6:] == ["det_init", "lg_cvs"]


def test_a_failure_stops_only_what_needs_it_and_is_named(fresh, trained):
    trained.failing = ["detector"]
    message = refusal("train", "-m", *fresh.overrides("experiment=det_init,resnet50"))
    assert "experiment=det_init:\n  it needs detector-" in message
    assert "Out of luck." in message
    trained.failing = []
    fresh.sweep("experiment=det_init,resnet50")
    assert trained == ["detector", "resnet50", "detector", "det_init"]


def test_a_job_that_cannot_work_is_left_out_before_training(fresh, trained, caplog):
    message = refusal("train", "-m", *fresh.overrides(*TWO_METHODS, "detector=deeplabv3plus"))
    assert "experiment=lg_cvs:\n  LG-CVS needs objects" in message
    assert caplog.messages[0].startswith("Leaving out experiment=lg_cvs")
    assert trained == ["detector", "det_init"]


@pytest.mark.parametrize(
    ("name", "cells", "runs"),
    [
        ("table2", 4, 4 + 1),
        ("table3", 18, 18 + 2),
        ("table4", 39, 20 + 7),
        ("table5", 24, 3 + 1),
        ("table6", 5, 5 + 1),
        ("table7", 4, 4 + 4),
        ("figure4", 14, 12 + 1),
        ("rsd", 27, 22 + 3 + 2),
        ("modern", 18, 8 + 1),
    ],
)
def test_each_table_plans_the_papers_runs(phantom, surgeries, tmp_path, name, cells, runs):
    assert len(table_names()) == 9
    assert len(read_table(name).cells) == cells
    command = Command(surgeries if name == "rsd" else phantom, tmp_path)
    assert command.sweep(f"sweep={name}", "seed=0", "dry_run=true").endswith(f" {runs} left\n")


def test_a_table_has_the_papers_seeds_and_keeps_its_own_switches(fresh):
    assert fresh.sweep("sweep=table2", "dry_run=true").endswith(" 15 left\n")
    assert "sets detector itself" in refusal(
        "train", "-m", *fresh.overrides("sweep=table2", "detector=mask_rcnn")
    )
    assert "Add -m" in fresh.refusal("sweep=table2")


def test_the_gpu_launcher_gives_each_gpu_one_job_at_a_time(monkeypatch):
    busy, seen = set(), []

    def call(command, env):
        gpu = env["CUDA_VISIBLE_DEVICES"]
        seen.append((gpu, gpu in busy))
        busy.add(gpu)
        time.sleep(0.05)
        busy.discard(gpu)
        return command[-1] == "seed=2"

    monkeypatch.setattr(subprocess, "call", call)
    results = GpuLauncher([3, 5]).launch([[f"seed={seed}"] for seed in range(5)], 0)
    assert set(seen) == {("3", False), ("5", False)}
    assert [result.status.name[0] for result in results] == list("CCFCC")


@pytest.mark.parametrize(
    "launcher",
    [
        ["launcher=gpus", "hydra.launcher.gpus=[0,1]"],
        ["hydra/launcher=submitit_local"],
    ],
    ids=["gpus", "submitit"],
)
@pytest.mark.slow
def test_other_processes_train_the_same_runs(fresh, smoke, launcher):
    (run,) = fresh.sweep("experiment=det_init", *launcher).splitlines()
    expected = RunFolder(smoke.train("experiment=det_init")).read_metrics()
    assert RunFolder(fresh.runs / run).read_metrics() == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_a_killed_cluster_job_does_not_stop_the_others(fresh):
    def kill_the_first_to_save():
        while not (drafts := list(fresh.runs.glob(".unfinished/*/last.ckpt"))):
            time.sleep(0.02)
        for child in psutil.Process().children(recursive=True):
            if any(drafts[0].parent.name in file.path for file in child.open_files()):
                child.kill()

    threading.Thread(target=kill_the_first_to_save, daemon=True).start()
    overrides = (
        "experiment=detector",
        "seed=0,1",
        "stage1.epochs=8",
        "hydra/launcher=submitit_local",
    )
    assert refusal("train", "-m", *fresh.overrides(*overrides)).count("was killed") == 1
    assert len(list(fresh.runs.glob("detector-*"))) == 1


def test_two_ranks_score_an_odd_number_of_frames_as_one_process_does(download, tmp_path):
    for split in ("train", "val"):
        path = download / split / "annotation_ds_coco.json"
        content = json.loads(path.read_text())
        content["images"].remove(next(i for i in content["images"] if not i["is_det_keyframe"]))
        path.write_text(json.dumps(content))
    overrides = "machine.devices=2", "stage2.epochs=1", "stage2.max_batches=null", "data.workers=1"
    run = RunFolder(Command(download, tmp_path).train("experiment=resnet50", *overrides))
    assert len(run.read_predictions("val")) == 23
    header, by_ranks = (run.path / "logs/version_0/metrics.csv").read_text().splitlines()[:2]
    by_ranks = dict(zip(header.split(","), by_ranks.split(","), strict=True))
    for key, by_one_process in run.read_metrics().items():
        if key.startswith("val/"):
            assert float(by_ranks[key]) == pytest.approx(by_one_process, abs=1e-6)


def test_rsd_refuses_several_devices(surgeries, tmp_path):
    message = Command(surgeries, tmp_path).refusal("experiment=rsd", "machine.devices=2")
    assert "launcher=gpus" in message


@pytest.mark.slurm
@pytest.mark.skipif(not shutil.which("sbatch"), reason="needs scripts/local_slurm.sh")
def test_slurm_requeues_a_pre_empted_job_which_resumes(fresh, smoke, monkeypatch):
    settings = "experiment=det_init", "stage1.epochs=40"
    cluster = (
        "launcher=slurm",
        "hydra.launcher.gpus_per_node=null",
        "hydra.launcher.cpus_per_task=2",
    )
    command = [
        sys.executable,
        "-m",
        "surgsafe",
        "train",
        "-m",
        *fresh.overrides(*settings, *cluster),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sweep:
        while sweep.poll() is None and not list(fresh.runs.glob(".unfinished/*/last.ckpt")):
            time.sleep(0.05)
        waiting = subprocess.check_output(["squeue", "--noheader"], text=True).splitlines()
        urgent = ["sbatch", "--partition=urgent", "-c2", f"--output={os.devnull}", "--wrap=true"]
        subprocess.check_call(urgent)
        run = sweep.stdout.read().splitlines()[-1]
    assert sweep.returncode == 0
    assert len(waiting) == 1  # the job that needs the detector holds no place meanwhile
    assert list(fresh.runs.glob("detector*/logs/version_1"))
    assert_same_weights(fresh.runs / run, smoke.train(*settings))


def test_a_dry_run_of_one_job_lists_its_needs(fresh):
    lines = surgsafe("train", *fresh.overrides("experiment=lg_cvs", "dry_run=true")).splitlines()
    assert [line.split("/")[-1].split("-")[0] for line in lines[:2]] == ["detector", "lg_cvs"]
    assert not fresh.runs.exists()
