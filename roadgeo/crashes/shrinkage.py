"""How far a segment's own crashes should move its prediction."""

import numpy as np
import pandas as pd
from scipy import optimize, special

# Crash sites move, and so does the way that they are geocoded: history is never quite trusted.
_FORGOTTEN = 0.06


def shrink(
    counts: np.ndarray, means: np.ndarray, length_m: np.ndarray, covered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's expected count before and after seeing its own, by empirical Bayes.

    True rates spread around `means` as a mixture of two gamma distributions: a narrow one for
    ordinary roads and a wide one for black spots. Their spread depends on the mean and on the
    length, and is fitted by maximum likelihood to the `covered` segments.
    """
    traits = np.log([means / means.mean(), (length_m + 10) / (length_m + 10).mean()]).T
    rows = pd.DataFrame(traits[covered]).assign(count=counts[covered])
    alike = rows.groupby([(rows[0] * 4).round(), (rows[1] * 2).round(), rows["count"].to_numpy()])
    typical, weight = alike.mean().to_numpy(), alike.size().to_numpy()

    def loss(shape: np.ndarray) -> float:
        fit = _mixture(shape, typical[:, 2], typical[:, :2], means.mean())[0]
        return float(2 * shape @ shape - weight @ np.logaddexp(*fit)) / len(rows) ** 0.5

    shape = optimize.minimize(loss, np.zeros(9), method="L-BFGS-B", bounds=[(-6, 6)] * 9).x
    fit, share, mean, size = _mixture(shape, counts, traits, means.mean())
    prior = (share * mean).sum(axis=0)
    posterior = (special.softmax(fit, axis=0) * mean * (size + counts) / (size + mean)).sum(axis=0)
    return prior, np.where(covered, (1 - _FORGOTTEN) * posterior + _FORGOTTEN * prior, prior)


def _mixture(
    shape: np.ndarray, counts: np.ndarray, traits: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For both components: the log probability of the counts, and its share, mean and size."""
    size = np.exp(shape[0] + traits @ shape[1:3] + np.array([[0.5], [shape[3] - 1]]))
    mean = scale * np.exp(shape[4] + traits @ (shape[5:7] + np.eye(2)[0]) + [[0], [shape[7] + 1]])
    share = special.expit(np.array([[-1], [1]]) * (shape[8] - 3))
    fit = special.gammaln(counts + size) - special.gammaln(size)
    fit -= size * np.log1p(mean / size) + counts * np.log1p(size / mean)
    return fit + np.log(share), share, mean, size
