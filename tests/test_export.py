"""ONNX Runtime, on an exported file, gives what `surgsafe.load(run).predict` does."""

import logging
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import refusal, surgsafe
from onnxscript import ir
from safetensors.torch import load_file, save_file
from torchvision.transforms.v2.functional import resize

from surgsafe import load
from surgsafe.data.images import read_image
from surgsafe.data.video import each_second
from surgsafe.inference.frames import is_blank
from surgsafe.inference.portable import portable
from surgsafe.rsd.interval import Interval

# pytest listens to loggers that do not propagate, and PyTorch then traces at half the speed.
logging.getLogger("torch.__trace").propagate = True


class Exported:
    def __init__(self, run, folder):
        self.file, self.model = folder / "model.onnx", load(run, device="cpu")
        assert surgsafe("export", run, "--out", self.file).strip() == str(self.file)
        self.session = onnxruntime.InferenceSession(self.file.read_bytes())  # so it is one file

    def __call__(self, frame, **others):
        answers = self.session.run(None, {"frame": frame.permute(1, 2, 0).numpy(), **others})
        return dict(zip([one.name for one in self.session.get_outputs()], answers, strict=True))

    def assert_agrees(self, frame):
        """Returns the number of detections."""
        ours, theirs = self(frame), self.model.predict(frame)
        expected = {name: getattr(theirs, name) for name in ("probabilities", "achieved", "blank")}
        if theirs.scene:
            found, graph = theirs.scene.detections, theirs.scene.graph
            expected |= {"boxes": found.boxes, "labels": found.labels, "scores": found.scores}
            expected |= {} if found.masks is None else {"masks": found.masks}
            if graph:
                valid = graph.edges.valid[..., None]
                expected["edges"] = torch.where(valid, graph.edges.pairs, -1)
                expected["relations"] = torch.where(valid, graph.edge_logits.softmax(-1), 0)
        assert ours.keys() == expected.keys()
        for name, wanted in expected.items():
            tolerance = 0.01 if name == "boxes" else 1e-4
            np.testing.assert_allclose(ours[name], wanted[0], atol=tolerance, err_msg=name)
        return np.count_nonzero(ours.get("labels", []))


def frames_in(folder, count):
    frames = map(read_image, sorted(folder.glob("*.jpg"))[: 3 * count : 3])
    return [frame for frame in frames if not is_blank(frame)]


def choosy(run, frames, folder):
    """A copy of a run that finds nothing in some frames, one object in some and many in some."""
    run = shutil.copytree(run, folder / "run")
    weights = load_file(run / "model.safetensors")
    for name in weights:  # a few steps of training leave all scores nearly equal
        weights[name] *= 30 if name.endswith("cls_score.weight") else 1
    save_file(weights, run / "model.safetensors")

    scores = load(run).predict(frames).scene.detections.scores
    levels = scores.unique()
    for threshold in ((levels[1:] + levels[:-1]) / 2)[levels.diff() > 1e-5].tolist():
        counts = set((scores >= threshold).sum(dim=1).tolist())
        if {0, 1} <= counts:
            break
    config = run / "config.yaml"
    config.write_text(re.sub(r"min_score: 0\.05", f"min_score: {threshold}", config.read_text()))
    return run


def assert_agrees_on_none_one_and_many(exported, frames):
    counts = {exported.assert_agrees(frame) for frame in frames}
    assert {0, 1} <= counts and max(counts) > 5


@pytest.fixture(scope="module")
def generated(phantom):
    frames = frames_in(phantom / "train", 16)
    dimmed = [frame // 2 for frame in frames[:4]]
    return [*frames, *dimmed, resize(frames[0], [481, 333]), resize(frames[1], [40, 50])]


@pytest.fixture(scope="module")
def lg_cvs(lg_cvs_run, generated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    return Exported(choosy(lg_cvs_run, generated, folder), folder)


def test_lg_cvs_agrees_with_none_one_and_many_detections(lg_cvs, generated):
    assert_agrees_on_none_one_and_many(lg_cvs, generated)


def test_lg_cvs_agrees_on_real_frames(lg_cvs, samples):
    assert sum(map(lg_cvs.assert_agrees, frames_in(samples / "endoscapes-sample/test", 12))) > 0


@pytest.mark.parametrize("size", [(480, 854), (97, 131), (20, 30)])
def test_a_blank_frame_gets_no_claim(lg_cvs, size):
    black, blue = torch.zeros(2, 3, *size, dtype=torch.uint8)
    blue[2], blue[:, :2, :5] = 200, 255  # with a caption
    for frame in (black, blue):
        answer = lg_cvs(frame)
        assert answer["blank"] and np.isnan(answer["probabilities"]).all()
        assert not answer["achieved"].any()


def test_the_file_names_its_classes_and_no_path(lg_cvs):
    assert "cystic_duct" in lg_cvs.session.get_modelmeta().custom_metadata_map["classes"]
    assert b"site-packages" not in lg_cvs.file.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "detector"),
    [
        *(("lg_cvs", f"{name}_rcnn") for name in ("faster", "cascade", "mask", "cascade_mask")),
        ("deep_cvs", "faster_rcnn"),
        ("layout_cvs", "mask_rcnn"),
    ],
)
def test_every_rcnn_agrees_on_real_frames(smoke, samples, tmp_path, experiment, detector):
    run = smoke.train(f"experiment={experiment}", f"detector={detector}", "reconstruction=false")
    frames = frames_in(samples / "endoscapes-sample/train", 30)
    assert_agrees_on_none_one_and_many(Exported(choosy(run, frames, tmp_path), tmp_path), frames)


