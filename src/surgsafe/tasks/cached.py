"""Training the head of a CVS method on features that are computed once."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import resize

from surgsafe.cvs.base import TwoPartMethod
from surgsafe.data.frames.windows import Windows
from surgsafe.data.images import read_image
from surgsafe.structures import Size
from surgsafe.tasks.cvs import CVSTask, Outcome
from surgsafe.tasks.schedule import Schedule

BLOCK = 16  # frames that go through the frozen part at once


class CachedCVSTask(CVSTask):
    """Holds a vector for each frame in memory: 240 MB for all of Endoscapes and a large ViT."""

    model: TwoPartMethod

    def __init__(
        self,
        model: TwoPartMethod,
        schedule: Schedule,
        soft_labels: bool = False,
        balanced: bool = True,
    ) -> None:
        super().__init__(model, schedule, None, soft_labels, balanced)
        self._features: dict[Path, Tensor] = {}

    def losses(self, batch: Windows) -> dict[str, Tensor]:  # type: ignore[override]
        return {"cvs": self.error(self._logits(batch), batch.votes)}

    def predict_step(self, batch: Windows) -> Outcome:  # type: ignore[override]
        return Outcome(batch._replace(images=[]), self._logits(batch).float(), None)

    def _logits(self, batch: Windows) -> Tensor:
        paths = dict.fromkeys(path for window in batch.images for path in window if path)
        self._compute([path for path in paths if path not in self._features], batch.size)
        absent = torch.full_like(self._features[next(iter(paths))], torch.nan)
        rows = [self._features[path] if path else absent for own in batch.images for path in own]
        return self.model.judge(
            torch.stack(rows).unflatten(0, (len(batch.images), -1)).to(self.device)
        )

    @torch.no_grad()
    def _compute(self, paths: list[Path], size: Size) -> None:
        was_training = self.model.training
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(paths), BLOCK):
                block = paths[start : start + BLOCK]
                images = pool.map(lambda path: resize(read_image(path), list(size)), block)
                features = self.model.eval().embed(torch.stack(list(images)).to(self.device))
                self._features.update(zip(block, features.float().cpu(), strict=True))
        self.model.train(was_training)
