"""Detections that the runs of a sweep compute once.

Order and augmentation depend on the seed and the epoch alone, so all methods on one detector show
it the very same batches. Whole batches are stored, since a frame's detections can differ in the
last bit between batches: what is in the cache then changes no bit of a run's result.
"""

import hashlib
import inspect
import json
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

import surgsafe
from surgsafe.cvs.frozen import Detect, FrozenDetector
from surgsafe.data.cache import cache_folder
from surgsafe.data.shelf import Shelf
from surgsafe.files import content_hash
from surgsafe.runs.spec import RunSpec
from surgsafe.structures import Detections

ORIGIN = "origins."


def share_detections(task: nn.Module, spec: RunSpec, gigabytes: float) -> None:
    """Let any frozen detector of a task that is about to train use the cache."""
    for module in task.modules():
        if isinstance(module, FrozenDetector) and gigabytes:
            sources = {Path(inspect.getfile(type(part))) for part in module.modules()}
            # A user's own detector is in no package, and so counts by its files.
            facts = [spec.settings()["needs"], _CODE, sorted(map(content_hash, sources))]
            name = _digest(facts, module.state_dict().values())
            shelf = Shelf(cache_folder() / "detections" / name, int(gigabytes * 1e9))
            module.recall = SharedDetections(shelf)


class SharedDetections:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf

    def __call__(self, images: Tensor, detect: Detect) -> Detections:
        key = _digest(_arithmetic(images.device), [images])
        if (stored := self.shelf.get(key)) is None:
            # Some detectors draw numbers that they do not use, which must not shift later draws.
            with torch.random.fork_rng(devices=[]):
                stored = _pack(detect(images))
            self.shelf.put(key, stored)
        return _unpack(stored, images.device)


def _code() -> list[list[str]]:
    """This library's source and all installed versions: a needless miss costs only time."""
    source = sorted(Path(surgsafe.__file__).parent.rglob("*.py"))
    installed = sorted(f"{package.name} {package.version}" for package in distributions())
    return [list(map(content_hash, source)), installed]


_CODE = _code()  # now, as the files may change while this process still runs the old ones


def _arithmetic(device: torch.device) -> list[object]:
    """What decides how sums are rounded."""
    hardware = (
        torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else [torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()]
    )
    return [hardware, torch.is_autocast_enabled(device.type)]


def _digest(facts: object, tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for tensor in tensors:
        digest.update(f"{tensor.dtype}{tensor.shape}".encode())
        digest.update(tensor.cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


def _pack(found: Detections) -> bytes:
    fields = found._asdict() | {ORIGIN + name: value for name, value in found.origins.items()}
    return safetensors.torch.save(
        {
            name: value.to("cpu", memory_format=torch.contiguous_format, copy=True)
            for name, value in fields.items()
            if isinstance(value, Tensor)
        }
    )


def _unpack(stored: bytes, device: torch.device) -> Detections:
    fields = {name: value.to(device) for name, value in safetensors.torch.load(stored).items()}
    names = [name for name in fields if name.startswith(ORIGIN)]
    origins = {name.removeprefix(ORIGIN): fields.pop(name) for name in names}
    return Detections(**fields, origins=origins)
