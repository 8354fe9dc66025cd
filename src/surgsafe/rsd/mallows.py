"""The generalised Mallows model over the order of K labels, which are numbered from 0."""

from collections.abc import Callable, Sequence

import numpy as np


def order_of(inversions: Sequence[int]) -> list[int]:
    """The order in which `inversions[k]` greater labels come before each label k."""
    order = [len(inversions)]
    for label in reversed(range(len(inversions))):
        order.insert(inversions[label], label)
    return order


def log_normaliser(dispersion: float, choices: int) -> float:
    """log psi: the sum of exp(-rho v) over v = 0 ... choices - 1."""
    return np.log(np.expm1(-choices * dispersion) / np.expm1(-dispersion))


def expected_inversions(dispersion: float, choices: int) -> float:
    return 1 / np.expm1(dispersion) - choices / np.expm1(choices * dispersion)


def slice_sample(
    log_density: Callable[[float], float], start: float, rng: np.random.Generator
) -> float:
    """One step on the positive numbers, by stepping out and shrinking (Neal 2003)."""
    level = log_density(start) - rng.exponential()
    low = start - rng.random()
    high = low + 1
    while low > 0 and log_density(low) > level:
        low -= 1
    while log_density(high) > level:
        high += 1
    low = max(low, 0)
    while log_density(proposal := rng.uniform(low, high)) <= level:
        low, high = (proposal, high) if proposal < start else (low, proposal)
    return proposal
