"""A run as one module of plain tensors, from a raw frame to the answer: what an export holds."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from surgsafe.cvs.base import CVSMethod
from surgsafe.detectors.base import Detector
from surgsafe.detectors.rcnn import RCNN
from surgsafe.errors import UserError
from surgsafe.inference.frames import blank_flag
from surgsafe.inference.predictor import Member
from surgsafe.rsd.network import Memory
from surgsafe.structures import Size
from surgsafe.tasks.cvs import CVSTask
from surgsafe.tasks.rsd import RSDTask

Named = dict[str, Tensor]

EXPORTABLE = (
    "Export takes RSD runs, image classifiers such as resnet50, det_init and encoder, and lg_cvs, "
    "deep_cvs or layout_cvs on an R-CNN detector, all without a temporal head. Use other runs "
    "through `surgsafe.load`."
)


class Portable(nn.Module, ABC):
    """Takes a `frame`, uint8 RGB of [H, W, 3], and whatever `other_inputs` names."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size

    @abstractmethod
    def forward(self, *inputs: Any, **named: Any) -> Named: ...

    def other_inputs(self) -> Named:
        """Examples of the inputs that follow the frame."""
        return {}

    def images(self, frame: Tensor) -> Tensor:
        """The network's input, [1, 3, h, w]."""
        narrowed = _resize_rows(frame.transpose(0, 1), self.size[1]).transpose(0, 1)
        return _resize_rows(narrowed, self.size[0]).permute(2, 0, 1)[None]


class PortableCVS(Portable):
    def __init__(self, task: CVSTask, size: Size) -> None:
        super().__init__(size)
        self.model, self.calibration = task.model, task.calibration

    def forward(self, frame: Tensor) -> Named:
        seen = self.model(self.images(frame))
        blank = blank_flag(frame.permute(2, 0, 1))[None]
        probabilities = self.calibration(seen.logits).masked_fill(blank, torch.nan)
        outputs = {
            "probabilities": probabilities,
            "achieved": probabilities >= self.calibration.thresholds,
            "blank": blank,
        }
        if found := seen.detections:
            y, x = (torch.full([1], frame.shape[axis]) / self.size[axis] for axis in (0, 1))
            boxes = found.boxes * torch.cat([x, y, x, y])
            outputs |= {"boxes": boxes, "labels": found.labels, "scores": found.scores}
            if found.masks is not None:
                outputs["masks"] = found.masks
        if graph := seen.graph:
            valid = graph.edges.valid[..., None]
            outputs["edges"] = graph.edges.pairs.masked_fill(~valid, -1)
            outputs["relations"] = graph.edge_logits.softmax(dim=-1) * valid
        return {name: batch[0] for name, batch in outputs.items()}


class PortableRSD(Portable):
    def __init__(self, task: RSDTask, size: Size) -> None:
        super().__init__(size)
        self.model, self.interval = task.model, task.interval

    def other_inputs(self) -> Named:
        network = self.model.network
        state = torch.randn(2, network.stride, network.lstm.hidden_size).tanh()
        return {"second": torch.tensor(90), "state": state}

    def forward(self, frame: Tensor, second: Tensor, state: Tensor) -> Named:
        memory = Memory(*state.split(1))
        outputs, memory = self.model.network(self.images(frame), second[None], memory)
        minutes = self.model.minutes(outputs)[0]
        low, high = self.interval(minutes)
        return {"minutes": minutes, "low": low, "high": high, "next_state": torch.cat(memory)}


def portable(member: Member) -> Portable:
    task = member.task
    if isinstance(task, RSDTask):
        return PortableRSD(task, member.size).eval()
    if isinstance(task, CVSTask):
        detectors = [module for module in task.model.modules() if isinstance(module, Detector)]
        has_memory = type(task.model).follow is not CVSMethod.follow
        if not has_memory and all(isinstance(detector, RCNN) for detector in detectors):
            return PortableCVS(task, member.size).eval()
    raise UserError(f"{member.run.path} cannot be exported. {EXPORTABLE}")


def _resize_rows(picture: Tensor, rows: int) -> Tensor:
    """One pass of PyTorch's antialiased uint8 resize, in the same fixed-point arithmetic.

    ONNX's own Resize differs by a grey level here and there, which can change a detection.
    """
    length = picture.shape[0]
    before = torch.full([], length, dtype=torch.int64)
    # Distances count in units of 1 / (2 x rows) of an old row, so that they are whole.
    centres = (2 * torch.arange(rows)[:, None] + 1) * before
    reach = 2 * before.clamp(min=rows)
    first = (centres - reach + rows).clamp(min=0) // (2 * rows)
    taps = first + torch.arange(2 * (length // rows) + 3)
    tent = (reach - ((2 * taps + 1) * rows - centres).abs()).clamp(min=0) * (taps < before)
    total = tent.sum(dim=1, keepdim=True)

    def weights(one: Tensor) -> Tensor:
        return (2 * tent * one + total) // (2 * total)

    scales = torch.tensor([2**bits for bits in range(23)])
    fits = weights(scales[:, None, None]).amax(dim=(1, 2)) < 2**15  # in PyTorch's int16
    one = (scales * fits).max()
    weighted = picture[taps.minimum(before - 1)].int() * weights(one).int()[..., None, None]
    sums = weighted.sum(dim=1, dtype=torch.int32) + (one // 2).int()
    return (sums // one.int()).clamp(max=255).to(torch.uint8)
