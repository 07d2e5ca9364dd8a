import numpy as np
import pytest
from scipy import stats

from roadgeo.crashes.screening import empirical_bayes
from roadgeo.crashes.screening.bayes import severity_shares
from roadgeo.crashes.screening.scores import top_share
from roadgeo.crashes.screening.similar import overdispersion


def test_the_estimate_is_the_mean_of_a_posterior_found_by_integration():
    row = empirical_bayes(np.array([9]), np.array([4.0]), 0.25).iloc[0]
    assert (row["prediction_weight"], row["expected"], row["excess"]) == (0.5, 6.5, 2.5)
    rates = np.linspace(0, 40, 40_001)
    density = stats.gamma.pdf(rates, 4, scale=1) * stats.poisson.pmf(9, rates)
    below = density.cumsum() / density.sum()
    limits = np.interp([0.025, 0.975], below, rates)
    assert row[["expected_low", "expected_high"]].tolist() == pytest.approx(limits, abs=0.01)
    assert row["p_excess"] == pytest.approx(1 - np.interp(4, rates, below), abs=0.001)


@pytest.mark.parametrize("power", [0, 0.5])
def test_overdispersion_is_recovered_and_intervals_hold_the_true_rates(power):
    rng = np.random.default_rng(0)
    predicted = rng.lognormal(0.5, 1, 20_000)
    planted = 0.6 * predicted**-power
    rates = rng.gamma(1 / planted, planted * predicted)
    counts = rng.poisson(rates)
    fitted = overdispersion(counts, predicted, np.ones(len(counts), bool))
    assert fitted == pytest.approx(planted, rel=0.15)
    table = empirical_bayes(counts, predicted, fitted)
    held = (table["expected_low"] <= rates) & (rates <= table["expected_high"])
    assert held.mean() == pytest.approx(0.95, abs=0.01)


def test_a_sites_mix_of_severities_is_trusted_only_where_sites_really_differ():
    rng, kinds = np.random.default_rng(0), np.zeros(2001, int)
    own = []
    for chances in (np.full(2000, 0.1), rng.beta(0.2, 1.8, 2000)):
        severe = np.append(rng.binomial(10, chances), 8)
        own.append(severity_shares(np.column_stack([severe, 10 - severe]), kinds)[1][-1, 0])
    assert own[0] < 0.15
    assert own[1] == pytest.approx((8 + 0.2) / (10 + 2), abs=0.03)


def test_the_top_share_is_by_length_and_splits_ties():
    counts, lengths = np.array([9, 1, 2, 0]), np.array([10.0, 10, 20, 60])
    assert top_share(counts, lengths, 0.25).tolist() == [1, 0.5, 0.5, 0]


@pytest.mark.filterwarnings("error")
def test_sites_without_any_crash_get_even_severity_shares():
    usual, own = severity_shares(np.zeros((3, 4)), np.zeros(3))
    assert (usual == 0.25).all() and (own == 0.25).all()
