"""How well three raters agree with one another, which gives a model's scores a scale."""

import torch
from torch import Tensor

from surgsafe.structures import CRITERIA

ROUNDING = 0.01  # a sheet may hold 0.33 and 0.67


def rater_agreement(votes: Tensor) -> dict[str, float]:
    """From the shares of three votes, [frames, 3]. Other labels give nothing.

    `raters_kappa` is Fleiss'. The others score each rater in turn against the other two:
    `raters_brier` against their mean vote, and `raters_bacc` where they agree, since two who
    differ give no verdict. A score that is undefined for these frames is left out.
    """
    ayes = (3 * votes.double()).round()
    are_thirds = (votes - ayes / 3).abs().le(ROUNDING).all()
    if not are_thirds or not (ayes % 3).any():  # zeros and ones may well be one rater's
        return {}
    none, one, two, three = ((ayes == count).double().mean(dim=0) for count in range(4))
    share, divided = ayes.mean(dim=0) / 3, one + two
    # Where raters are divided, the other two agree in one turn of three, and the third is wrong.
    sensitivity, specificity = three / (three + two / 3), none / (none + one / 3)
    scores = {
        "raters_kappa": 1 - divided / (3 * share * (1 - share)),
        "raters_brier": divided * (1 + 0.25 + 0.25) / 3,
        "raters_bacc": (sensitivity + specificity) / 2,
    }
    flat: dict[str, Tensor] = {name: each.mean() for name, each in scores.items()}
    for name, each in scores.items():
        flat |= {f"{name}_{code}": score for code, score in zip(CRITERIA, each, strict=True)}
    return {name: score.item() for name, score in flat.items() if torch.isfinite(score)}
