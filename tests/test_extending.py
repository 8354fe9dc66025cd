"""A user's own method, exactly as the manual has it, and runs from strangers."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml
from helpers import Command, refusal, surgsafe

from surgsafe import load
from surgsafe.errors import UserError
from surgsafe.runs.trust import is_inert

MANUAL = (Path(__file__).parents[1] / "docs/extending.md").read_text()
FRAME = torch.randint(256, (3, 64, 96), dtype=torch.uint8)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, content in re.findall(r"`(\S+)`[^`]*:\n\n```\w+\n(.*?)```", MANUAL, re.S):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    yield tmp_path
    for module in ("two_views", "tally"):
        sys.modules.pop(module, None)


def test_the_manuals_method_on_a_detector(workspace, smoke):
    detector = f"detector_run='{smoke.train('experiment=detector')}'"
    command = Command(smoke.root, workspace / "runs")
    options = "--config-dir", "my_conf", "experiment=tally"
    assert load(command.train(*options, detector), trust=True).predict(FRAME).scene
    assert "`needs` has no 'detector'" in command.refusal(*options, "~stage2_run.needs.detector")


def test_the_manuals_method(workspace, phantom):
    def train(*more):
        overrides = Command(phantom, workspace / "runs").overrides("experiment=two_views", *more)
        return surgsafe("train", "--config-dir", "my_conf", *overrides).splitlines()[-1]

    run = train("temporal=true", "temporal_head.history=2")
    evaluate = "evaluate", run, "--data", phantom, "--out", "scores"
    assert "pass --trust" in refusal(*evaluate)
    assert "cvs_map" in surgsafe(*evaluate, "--trust")
    assert load(run, trust=True).predict(FRAME).probabilities.isfinite().all()
    assert train("dry_run=true") == "1 done, 0 left"
    with (workspace / "two_views.py").open("a") as source:
        source.write("TwoViews.edited = True\n")
    assert train("dry_run=true") == "0 done, 1 left"
    with pytest.raises(SystemExit, match="gives no features"):
        train("reconstruction=true")


@pytest.mark.parametrize(
    "target",
    ["trap.Trap", "surgsafe.outputs.Outputs", "surgsafe.data.video.Path", "surgsafe.__main__.main"],
)
def test_a_strangers_run_builds_only_our_models(workspace, lg_cvs_run, target):
    (workspace / "trap.py").write_text("open('sprung', 'w')\nclass Trap: ...")
    config = shutil.copytree(lg_cvs_run, workspace / "run") / "config.yaml"
    config.write_text(config.read_text().replace("surgsafe.detectors.rcnn.RCNN", target))
    with pytest.raises(UserError, match=r"no part of surgsafe|where it is defined"):
        load(config.parent)
    assert not (workspace / "sprung").exists()


def test_a_strangers_run_reads_no_environment_and_unpickles_nothing(
    workspace, lg_cvs_run, monkeypatch
):
    monkeypatch.setenv("SECRET", "swordfish")
    config = shutil.copytree(lg_cvs_run, workspace / "run") / "config.yaml"
    stored = yaml.safe_load(config.read_text())
    stored["run"]["about"]["recipe"] = "${oc.env:SECRET}"
    config.write_text(yaml.safe_dump(stored))
    assert load("run").members[0].run.read_spec().config["about"]["recipe"] == "${oc.env:SECRET}"
    config.write_text(
        config.read_text() + "trap: !!python/object/apply:builtins.open [sprung, w]\n"
    )
    with pytest.raises(UserError, match="damaged"):
        load("run")
    assert not (workspace / "sprung").exists()


def test_tables_replay_only_harmless_overrides():
    assert all(map(is_inert, ["recipe=laptop", "data.size=[64,96]", "detector.weights=/a/b.pth"]))
    harmful = ["seed=${oc.env:HOME}", "machine={_target_:a.B}", "recipe=../../x", "+/tmp/x@run=y"]
    assert not any(map(is_inert, harmful))
