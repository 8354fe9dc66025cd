"""How well each frame's embedding fits each label."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

MOST_FRAMES = 5000  # that fit one label's mixture


def log_likelihoods(
    embeddings: Sequence[np.ndarray],
    labels: Sequence[np.ndarray],
    count: int,
    components: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Fit a diagonal Gaussian mixture to each of `count` labels; give [frames, count] per video."""
    frames, current = np.concatenate(embeddings).astype(np.float64), np.concatenate(labels)
    columns = []
    for label in range(count):
        own = frames[current == label]
        own = own if len(own) > 2 * components else frames  # so that a lost label can return
        mixture = GaussianMixture(
            components, covariance_type="diag", reg_covar=1e-4, random_state=rng.integers(2**31)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(rng.permutation(own)[:MOST_FRAMES])
        columns.append(mixture.score_samples(frames))
    return np.split(np.stack(columns, axis=1), np.cumsum([len(own) for own in labels])[:-1])
