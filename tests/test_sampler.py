"""The generative temporal model against exact enumeration, and the TC measure by brute force."""

import math
from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from scipy.integrate import quad

from surgsafe.metrics.segmentation import commonest_phases, tc_measure
from surgsafe.rsd.appearance import log_likelihoods
from surgsafe.rsd.mallows import order_of
from surgsafe.rsd.sampler import TemporalModel


def inversions_of(order):
    return tuple(
        sum(other > label for other in order[: order.index(label)])
        for label in range(len(order) - 1)
    )


def test_inversion_counts_encode_every_order():
    assert order_of([2, 0]) == [1, 2, 0]
    for order in permutations(range(5)):
        assert order_of(inversions_of(order)) == list(order)


def order_weight(model, inversions, videos, choices, moment=0):
    """The integral over rho of its prior times P(v) for each video, from the plain sums."""
    counts = np.arange(choices)
    expected = np.average(counts, weights=np.exp(-model.rho_0 * counts))

    def density(rho):
        psi = np.exp(-rho * counts).sum()
        return np.exp(-rho * (inversions + model.nu_0 * expected)) / psi ** (videos + model.nu_0)

    return quad(lambda rho: rho**moment * density(rho), 0, np.inf)[0]


def exact_posterior(model, likelihoods):
    """The probability of each joint choice of lengths and order, and the mean of the first rho."""
    labels, videos = likelihoods[0].shape[1], len(likelihoods)
    choices = [
        [
            (lengths, order)
            for lengths in product(range(len(table) + 1), repeat=labels)
            if sum(lengths) == len(table)
            for order in permutations(range(labels))
        ]
        for table in likelihoods
    ]
    weights, rho = {}, 0
    for joint in product(*choices):
        weight = math.prod(
            math.gamma(total + model.theta_0) for total in np.sum([a for a, _ in joint], axis=0)
        )
        for (lengths, order), table in zip(joint, likelihoods, strict=True):
            frames = [label for label in order for _ in range(lengths[label])]
            weight *= math.exp(table[range(len(table)), frames].sum())
            weight /= math.prod(map(math.factorial, lengths))
        totals = np.sum([inversions_of(order) for _, order in joint], axis=0)
        integrals = [order_weight(model, v, videos, labels - k) for k, v in enumerate(totals)]
        weight *= math.prod(integrals)
        rho += weight * order_weight(model, totals[0], videos, labels, moment=1) / integrals[0]
        weights[tuple((a, inversions_of(order)) for a, order in joint)] = weight
    total = sum(weights.values())
    return {state: weight / total for state, weight in weights.items()}, rho / total


@pytest.mark.parametrize(("frames", "labels"), [([4], 3), ([3, 2], 2)])
def test_frequencies_match_exact_enumeration(frames, labels):
    rng, model = np.random.default_rng(0), TemporalModel(theta_0=0.7, rho_0=0.8, nu_0=2)
    likelihoods = [rng.normal(size=(count, labels)) for count in frames]
    exact, mean_rho = exact_posterior(model, likelihoods)
    state, seen, rhos, sweeps = model.uniform(frames, labels), Counter(), [], 12_000
    for _ in range(sweeps):
        state = model.sweep(state, likelihoods, rng)
        videos = zip(state.lengths.tolist(), state.inversions.tolist(), strict=True)
        seen[tuple((tuple(a), tuple(v)) for a, v in videos)] += 1 / sweeps
        rhos.append(state.dispersions[0])
    assert set(seen) <= set(exact)
    assert sum(abs(seen[state] - p) for state, p in exact.items()) / 2 < 0.04
    assert np.mean(rhos) == pytest.approx(mean_rho, rel=0.07)


def test_it_recovers_planted_segmentations():
    rng, model = np.random.default_rng(0), TemporalModel()
    orders = [[0, 1, 2, 3, 4]] * 4 + [[0, 2, 1, 3, 4], [1, 0, 2, 4, 3], [0, 1, 3, 4]]
    planted = [np.repeat(order, rng.integers(30, 90, len(order))) for order in orders]
    embeddings = [3 * np.eye(5)[labels] + rng.normal(size=(len(labels), 5)) for labels in planted]
    state = model.uniform([len(labels) for labels in planted], 5)
    for _ in range(8):
        current = [state.labels(video) for video in range(len(planted))]
        state = model.sweep(state, log_likelihoods(embeddings, current, 5, 1, rng), rng)
    for video, labels in enumerate(planted):
        assert np.mean(state.labels(video) == labels) > 0.97


def test_a_label_without_frames_still_has_a_likelihood():
    rng = np.random.default_rng(0)
    (table,) = log_likelihoods([rng.normal(size=(50, 3))], [np.zeros(50, int)], 3, 3, rng)
    assert table.shape == (50, 3)
    assert np.isfinite(table).all()


@pytest.mark.parametrize("seed", range(10))
def test_tc_matches_brute_force(seed):
    labels = np.random.default_rng(seed).choice(5, 25, p=[0.4, 0.3, 0.2, 0.1, 0])
    counts = np.bincount(labels, minlength=5)
    arrangements = (np.repeat(order, counts[list(order)]) for order in permutations(range(5)))
    assert tc_measure(labels, 5) == max(np.mean(labels == whole) for whole in arrangements)


def test_labels_map_to_the_phase_that_they_overlap_most():
    labels, phases = np.array([0, 0, 0, 2, 2]), np.array([4, 4, 1, 6, 6])
    assert commonest_phases(labels, phases, 3).tolist() == [4, 0, 6]
