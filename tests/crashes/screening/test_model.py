import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from roadgeo import schema
from roadgeo.crashes.screening import NetworkScreening
from roadgeo.errors import InputError, SettingsError
from tests.network.streets import ORIGIN, grid, table, tangle


def simulate(segments, rates, seed=0):
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(len(segments)), rng.poisson(rates, len(segments)))
    along = rng.random(len(rows)) * segments["length_m"].to_numpy()[rows]
    return pd.DataFrame({"segment_id": segments["segment_id"].to_numpy()[rows], "along_m": along})


def pile(segments, row, count, **columns):
    return pd.DataFrame({"segment_id": [segments["segment_id"][row]] * count, **columns})


@pytest.fixture(scope="module")
def city():
    """Crashes go with traffic. Segment 7 has middling traffic and twenty times its share."""
    segments, rng = grid(20), np.random.default_rng(1)
    segments["aadt"] = rng.lognormal(8, 1, len(segments)).clip(max=50_000)
    segments.loc[7, "aadt"] = 3000
    rates = segments["aadt"].to_numpy() / 2000 * rng.gamma(8, 1 / 8, len(segments))
    rates[7] = 30
    crashes = simulate(segments, rates)
    return (
        segments,
        crashes,
        rates,
        NetworkScreening().fit(segments, crashes, 2, later=simulate(segments, rates, 1)),
    )


def test_the_planted_site_ranks_first(city):
    _, crashes, _, model = city
    screening = model.segments_
    assert screening["rank"][7] == 1
    assert screening["observed"].sum() == len(crashes)
    assert screening["excess_low"][7] > 0
    assert sorted(screening["rank"]) == list(range(1, len(screening) + 1))
    assert screening.sort_values("rank")["excess"].is_monotonic_decreasing


def test_estimates_are_nearer_the_truth_than_the_record_or_the_prediction(city):
    segments, _, rates, model = city
    errors = model.segments_[["expected", "observed", "predicted"]].sub(rates, axis=0).abs().mean()
    assert errors.idxmin() == "expected"
    assert np.corrcoef(np.log([model.segments_["predicted"], segments["aadt"]]))[0, 1] > 0.95
    assert model.scores_.loc["expected", "value"] > 0.2


def test_a_sites_own_crashes_never_reach_its_prediction(city):
    segments, crashes, _, model = city
    more = pd.concat([crashes, pile(segments, 50, 500, along_m=5.0)])
    again = NetworkScreening().fit(segments, more, 2)
    assert again.segments_["predicted"][50] == model.segments_["predicted"][50]
    first = again.intersections_.iloc[0]
    assert first["observed"] >= 500
    assert first["predicted"] == model.intersections_.set_index("node")["predicted"][first["node"]]


def test_later_crashes_and_row_order_change_no_estimate(city):
    segments, crashes, _, model = city
    again = NetworkScreening().fit(segments, crashes.sample(frac=1, random_state=0), 2)
    for name in ("segments_", "intersections_", "corridors_"):
        one, other = (getattr(each, name).filter(regex="^(?!later)") for each in (model, again))
        pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_roads_outside_the_records_are_not_screened_and_do_not_lower_predictions(city):
    segments, crashes, _, model = city
    covered = (segments["lon"] < segments["lon"].median()).to_numpy()
    inside = crashes[crashes["segment_id"].isin(segments["segment_id"][covered])]
    screening = NetworkScreening().fit(segments, inside, 2, covered=covered).segments_
    assert (screening["excess"][~covered] == 0).all()
    assert screening["rank"][~covered].min() == covered.sum() + 1
    assert screening["predicted"].sum() == pytest.approx(
        model.segments_["predicted"].sum(), rel=0.15
    )


