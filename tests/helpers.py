"""Ways to call the real command, and to make small inputs by hand."""

import io
import json
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from surgsafe.commands import main
from surgsafe.data.records import SPLITS
from surgsafe.runs.config import composer, job_of
from surgsafe.runs.overrides import CONFIG_DIR
from surgsafe.structures import CLASSES, Detections, Objects
from surgsafe.weights import under


def surgsafe(*arguments):
    """Run the command in this process, and return its standard output."""
    with redirect_stdout(io.StringIO()) as output:
        main([str(argument) for argument in arguments])
    return output.getvalue()


def weights_of(run):
    return under("model", load_file(run / "model.safetensors"))


def fingerprints_of(source):
    """Of every split and kind of label, none of which may have a problem."""
    for split in SPLITS:
        for labels in ("cvs", "boxes", "masks"):
            source.frames(split, labels)
    assert source.problems == []
    return source.fingerprints


def refusal(*arguments):
    """The message with which the command exits."""
    with pytest.raises(SystemExit) as stop:
        surgsafe(*arguments)
    assert str(stop.value.code).startswith("error: ")
    return stop.value.code


@dataclass
class Command:
    """`surgsafe train` with the smoke recipe, unless the overrides name another."""

    root: Path
    runs: Path

    def overrides(self, *overrides):
        recipe = [] if any(one.startswith("recipe=") for one in overrides) else ["recipe=smoke"]
        paths = [f"data.root='{self.root}'", f"runs='{self.runs}'"]
        return [*recipe, *paths, "machine.accelerator=cpu", *overrides]

    def train(self, *overrides):
        return Path(surgsafe("train", *self.overrides(*overrides)).splitlines()[-1])

    def sweep(self, *overrides):
        return surgsafe("train", "-m", *self.overrides(*overrides))

    def refusal(self, *overrides):
        return refusal("train", *self.overrides(*overrides))

    def plan(self, *overrides):
        with composer() as compose:
            return job_of(compose(self.overrides(*overrides))).plan()

    def name(self, *overrides):
        return self.plan(*overrides).folder.path.name


@contextmanager
def editing(path):
    content = json.loads(path.read_text())
    yield content
    path.write_text(json.dumps(content))


def objects_of(boxes, labels=None):
    """One frame's objects, as a batch."""
    labels = labels or [1] * len(boxes)
    return Objects(torch.tensor(boxes).float().view(1, -1, 4), torch.tensor([labels]).long())


def detections_of(boxes, labels=None, scores=None):
    boxes, labels, *_ = objects_of(boxes, labels)
    scores = torch.tensor([scores]) if scores else (labels > 0).float()
    return Detections(boxes, labels, scores, F.one_hot(labels, len(CLASSES)) * scores[..., None])


def random_detections(counts, size=(64, 112), slots=16):
    """A batch in which frame i has counts[i] detections."""
    valid = torch.arange(slots) < torch.tensor(counts)[:, None]
    half = torch.tensor(size[::-1]) / 2
    corners = torch.rand(len(counts), slots, 2) * half
    boxes = torch.cat([corners, corners + 2 + torch.rand_like(corners) * (half - 2)], dim=-1)
    probabilities = torch.randn(len(counts), slots, len(CLASSES)).softmax(dim=-1)
    scores, labels = probabilities[..., 1:].max(dim=-1)
    return Detections(
        boxes * valid[..., None],
        (labels + 1) * valid,
        scores * valid,
        probabilities * valid[..., None],
    )


def edge_set(edges, frame=0):
    return {tuple(pair) for pair in edges.pairs[frame][edges.valid[frame]].tolist()}


def options(group):
    return sorted(path.stem for path in (CONFIG_DIR / group).glob("*.yaml"))


def assert_same_weights(first, second):
    states = [load_file(run / "model.safetensors") for run in (first, second)]
    torch.testing.assert_close(*states, atol=0, rtol=0)
