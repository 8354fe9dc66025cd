"""The raters' agreement, from shares of votes, against brute force on the votes themselves."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from surgsafe.metrics.raters import rater_agreement


def brute_force(votes):
    """Of one criterion's votes, [frames, raters]."""
    observed = np.mean([votes[:, a] == votes[:, b] for a, b in combinations(range(3), 2)])
    chance = votes.mean() ** 2 + (1 - votes.mean()) ** 2
    one = np.concatenate([votes[:, rater] for rater in range(3)])
    others = np.concatenate([np.delete(votes, rater, axis=1).mean(axis=1) for rater in range(3)])
    return {
        "kappa": (observed - chance) / (1 - chance),
        "brier": np.mean((one - others) ** 2),
        "bacc": balanced_accuracy_score(others[others != 0.5], one[others != 0.5]),
    }


def assert_agrees_with_brute_force(votes):
    each = [brute_force(votes[:, criterion]) for criterion in range(3)]
    expected = {f"raters_{name}": np.mean([one[name] for one in each]) for name in each[0]}
    for number, scores in enumerate(each, start=1):
        expected |= {f"raters_{name}_c{number}": score for name, score in scores.items()}
    shares = torch.tensor(votes.mean(axis=2)).float()
    assert rater_agreement(shares) == pytest.approx(expected)
    assert rater_agreement(shares.round(decimals=2)) == pytest.approx(expected)


def test_random_votes():
    rng = np.random.default_rng(0)
    assert_agrees_with_brute_force(1 * (rng.random((200, 3, 3)) < rng.random((200, 3, 1)) ** 2))


def test_all_of_endoscapes_votes(samples):
    table = pd.read_csv(samples / "endoscapes-cvs-votes.csv")
    assert_agrees_with_brute_force(table.filter(like="rater").to_numpy().reshape(-1, 3, 3))


@pytest.mark.parametrize("shares", [[0, 1, 1], [0, 0.5, 1], [1 / 3, 0.4, 1], [1 / 3, 1, np.nan]])
def test_other_labels_give_nothing(shares):
    assert rater_agreement(torch.tensor([shares, [0.0, 0, 0]])) == {}


def test_an_undefined_score_is_left_out():
    scores = rater_agreement(torch.tensor([[1 / 3, 1, 0], [1, 0, 0]]))
    assert scores["raters_kappa_c2"] == 1
    assert scores.keys().isdisjoint(["raters_kappa_c3", "raters_kappa"])