def test_weights_put_the_severe_site_first():
    segments = grid(8)
    usual = simulate(segments, 3)
    usual["severity"] = np.where(np.arange(len(usual)) % 9, "damage", "serious")
    crashes = pd.concat(
        [usual, pile(segments, 3, 30, severity="damage"), pile(segments, 60, 15, severity="fatal")]
    )
    plain = NetworkScreening().fit(segments, crashes, 1).segments_
    costed = NetworkScreening(weights={"fatal": 100, "serious": 10}).fit(segments, crashes, 1)
    assert (plain["rank"].idxmin(), costed.segments_["rank"].idxmin()) == (3, 60)
    serious = (usual["severity"] == "serious").sum()
    assert costed.segments_["weighted_observed"].sum() == len(crashes) + 15 * 99 + serious * 9
    assert "weighted_excess" not in plain
    with pytest.raises(SettingsError, match="no crash has a severity"):
        NetworkScreening(weights={"fatal": 9}).fit(segments, crashes.drop(columns="severity"), 1)
    with pytest.raises(SettingsError, match="Did you mean 'fatal'"):
        NetworkScreening(weights={"fatall": 9}).fit(segments, crashes, 1)


def test_divided_roads_cross_in_one_intersection_that_takes_only_nearby_crashes():
    lines = [[(-200, 0), (0, 0)], [(0, 0), (20, 0)], [(20, 0), (220, 0)]]
    lines += [[(0, 200), (0, 0)], [(0, 0), (0, -200)], [(20, -200), (20, 0)], [(20, 0), (20, 200)]]
    names = ["Mill Lane"] * 3 + ["High Street"] * 4
    segments = table(lines, name=names, oneway=[False] * 3 + [True] * 4, aadt=[2e3] * 3 + [5e3] * 4)
    crashes = pd.DataFrame(
        {"segment_id": [100, 100, 100, 101, 106], "along_m": [5, 160, 175, 9, 0]}
    )
    (site,) = NetworkScreening().fit(segments, crashes, 1).intersections_.itertuples()
    assert (site.name, site.legs, site.observed) == ("High Street & Mill Lane", 6, 3)
    assert site.entering_aadt == 12_000
    assert site.geometry == shapely.Point(ORIGIN + np.array([10, 0]))


def test_the_first_corridor_is_the_planted_stretch_whichever_way_its_segments_run():
    segments = grid(16)
    turned = np.arange(len(segments)) % 3 == 0
    segments.loc[turned, "geometry"] = segments.reverse()
    ends = ["from_node", "to_node"]
    segments.loc[turned, ends] = segments.loc[turned, ends[::-1]].to_numpy()
    rates = np.full(len(segments), 0.5)
    rates[5 * 15 + 4 : 5 * 15 + 12] = 20
    crashes, later = simulate(segments, rates), simulate(segments, rates, 1)
    model = NetworkScreening(corridor_pct=4).fit(segments, crashes, 1, later=later)
    first = model.corridors_.iloc[0]
    planted = shapely.LineString(ORIGIN + np.array([(800, 1000), (2400, 1000)]))
    assert first["name"] == "Row 5"
    assert first.geometry.hausdorff_distance(planted) < 200
    assert {first["from_road"], first["to_road"]} <= {f"Column {i}" for i in (3, 4, 5, 11, 12, 13)}
    assert (model.segments_["corridor"][rates == 20] == 1).all()
    lines = segments.set_index("segment_id").geometry[later["segment_id"]]
    on_it = lines.interpolate(later["along_m"].to_numpy()).distance(first.geometry) < 1e-6
    assert first["later_crashes"] == on_it.sum()
    assert first["later_share_pct"] == pytest.approx(100 * on_it.mean())
    assert model.corridors_["length_m"].sum() <= 0.04 * segments["length_m"].sum()


def test_one_black_spot_on_a_long_segment_makes_a_corridor_of_one_window():
    segments = table([[(0, 0), (40_000, 0)]])
    model = NetworkScreening(corridor_pct=3).fit(segments, pile(segments, 0, 9, along_m=5000), 1)
    (line,) = model.corridors_.geometry
    assert line.length == pytest.approx(800)
    assert line.centroid.x - ORIGIN[0] == pytest.approx(5000, abs=80)


