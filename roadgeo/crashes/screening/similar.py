"""A safety performance function: the crashes to expect at sites like each one."""

import numpy as np
import pandas as pd
import xgboost
from scipy import optimize, special
from sklearn.linear_model import PoissonRegressor

FOLDS = 5
_ROUNDS = 50
_TREES = {
    "max_depth": 4,
    "eta": 0.2,
    "min_child_weight": 10,
    "reg_lambda": 20,
    "max_delta_step": 1,
    "colsample_bynode": 0.5,
    "max_bin": 64,
    "base_score": 0,
}
_TRAINING_OVERDISPERSION = 0.5
"""The trees fit a negative binomial, so that a few black spots do not set their kind's rate."""
_POWER_GUESS = 0.6


def predict_from_others(
    counts: np.ndarray,
    sizes: pd.DataFrame,
    features: pd.DataFrame,
    *,
    ids: np.ndarray,
    usable: np.ndarray,
    seed: int = 0,
) -> np.ndarray:
    """Each site's crashes, by a model of the `usable` sites outside its own fold.

    The model is a product of powers of `sizes`, such as length and traffic, times boosted trees on
    the `features`. A site's fold follows from its id.
    """
    fold = pd.util.hash_array(np.asarray(ids, np.int64) + seed) % FOLDS
    logs = np.log(sizes) - np.log(sizes).mean()
    matrix = xgboost.QuantileDMatrix(features.to_numpy(np.float32), max_bin=64)
    predicted = np.empty(len(counts))
    for own in np.unique(fold):
        others = usable & (fold != own)
        seen = np.where(others, counts, 0)
        rates = np.exp(_POWER_GUESS * logs.sum(axis=1).to_numpy())
        if seen.any():
            rates = _power_law(seen, logs, rates, others)
            rates *= _boosted(seen, matrix, rates, others, seed)
        level = max(seen.sum(), 0.5) / (rates[others].sum() or rates.sum())
        predicted[fold == own] = level * rates[fold == own]
    return predicted


def overdispersion(counts: np.ndarray, predicted: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Each site's negative-binomial overdispersion, as a fitted power of its prediction."""
    size = np.log(predicted) - np.average(np.log(predicted[usable]), weights=predicted[usable])
    y, mean, x = counts[usable], predicted[usable], size[usable]

    def cost(theta: np.ndarray) -> tuple[float, np.ndarray]:
        shape = np.exp(theta[0] + theta[1] * x)
        odds = np.log(shape / (shape + mean))
        fit = special.gammaln(y + shape) - special.gammaln(shape) + shape * odds
        fit -= y * np.log(shape + mean)
        slope = special.digamma(y + shape) - special.digamma(shape) + odds
        slope = shape * (slope + (mean - y) / (shape + mean))
        pull = (theta - [0.5, 0.3]) / [4, 0.25]  # A weak prior, for few crashes.
        return pull @ (theta - [0.5, 0.3]) / 2 - fit.sum(), pull - [slope.sum(), slope @ x]

    theta = optimize.minimize(cost, [0.5, 0.3], jac=True, bounds=[(-4, 6), (0, 1)]).x
    return np.minimum(np.exp(-theta[0] - theta[1] * size), 20)


def _power_law(
    counts: np.ndarray, logs: pd.DataFrame, guess: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    guess = guess * counts.sum() / guess[rows].sum()
    # The penalty holds the powers within about 0.3 of the guess until crashes say otherwise.
    fitted = PoissonRegressor(alpha=10 / counts.sum())
    fitted.fit(logs[rows], counts[rows] / guess[rows], sample_weight=guess[rows])
    return guess * fitted.predict(logs)


def _boosted(
    counts: np.ndarray, matrix: xgboost.DMatrix, rates: np.ndarray, rows: np.ndarray, seed: int
) -> np.ndarray:
    base, seen = (np.where(rows, each, 0).astype(np.float32) for each in (rates, counts))

    def slopes(margin: np.ndarray, _: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        mean = base * np.exp(margin)
        damping = 1 + _TRAINING_OVERDISPERSION * mean
        return (mean - seen) / damping, mean / damping

    trees = xgboost.train(_TREES | {"seed": seed}, matrix, _ROUNDS, obj=slopes)
    return np.exp(trees.predict(matrix, output_margin=True))
