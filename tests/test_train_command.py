"""Shipped configs run, and bad settings are refused before any training."""

import subprocess
import sys

import pytest
import timm
import torch
from helpers import Command, options, refusal, surgsafe
from torchvision.models import WeightsEnum

SHORT = ["stage1.epochs=1", "stage2.epochs=1", "stage1.max_batches=1", "stage2.max_batches=1"]


@pytest.mark.parametrize("recipe", options("recipe"))
def test_each_recipe_runs(smoke, recipe):
    offline = ["detector.weights=random", "reconstructor.perceptual=null"]
    small = [
        "data.size=[64,64]",
        "detector.proposals=16",
        "detector.samples=16",
        "batch_size.stage1=2",
        "batch_size.stage2=2",
    ]
    run = smoke.train("experiment=lg_cvs", f"recipe={recipe}", *offline, *small, *SHORT)
    assert run.name.startswith(f"lg_cvs-faster_rcnn-{recipe}-seed0-")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stage2.epoch=3", "stage2.epoch"),
        ("+stage2.epoch=3", "Try epochs"),
        ("+sede=3", "sede"),
        ("stage2.epochs=many", "'stage2.epochs' cannot be 'many'"),
        ("stage1.lr=-1", "'stage1.lr' cannot be -1"),
        ("stage2.lr=nan", "lr' cannot be nan"),
        ("+stage2.lr_factors.bakbone=0.1", "bakbone"),
        ("seed=one", "seed' cannot be 'one'"),
        ("reconstruction=maybe", "true or false"),
        ("detector=yolo", "faster_rcnn"),
        ("detector.backbone=resnet5", "no backbone 'resnet5'"),
        ("detector.backbone=resnet18.a1_in1kk", "no backbone"),
        ("detector.strides=[32,8]", "twice the one before"),
        ("detector.weights=absent.pth", "absent.pth"),
        ("detector_run=absent", "not a finished run"),
        ("seed=0,1", "multirun"),
        ("seed", "seed"),
    ],
)
def test_a_bad_override_is_named(phantom, tmp_path, override, message):
    assert message in Command(phantom, tmp_path).refusal("experiment=lg_cvs", override)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_an_override_without_effect_is_reported(smoke, caplog):
    smoke.train("experiment=detector", "stage2.epochs=5", "stage1.epochs=2")
    assert [m for m in caplog.messages if "effect" in m] == [
        "stage2.epochs=5 has no effect on experiment=detector."
    ]


def test_paths_need_no_quoting(download, tmp_path):
    root = download.rename(tmp_path / "Données (1) d'Anna")
    paths = f"data.root={root}", f"runs={root}/runs"
    output = surgsafe("train", "experiment=detector", "recipe=smoke", *paths)
    assert output.splitlines()[-1].startswith(f"{root}/runs/detector-")


def test_a_folder_may_be_named_by_a_number(download, tmp_path, monkeypatch):
    monkeypatch.chdir(download.rename(tmp_path / "2024").parent)
    paths = "data.root=2024", "runs=01"
    output = surgsafe("train", "experiment=detector", "recipe=smoke", "dry_run=true", *paths)
    assert output.startswith("left 01/detector-")


def test_experiment_and_data_are_required(phantom):
    assert "lg_cvs" in refusal("train", f"data.root={phantom}")
    assert "group's options" in refusal("train", "experiment=lg_cvs", "data=null")
    assert "data.root=PATH" in refusal("train", "experiment=lg_cvs")


def test_data_problems_of_either_stage_show_before_training(download, tmp_path):
    (download / "test/annotation_coco.json").write_text("")
    message = Command(download, tmp_path / "runs").refusal("experiment=lg_cvs")
    assert "test/annotation_coco.json is not valid JSON" in message
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "override",
    ["detector.weights=coco", "detector.weights=imagenet", "reconstructor.perceptual=imagenet"],
)
def test_weights_that_cannot_be_fetched_stop_training(phantom, tmp_path, monkeypatch, override):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm.models._builder, "load_pretrained", unreachable)
    monkeypatch.setattr("surgsafe.cvs.perceptual.load_state_dict_from_hf", unreachable)
    monkeypatch.setattr(WeightsEnum, "get_state_dict", unreachable)
    message = Command(phantom, tmp_path).refusal("experiment=lg_cvs", override)
    assert "Could not fetch" in message
    assert "no route" in message
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_loss_that_is_not_finite_stops_training(phantom, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.nn.functional, "cross_entropy", lambda x, *_, **__: x.sum() / 0)
    assert "no longer finite" in Command(phantom, tmp_path).refusal("experiment=detector")
    assert not list(tmp_path.glob("detector*"))


def test_a_refusal_exits_with_a_short_message_and_no_traceback(tmp_path):
    command = [sys.executable, "-m", "surgsafe", "train", "experiment=lg_cvs", "data.root=absent"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: There is no folder absent.")
    assert len(result.stderr.splitlines()) <= 2
    assert not list(tmp_path.iterdir())