def test_corridors_go_by_injuries_where_severity_is_known():
    segments = grid(10)
    piles = [pile(segments, 4, 60, severity="damage"), pile(segments, 40, 25, severity="serious")]
    crashes = pd.concat([*piles, simulate(segments, 2).assign(severity="damage")])
    first = NetworkScreening().fit(segments, crashes, 1).corridors_.iloc[0]
    assert (first["name"], first["severe"], first["weighted_observed"]) == ("Row 4", 25, 75)


def test_signs_mark_the_bend_the_low_sun_and_the_road_that_suffers_from_weather():
    turn = np.linspace(0, np.pi / 2, 9)
    bend = [(0, -900), *zip(40 - 40 * np.cos(turn), 40 * np.sin(turn), strict=True), (300, 40)]
    lines = [bend, [(900, 500), (0, 500)], [(2000, 0), (2000, 900)], [(0, 900), (900, 900)]]
    segments = table(lines, oneway=True, level=[0, 0, 0, -1], sinuosity=[1.2, 1, 1, 1])
    segments["travel_time_s"] = segments["length_m"] / 25
    segments.loc[0, "curve_radius_m"] = 40
    model = NetworkScreening().fit(segments, simulate(segments, 5), 1)
    signs = model.signs("Europe/Zurich", weather_factor=pd.Series([1.0, 1.05, 2.5, 1.0]))
    assert dict(zip(signs["segment_id"], signs["kind"], strict=True)) == {
        100: "curve",
        101: "glare",
        102: "weather",
    }
    assert signs["advisory_speed_kmh"][0] == 35
    assert signs.geometry[0].distance(shapely.Point(ORIGIN + np.array([12, 28]))) < 20
    assert "heading west" in signs["reason"][1]
    assert model.signs("Europe/Zurich", most=0).empty


@given(seed=st.integers(0, 999), size=st.integers(1, 12), rate=st.sampled_from([0, 0.3, 30]))
def test_any_small_network_gives_sound_layers(seed, size, rate):
    segments = tangle(seed, nodes=5, segments=size).assign(level=0)
    crashes = pd.concat([simulate(segments, rate, seed), pile(segments, 0, 1)])
    model = NetworkScreening(corridor_pct=50).fit(segments, crashes, 1, later=crashes[:seed])
    for rows in (model.segments_, model.intersections_):
        assert (rows["predicted"] > 0).all()
        assert rows["expected"].between(rows["expected_low"], rows["expected_high"]).all()
        assert ((rows["expected"] - rows["observed"]) * rows["excess"] <= 1e-9).all()
    assert model.corridors_.length.to_numpy() == pytest.approx(model.corridors_["length_m"])
    layers = {"screening": model.segments_, "intersections": model.intersections_}
    for name, rows in (
        layers | {"corridors": model.corridors_, "signs": model.signs("UTC")}
    ).items():
        assert all(schema.describe(column, name) for column in rows if column != "geometry")


def test_no_crashes_and_unknown_segments_are_refused():
    with pytest.raises(InputError, match="no crash on a segment"):
        NetworkScreening().fit(grid(2), pd.DataFrame({"segment_id": [None]}), 1)
    with pytest.raises(InputError, match="not there"):
        NetworkScreening().fit(grid(2), pd.DataFrame({"segment_id": [5]}), 1)


def test_the_summary_and_the_plots_show_the_first_sites(city):
    model = city[-1]
    assert model.intersections_["name"][0].replace("&", "&amp;") in model._repr_html_()
    label = model.plot("intersections").axes[0].get_yticklabels()[0].get_text()
    assert label == model.intersections_["name"][0]
    assert (
        model.plot("segments").axes[0].lines[1].get_xdata()[0]
        == model.segments_.set_index("rank")["observed"][1]
    )
    curve = model.plot("capture").axes[0].lines[0]
    assert np.interp(5, *curve.get_data()) == pytest.approx(
        100 * model.scores_["value"]["expected"]
    )
    missed = (model.segments_["observed"] - model.segments_["predicted"]).sum()
    assert model.plot("residuals").axes[0].lines[0].get_ydata()[-1] == pytest.approx(missed)
