"""The generalised Mallows model over the order of K labels, which are numbered from 0."""

from collections.abc import Callable, Sequence

import numpy as np

MOST_STEPS = 200  # by which a slice widens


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
    steps_down = rng.integers(MOST_STEPS)  # shared out at random, which keeps the step exact
    for _ in range(steps_down):
        if low <= 0 or log_density(low) <= level:
            break
        low -= 1
    for _ in range(MOST_STEPS - 1 - steps_down):
        if log_density(high) <= level:
            break
        high += 1
    low = max(low, 0)
    while log_density(proposal := rng.uniform(low, high)) <= level:
        low, high = (proposal, high) if proposal < start else (low, proposal)
    return proposal
