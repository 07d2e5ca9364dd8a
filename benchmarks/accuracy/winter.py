"""The winter models on real data: `python -m benchmarks.accuracy.winter [DATA]`."""

import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from xgboost import XGBRegressor

import roadgeo
from benchmarks.harness import DATA, recipe
from roadgeo.schema.weather import AIR
from roadgeo.winter import ANFIS, ClosureModel, FrictionModel, PublishedClosure
from roadgeo.winter.scores import chance_scores, error_scores, friction_scores, rmse


def before_test(study: roadgeo.Study, stage: str) -> pd.Timestamp:
    settings = tomllib.loads(study.path.with_name("study.toml").read_text(encoding="utf-8"))
    return pd.Timestamp(settings[stage]["test_from"], tz=settings["timezone"])


def closure(study: roadgeo.Study, data: Path) -> pd.DataFrame:
    """November 2016 to March 2017, against the closed minutes of the hour up to each time."""
    hours = pd.read_csv(data / "hourly.csv.gz", parse_dates=["time_utc"], index_col="time_utc")
    closed, cut = hours["closed_weather_min"] > 0, before_test(study, "closure")
    winter, readings = closed["2016-11":"2017-03"], study.read("observations")
    known = readings[readings["time"] < cut]
    advice = {
        "with the log": study.read("station_closure"),
        "without the log": ClosureModel().fit(known).predict(readings),
        "published": PublishedClosure().fit(known).predict(readings),
    }
    scores = {}
    for name, table in advice.items():
        rows = table.set_index("time").loc[winter.index]
        advised = rows["advice"] == "closed"
        scores[name] = chance_scores(rows["p_closed"], winter)
        scores[name] |= {"advised_share": advised.mean(), "hours_caught": advised[winter].mean()}
    earlier = closed[:cut]
    rate = earlier[earlier.index.month.isin([11, 12, 1, 2, 3])].mean()
    scores["earlier winters' base rate"] = chance_scores(np.full(len(winter), rate), winter)
    return pd.DataFrame(scores).T


def friction_from_weather(study: roadgeo.Study) -> pd.DataFrame:
    """Without the surface state, beside XGBoost on the same readings and on the same features."""
    readings, cut = (
        study.read("observations").dropna(subset="friction"),
        before_test(study, "friction"),
    )
    readings = readings.drop(columns="surface_state")
    known, truth = readings["time"] < cut, readings["friction"]
    model = FrictionModel().fit(readings[known])
    ours = model.predict(readings).dropna(subset="predicted_friction").query("time >= @cut")
    scores = {"ANFIS": friction_scores(ours)}
    raw = readings.filter([*(column.name for column in AIR), "surface_temperature_c"])
    inputs = {"readings": pd.get_dummies(raw), "features": model.features(readings)}
    for name, table in inputs.items():
        trees = XGBRegressor(n_estimators=100, max_depth=4, learning_rate=0.1, n_jobs=1)
        estimate = trees.fit(table[known], truth[known]).predict(table.loc[ours.index])
        scores[f"XGBoost on the same {name}"] = error_scores(estimate, ours["friction"])
    return pd.DataFrame(scores).T


def stage_scores(study: roadgeo.Study, stage: str) -> pd.DataFrame:
    scores = study.metrics[study.metrics["stage"] == stage]
    return scores.pivot(index="metric", columns="model", values="value")


def mackey_glass(data: Path) -> float:
    rows = pd.read_csv(data / "mackey-glass" / "rows.csv")
    X, y = rows.drop(columns="target"), rows["target"]
    return rmse(ANFIS(rules=2, start="grid").fit(X[:500], y[:500]).predict(X[500:]), y[500:])


def main(data: Path) -> None:
    snoqualmie = data / "closures-snoqualmie"
    with TemporaryDirectory() as folder:
        study = roadgeo.run(recipe("snoqualmie", snoqualmie, Path(folder, "pass")), quiet=True)
        tables = [closure(study, snoqualmie), stage_scores(study, "closure")]
        tables.append(study.read("closure_rules").drop(columns="sentence"))
        path = recipe("lithuania", data / "rwis-lithuania", Path(folder, "lithuania"))
        study = roadgeo.run(path, quiet=True)
        tables += [stage_scores(study, stage) for stage in ("surface", "closure", "friction")]
        tables.append(friction_from_weather(study))
    for table in tables:
        print(table.round(4).to_string(), end="\n\n")
    print(f"Mackey-Glass, 16 rules: test RMSE {mackey_glass(data):.5f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DATA)
