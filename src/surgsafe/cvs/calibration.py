"""From a method's logits to probabilities that can be taken at their word."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor, nn

from surgsafe.structures import CRITERIA

LEAST_SCALE = 0.05  # above zero, so that calibration never changes the order of frames


class Calibration(nn.Module):
    """Platt scaling of each criterion, which undoes the inflation that class weights bring.

    Its `thresholds` call as many validation frames achieved as the raters did. The threshold
    with the best F1 would, for a weak model, call every frame achieved.
    """

    scale: Tensor
    shift: Tensor
    thresholds: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, start in {"scale": 1.0, "shift": 0.0, "thresholds": 0.5}.items():
            self.register_buffer(name, torch.full([len(CRITERIA)], start))

    def forward(self, logits: Tensor) -> Tensor:
        return (
            logits.float() * self.scale.to(logits.device) + self.shift.to(logits.device)
        ).sigmoid()

    def fit(self, logits: Tensor, achieved: Tensor) -> None:
        """Both are [frames, 3], and each criterion must have both outcomes."""
        for index in range(len(CRITERIA)):
            own, truth = logits[:, index].double().numpy(), achieved[:, index].numpy()
            self.scale[index], self.shift[index] = _platt(own, truth)
        ranked, positives = self(logits).sort(dim=0, descending=True).values, achieved.sum(dim=0)
        self.thresholds.copy_(ranked.gather(0, torch.stack([positives - 1, positives])).mean(dim=0))


def _platt(logits: np.ndarray, truth: np.ndarray) -> list[float]:
    # Platt's softened targets keep the fit finite where the classes are separable.
    targets = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / ((~truth).sum() + 2))
    design = np.stack([logits, np.ones_like(logits)], axis=1)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = design @ parameters
        loss = np.logaddexp(0, fitted) - targets * fitted
        return loss.sum(), (expit(fitted) - targets) @ design

    bounds = [(LEAST_SCALE, None), (None, None)]
    return minimize(loss_and_gradient, [1, 0], jac=True, bounds=bounds).x.tolist()
