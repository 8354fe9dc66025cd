"""A run is named by what determines its result, and by nothing else."""

import pytest
from helpers import Command, editing
from PIL import Image

from surgsafe.tasks.detection import DetectionTask

LG_CVS = "experiment=lg_cvs"


@pytest.mark.parametrize(
    "override",
    ["data.workers=3", "force=true", "stage2.lr=0.00001", "stage2.clip=10.0", "~model.jitter"],
)
def test_what_cannot_change_a_result_keeps_the_name(smoke, override):
    assert smoke.name(LG_CVS, override) == smoke.name(LG_CVS)


@pytest.mark.parametrize(
    "override",
    ["seed=1", "model.jitter=0", "reconstruction=false", "stage1.lr=0.02", "batch_size.stage2=3"],
)
def test_a_setting_changes_the_hash(smoke, override):
    assert smoke.name(LG_CVS, override)[-12:] != smoke.name(LG_CVS)[-12:]


def test_stage_2_settings_share_one_detector(smoke):
    needed = smoke.plan(LG_CVS, "model.layers=3", "stage2.epochs=5").needs["detector"]
    assert needed.folder.path.name == smoke.name("experiment=detector")


def test_data_counts_by_content(smoke, download, tmp_path):
    copy = Command(download, tmp_path)
    names = [copy.name(LG_CVS)]
    assert names == [smoke.name(LG_CVS)]
    Image.new("RGB", (171, 96), "red").save(download / "test/8_15125.jpg")
    names.append(copy.name(LG_CVS))
    with editing(download / "train/annotation_coco.json") as content:
        content["annotations"][0]["bbox"][0] += 1
    assert len({*names, copy.name(LG_CVS)}) == 3


def test_weights_count_by_content(smoke, tmp_path):
    def name(file, content):
        (tmp_path / file).write_text(content)
        return smoke.name(LG_CVS, f"detector.weights='{tmp_path / file}'")

    assert name("a.pth", "one") == name("b.pth", "one") != name("a.pth", "two")


def test_a_new_revision_of_a_needed_task_changes_the_name(smoke, monkeypatch):
    before = smoke.name(LG_CVS)
    monkeypatch.setattr(DetectionTask, "revision", DetectionTask.revision + 1)
    assert smoke.name(LG_CVS) != before