@pytest.mark.parametrize(
    "overrides",
    [
        "experiment=resnet50",
        pytest.param("experiment=det_init", marks=pytest.mark.slow),
        pytest.param("experiment=encoder backbone=test_vit", marks=pytest.mark.slow),
    ],
)
def test_a_classifier_agrees(smoke, generated, tmp_path, overrides):
    exported = Exported(smoke.train(*overrides.split()), tmp_path)
    for frame in generated[-4:]:
        exported.assert_agrees(frame)


@pytest.fixture(scope="module")
def rsd(rsd_run, tmp_path_factory):
    return Exported(rsd_run, tmp_path_factory.mktemp("export"))


def test_rsd_agrees_over_a_video(rsd, surgeries):
    answers = []
    frames = list(each_second(min(surgeries.rglob("*.mp4")), 23))
    state = np.zeros(rsd.session.get_inputs()[2].shape, np.float32)
    assert state.shape[1] == 4  # the stride
    for second, frame in enumerate(frames):
        answer = rsd(frame, second=np.array(second), state=state)
        state = answer.pop("next_state")
        answers.append([answer[name] for name in ("minutes", "low", "high")])
    expected = torch.stack(rsd.model.predict(frames), dim=1)
    assert expected[:, 0].std() > 0.01
    np.testing.assert_allclose(answers, expected, atol=1e-4)


@pytest.mark.parametrize("size", [(480, 854), (1080, 1920), (64, 112), (64, 500), (33, 47), (1, 1)])
def test_the_resize_is_torchvisions(lg_cvs_run, size):
    model = portable(load(lg_cvs_run).members[0])
    frame = torch.randint(256, (3, *size), dtype=torch.uint8)
    # Without AVX2, torchvision resizes in floating point.
    levels = 0 if "AVX" in torch.backends.cpu.get_cpu_capability() else 1
    ours = model.images(frame.permute(1, 2, 0))[0]
    torch.testing.assert_close(ours, resize(frame, [64, 112]), atol=levels, rtol=0)


@pytest.mark.parametrize(
    "overrides",
    [
        ["experiment=detector"],
        ["experiment=lg_cvs", "detector=deformable_detr", "reconstruction=false"],
        ["experiment=resnet50", "temporal=true"],
    ],
)
def test_other_runs_are_refused_with_what_can_be_exported(smoke, tmp_path, overrides):
    assert "on an R-CNN" in refusal("export", smoke.train(*overrides), "--out", tmp_path / "a.onnx")
    assert not any(tmp_path.iterdir())


def test_a_users_file_is_kept(rsd_run, tmp_path):
    (tmp_path / "a.onnx").write_text("mine")
    assert "Move it away" in refusal("export", rsd_run, "--out", tmp_path / "a.onnx")
    assert (tmp_path / "a.onnx").read_text() == "mine"
    assert "End it with .onnx" in refusal("export", rsd_run, "--out", tmp_path)


def test_a_file_that_disagrees_is_not_written(rsd_run, rsd, tmp_path, monkeypatch):
    converted = torch.onnx.ONNXProgram(ir.load(rsd.file), None)
    monkeypatch.setattr("surgsafe.inference.export._convert", lambda *_: converted)
    monkeypatch.setattr(Interval, "forward", lambda _, minutes: (minutes + 1, minutes + 2))
    assert "on 0 of 5" in refusal("export", rsd_run, "--out", tmp_path / "a.onnx")
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_code_that_cannot_be_converted_is_refused(rsd_run, tmp_path, monkeypatch):
    def branching(_, minutes):
        return (minutes, minutes) if minutes > 1 else (0 * minutes, minutes)

    monkeypatch.setattr(Interval, "forward", branching)
    assert "PyTorch cannot convert" in refusal("export", rsd_run, "--out", tmp_path / "a.onnx")


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "surgsafe.inference.export")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert 'pip install ".[export]"' in refusal("export", Path("run"), "--out", "a.onnx")
