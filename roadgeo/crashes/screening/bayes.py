"""Empirical Bayes: a site's record, drawn towards the prediction for sites like it."""

import numpy as np
import pandas as pd
from scipy import optimize, special


def empirical_bayes(
    observed: np.ndarray, predicted: np.ndarray, overdispersion: np.ndarray | float
) -> pd.DataFrame:
    """Expected and excess crashes, with 95% intervals from the gamma posterior.

    With w = 1 / (1 + overdispersion × predicted), expected = w × predicted + (1 − w) × observed.
    """
    weight = 1 / (1 + overdispersion * predicted)
    shape, scale = 1 / overdispersion + observed, 1 - weight
    expected = weight * predicted + (1 - weight) * observed
    low, high = (scale * special.gammaincinv(shape, level) for level in (0.025, 0.975))
    return pd.DataFrame(
        {
            "observed": np.asarray(observed, int),
            "predicted": predicted,
            "prediction_weight": weight,
            "expected": expected,
            "expected_low": low,
            "expected_high": high,
            "excess": expected - predicted,
            "excess_low": low - predicted,
            "excess_high": high - predicted,
            "p_excess": special.gammaincc(shape, 1 / overdispersion + predicted),
        }
    )


def severity_shares(counts: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mix of severities usual for each site's kind, and that expected at the site itself.

    `counts` is sites × severities. A site's own mix is trusted as far as the sites' mixes differ
    by more than chance (a Dirichlet-multinomial), so one fatal crash does not make a black spot.
    """
    if not counts.any():
        return (np.full(counts.shape, 1 / counts.shape[1]),) * 2
    overall = counts.sum(axis=0) / counts.sum()
    by_kind = pd.DataFrame(counts).groupby(kinds).transform("sum").to_numpy()
    others = by_kind - counts + 50 * overall
    usual = others / others.sum(axis=1, keepdims=True)
    totals = counts.sum(axis=1, keepdims=True)
    several, seen = totals[:, 0] > 1, overall > 0
    own, prior, total = counts[several][:, seen], usual[several][:, seen], totals[several]

    def cost(log_strength: float) -> float:
        strength = np.exp(log_strength)
        parts = special.gammaln(own + strength * prior) - special.gammaln(strength * prior)
        whole = special.gammaln(total + strength) - special.gammaln(strength)
        return float(whole.sum() - parts.sum() + (log_strength - np.log(30)) ** 2 / 4)

    strength = np.exp(optimize.minimize_scalar(cost, bounds=(0, 9), method="bounded").x)
    return usual, (counts + strength * usual) / (totals + strength)
