"""Gibbs sampling in the generative temporal model of Sener and Yao (2018), without background.

Their sampler relabels one frame at a time. This one has the same posterior, but redraws how two
labels share their frames in one step, and so moves whole boundaries. With prefix sums of the
log-likelihoods, a segment of any length is scored by one subtraction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import gammaln

from surgsafe.rsd.mallows import expected_inversions, log_normaliser, order_of, slice_sample


class Segmentation(NamedTuple):
    """The labelling of M videos with K labels."""

    lengths: np.ndarray  # a, [M, K]: the frames of each label
    inversions: np.ndarray  # v, [M, K - 1]
    dispersions: np.ndarray  # rho, [K - 1]

    def labels(self, video: int) -> np.ndarray:
        order = order_of(self.inversions[video])
        return np.repeat(order, self.lengths[video, order])


@dataclass(frozen=True)
class TemporalModel:
    """Multinomial lengths with a Dirichlet prior, and a Mallows order with a conjugate prior."""

    theta_0: PositiveFloat = 0.1
    rho_0: Annotated[float, Field(gt=0, le=20)] = 1.0
    nu_0: PositiveFloat = 0.1

    def uniform(self, frames: Sequence[int], labels: int) -> Segmentation:
        """Equal segments in the canonical order."""
        ends = np.outer(frames, np.arange(labels + 1)) // labels
        inversions = np.zeros((len(frames), labels - 1), dtype=np.int64)
        return Segmentation(np.diff(ends), inversions, np.full(labels - 1, self.rho_0))

    def sweep(
        self, state: Segmentation, likelihoods: Sequence[np.ndarray], rng: np.random.Generator
    ) -> Segmentation:
        """Redraw everything once, given each video's log P(frame | label), [frames, K]."""
        state = Segmentation(*(field.copy() for field in state))
        for video, table in enumerate(likelihoods):
            prefix = np.pad(table.cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0))).T.copy()
            self._redraw_lengths(state, video, prefix, rng)
            self._redraw_order(state, video, prefix, rng)
        self._redraw_dispersions(state, rng)
        return state

    def _redraw_lengths(
        self, state: Segmentation, video: int, prefix: np.ndarray, rng: np.random.Generator
    ) -> None:
        lengths, order = state.lengths[video], order_of(state.inversions[video])
        # For each label and count: the Dirichlet-multinomial's Gamma(N_k + theta_0) / a_k!
        counts = np.arange(prefix.shape[1])
        elsewhere = state.lengths.sum(axis=0) - lengths
        prior = gammaln(elsewhere[:, None] + counts + self.theta_0) - gammaln(counts + 1)
        for first, last in combinations(range(len(order)), 2):
            early, late = order[first], order[last]
            shared = lengths[early] + lengths[late]
            log_p = prior[early, : shared + 1] + prior[late, shared::-1]
            # Giving `early` one more frame moves every boundary up to `late` along by one.
            boundary = lengths[order[:first]].sum()
            for before, after in zip(order[first:last], order[first + 1 : last + 1], strict=True):
                boundary += 0 if before == early else lengths[before]
                places = slice(boundary, boundary + shared + 1)
                log_p += prefix[before, places] - prefix[after, places]
            lengths[early] = _draw(log_p, rng)
            lengths[late] = shared - lengths[early]

    def _redraw_order(
        self, state: Segmentation, video: int, prefix: np.ndarray, rng: np.random.Generator
    ) -> None:
        lengths, inversions = state.lengths[video], state.inversions[video]
        for label, dispersion in enumerate(state.dispersions):
            choices = np.arange(len(lengths) - label)
            orders = np.array(
                [
                    order_of([*inversions[:label], c, *inversions[label + 1 :]])
                    for c in choices.tolist()
                ]
            )
            ends = lengths[orders].cumsum(axis=1)
            fit = (prefix[orders, ends] - prefix[orders, ends - lengths[orders]]).sum(axis=1)
            inversions[label] = _draw(fit - dispersion * choices, rng)

    def _redraw_dispersions(self, state: Segmentation, rng: np.random.Generator) -> None:
        videos, labels = state.lengths.shape
        for label, seen in enumerate(state.inversions.sum(axis=0)):
            choices = labels - label
            total = seen + self.nu_0 * expected_inversions(self.rho_0, choices)

            def log_density(rho: float, total: float = total, choices: int = choices) -> float:
                return -rho * total - (videos + self.nu_0) * log_normaliser(rho, choices)

            state.dispersions[label] = slice_sample(log_density, state.dispersions[label], rng)


def _draw(log_p: np.ndarray, rng: np.random.Generator) -> int:
    cumulative = np.exp(log_p - log_p.max()).cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))
