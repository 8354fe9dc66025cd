"""A predictor for each kind of run."""

from typing import Any

import torch
from torch import Tensor

from surgsafe.errors import UserError
from surgsafe.inference.frames import Picture, each_frame, is_blank
from surgsafe.inference.predictor import Member, Predictor
from surgsafe.inference.results import CVSResult, RSDResult, Scene


class CVSPredictor(Predictor[CVSResult]):
    """An ensemble averages probabilities and thresholds, and shows its first detector's scene."""

    can_be_ensemble = True

    @property
    def thresholds(self) -> Tensor:
        return _mean([member.task.calibration.thresholds for member in self.members])

    def advance(self, frames: list[Tensor], second: int, memories: list[Any]) -> CVSResult:
        each, scenes = [], []
        for index, member in enumerate(self.members):
            seen, memories[index] = member.task.model.follow(member.inputs(frames), memories[index])
            each.append(member.task.calibration(seen.logits))
            if seen.detections:
                scenes.append(Scene.of(frames, member.size, seen.detections, seen.graph))
        blank = torch.tensor([is_blank(frame) for frame in frames])
        probabilities = _mean(each).masked_fill(blank[:, None], torch.nan)
        scene = max(scenes, key=lambda one: one.graph is not None, default=None)
        return CVSResult(probabilities, probabilities >= self.thresholds, blank, scene)

    def skip(self, seconds: int, memories: list[Any]) -> None:
        for index, member in enumerate(self.members):
            memories[index] = member.task.model.skip(seconds, memories[index])

    @torch.no_grad()
    def explain(self, frame: Picture) -> Tensor | None:
        """How each probability changes when each class is taken out of the graph.

        [classes - 1, 3], for one frame judged alone; None if no member reads a graph.
        """
        frames, changes = list(each_frame(frame)), []
        if len(frames) != 1:
            raise UserError("`explain` takes one frame. Call it for each.")
        for member in self.members:
            if (logits := member.task.model.without_structures(member.inputs(frames))) is not None:
                [probabilities] = member.task.calibration(logits)
                changes.append(probabilities[1:] - probabilities[0])
        return _mean(changes) * len(changes) / len(self.members) if changes else None


class RSDPredictor(Predictor[RSDResult]):
    """An ensemble averages estimates and the ends of their intervals."""

    can_be_ensemble = True

    def advance(self, frames: list[Tensor], second: int, memories: list[Any]) -> RSDResult:
        each = []
        for index, member in enumerate(self.members):
            outputs, memories[index] = _read(member, frames, second, memories[index])
            minutes = member.task.model.minutes(outputs)
            each.append(torch.stack([minutes, *member.task.interval(minutes)]))
        return RSDResult(*_mean(each))


class ScenePredictor(Predictor[Scene]):
    """A detector run."""

    def advance(self, frames: list[Tensor], second: int, memories: list[Any]) -> Scene:
        [member] = self.members
        found, graph = member.task.model(member.inputs(frames))
        return Scene.of(frames, member.size, found.detections, graph)


class LabelPredictor(Predictor[Tensor]):
    """A segmentation or auxiliary run: the logits of each second, [T, labels]."""

    def advance(self, frames: list[Tensor], second: int, memories: list[Any]) -> Tensor:
        [member] = self.members
        outputs, memories[0] = _read(member, frames, second, memories[0])
        return member.task.model.network.fc3(outputs)


class FeaturePredictor(Predictor[Tensor]):
    """A temporal coherence run: the features of each frame, [T, width]."""

    def advance(self, frames: list[Tensor], second: int, memories: list[Any]) -> Tensor:
        [member] = self.members
        return member.task.model(member.inputs(frames))


def _read(member: Member, frames: list[Tensor], second: int, memory: Any) -> tuple[Tensor, Any]:
    inputs = member.inputs(frames)
    seconds = second + torch.arange(len(frames), device=inputs.device)
    return member.task.model.network(inputs, seconds, memory)


def _mean(each: list[Tensor]) -> Tensor:
    return torch.stack(each).mean(dim=0).cpu()
