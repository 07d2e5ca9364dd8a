"""HMM decoding beside hmmlearn, rules beside plain mlxtend, and ANFIS beside anfis-toolbox."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM
from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth

from benchmarks.harness import Comparison, timed
from roadgeo.winter import ANFIS, ClosureRules, TwoStateHMM
from roadgeo.winter.scores import rmse

SEGMENTS, HOURS, PEER_SEGMENTS = 400_000, 48, 8_000
ROWS = 200_000


def decoding() -> Iterator[Comparison]:
    """hmmlearn decodes one sequence at a time, so its time is scaled up from a fiftieth."""
    start, moves, means = [0.9, 0.1], [[0.98, 0.02], [0.22, 0.78]], [[0.0], [1.0]]
    ours = TwoStateHMM.from_parameters(start, moves, means, np.full((2, 1, 1), 0.1))
    rng = np.random.default_rng(0)
    storms = np.repeat(rng.random(SEGMENTS * HOURS // 6) < 0.1, 6)
    X, lengths = rng.normal(storms, 0.3)[:, None], np.full(SEGMENTS, HOURS)
    some = X[: PEER_SEGMENTS * HOURS], lengths[:PEER_SEGMENTS]
    jobs = (
        ("Viterbi paths", "predict", "log", 50),
        ("Posteriors", "predict_proba", "log", 50),
        ("Posteriors", "predict_proba", "scaling", None),
    )
    for job, method, implementation, target in jobs:
        peer = GaussianHMM(2, "diag", implementation=implementation)
        peer.startprob_, peer.transmat_ = np.array(start), np.array(moves)
        peer.means_, peer.covars_ = np.array(means), np.full((2, 1), 0.1)
        seconds, found = timed(partial(getattr(ours, method), X, lengths), repeats=3)
        theirs, expected = timed(partial(getattr(peer, method), *some), repeats=2)
        options = "defaults" if implementation == "log" else 'implementation="scaling"'
        yield Comparison(
            f"{job}, {SEGMENTS:,} segments × {HOURS} hours",
            f"hmmlearn ({options}), scaled from {PEER_SEGMENTS:,} segments",
            seconds,
            theirs * SEGMENTS / PEER_SEGMENTS,
            target,
            "equal to 1e-10",
            np.allclose(found[: len(expected)], expected, rtol=0, atol=1e-10),
        )


def categorical_readings() -> tuple[pd.DataFrame, np.ndarray]:
    """Nine simulated sensors that each see the weather, or else guess."""
    rng = np.random.default_rng(0)
    shares = [0.55, 0.2, 0.12, 0.07, 0.06]
    weather = rng.choice(5, ROWS, p=shares)
    sensors = {
        f"sensor {number}": pd.Categorical.from_codes(
            np.where(rng.random(ROWS) < 0.6, weather, rng.choice(5, ROWS, p=shares)), [*"abcde"]
        )
        for number in range(9)
    }
    return pd.DataFrame(sensors), rng.random(ROWS) < np.array([0.005, 0.01, 0.05, 0.4, 0.95])[
        weather
    ]


def rules() -> Comparison:
    table, closed = categorical_readings()

    def plain(miner: Callable[..., pd.DataFrame]) -> set[frozenset[str]]:
        items = pd.get_dummies(table, prefix_sep=" is ").assign(closed=closed)
        found = association_rules(miner(items, 0.01, use_colnames=True), min_threshold=0.7)
        return set(
            found["antecedents"][(found["consequents"] == {"closed"}) & (found["lift"] >= 3)]
        )

    miner = ClosureRules(max_conditions=None, prune=False)
    seconds, ours = timed(lambda: miner.fit(table, closed).rules_, repeats=3)
    miners = (fpgrowth, partial(apriori, low_memory=True))
    theirs, expected = min((timed(partial(plain, m)) for m in miners), key=lambda each: each[0])
    found = {frozenset(text.split(" and ")) for text in ours["conditions"]}
    return Comparison(
        f"Rules that end in closed, {ROWS:,} rows",
        "mlxtend on all rows (the faster of FP-growth and Apriori)",
        seconds,
        theirs,
        10,
        f"the same {len(expected):,} rules",
        bool(expected) and found == expected,
    )


def anfis(data: Path) -> Comparison:
    from anfis_toolbox import ANFISRegressor

    rows = pd.read_csv(data / "mackey-glass" / "rows.csv").to_numpy()
    (X, later), (y, truth) = np.split(rows[:, :4], [500]), np.split(rows[:, 4], [500])
    peer = ANFISRegressor(
        n_mfs=2, mf_type="gaussian", optimizer="hybrid", epochs=500, random_state=0
    )
    theirs, _ = timed(lambda: peer.fit(X, y))
    seconds, ours = timed(lambda: ANFIS(rules=2, start="grid", epochs=500).fit(X, y), repeats=3)
    errors = [rmse(model.predict(later), truth) for model in (ours, peer)]
    return Comparison(
        "ANFIS training, Mackey-Glass, 16 rules, 500 epochs",
        "anfis-toolbox",
        seconds,
        theirs,
        5,
        f"test RMSE {errors[0]:.4f}, no more than its {errors[1]:.4f}",
        errors[0] <= errors[1],
    )


def run(data: Path) -> Iterator[Comparison]:
    yield from decoding()
    yield rules()
    if data.is_dir():
        yield anfis(data)
