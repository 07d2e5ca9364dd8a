"""Poisson regression whose terms are shrunk as far as the data says they should be."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse


@dataclass
class Term:
    """One effect for each level, correlated as in `kernel` and expected to be about `size`.

    Each row has the effect of its `level` (none if -1), times its `value`.
    """

    level: np.ndarray
    kernel: np.ndarray
    size: float
    value: np.ndarray | float = 1.0


def smooth(count: int, reach: float, *, cyclic: bool = True) -> np.ndarray:
    """The correlation of `count` levels in a row or a ring that are alike within `reach`."""
    apart = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    if cyclic:
        apart = count / np.pi * np.sin(np.pi * apart / count)
    scaled = np.sqrt(3) * apart / reach
    return (1 + scaled) * np.exp(-scaled)


def fit_terms(
    counts: np.ndarray, exposure: np.ndarray, terms: dict[str, Term]
) -> dict[str, np.ndarray]:
    """Each term's effects on the log rate.

    Newton steps alternate with Fellner-Schall updates of each term's variance, which raise the
    approximate marginal likelihood. A term that explains only noise shrinks towards nothing.
    """
    rows = np.arange(len(counts))
    terms = {"": Term(np.zeros(len(counts), int), np.eye(1), 10.0), **terms}
    blocks = [
        sparse.csr_array(
            (np.where(term.level >= 0, term.value, 0), (rows, np.maximum(term.level, 0))),
            shape=(len(rows), len(term.kernel)),
        )
        for term in terms.values()
    ]
    design = sparse.hstack(blocks, format="csr")
    design.eliminate_zeros()
    across = design.T.tocsr()
    ends = np.cumsum([len(term.kernel) for term in terms.values()])
    parts = [slice(end - len(t.kernel), end) for end, t in zip(ends, terms.values(), strict=True)]
    inverses = [np.linalg.inv(term.kernel) for term in terms.values()]
    guesses = np.array([term.size**2 for term in terms.values()])
    variances, effects = guesses.copy(), np.zeros(ends[-1])
    start = np.log(counts.sum() / exposure.sum())
    for step in range(12):
        mean = exposure * np.exp(start + design @ effects)
        if step in (0, 1, 2, 4, 8):  # The curvature soon settles, and costs most of the time.
            curvature = (across.multiply(mean).tocsr() @ design).toarray()
        penalty = linalg.block_diag(*(k / v for k, v in zip(inverses, variances, strict=True)))
        covariance = linalg.inv(curvature + penalty)
        change = covariance @ (across @ (counts - mean) - penalty @ effects)
        effects += change / max(1.0, np.abs(design @ change).max() / 1.5)
        if 1 < step < 9:
            for i, (part, inverse) in enumerate(zip(parts, inverses, strict=True)):
                freedom = len(inverse) - (covariance[part, part] * inverse).sum() / variances[i]
                spread = effects[part] @ inverse @ effects[part]
                variances[i] = (spread + 0.3 * guesses[i]) / (freedom + 0.3)
    return {name: effects[part] for name, part in zip(terms, parts, strict=True) if name}
