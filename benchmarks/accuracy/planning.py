"""Screening against later crashes, in Porto Alegre and Calgary, and the estimate of traffic.

python -m benchmarks.accuracy.planning [DATA]
"""

import sys
import tomllib
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tomli_w
from scipy import stats

import roadgeo
from benchmarks.harness import DATA, recipe
from roadgeo.network.volumes import daily_volumes

CASES = {
    "Porto Alegre, 2021-2023": ("porto-alegre", None),
    "Porto Alegre, 2023 alone": ("porto-alegre", date(2023, 1, 1)),
    "Calgary, to September 2018": ("calgary", None),
}


def screened(data: Path, folder: Path, since: date | None = None) -> roadgeo.Study:
    """The recipe's roads, crashes and test period, screened with default settings."""
    recipe(data.name.replace("-", "_"), data, folder)
    given = tomllib.loads((folder / "study.toml").read_text("utf-8"))
    settings = {key: given[key] for key in ("timezone", "roads", "crashes")}
    settings["screening"] = {"test_from": given["risk"]["test_from"]}
    if since:
        settings["crashes"]["where"]["time"]["min"] = since
    (folder / "screening.toml").write_text(tomli_w.dumps(settings), "utf-8")
    return roadgeo.run(folder / "screening.toml", quiet=True)


def figures(study: roadgeo.Study) -> dict[str, str]:
    scores = study.metrics.set_index(["model", "metric"])[["value", "low", "high"]] * 100
    gain = scores.loc["empirical Bayes less crashes per km"].iloc[0]
    shares = {
        name: f"{scores.loc[name, 'value'].item():.1f}%"
        for name in ("empirical Bayes", "crashes per km", "road features")
    }
    length, later = scores.loc["corridors", "value"]
    table = study.read("screening").query("screened")
    return shares | {
        "later crashes": f"{table['later_crashes'].sum():,}",
        "gain, points": "{:+.1f} ({:+.1f} to {:+.1f})".format(*gain),
        "corridors": f"{later:.1f}% on {length:.1f}% of length",
        "later counts in the central 95%": f"{interval_cover(table):.1%}",
    }


def interval_cover(table: pd.DataFrame) -> float:
    """How often a segment's later count is in the central 95% of what its posterior predicts.

    The later period's level is taken as known. Counts are discrete, so a count on an edge is
    inside in part.
    """
    scale, later = 1 - table["prediction_weight"], table["later_crashes"].to_numpy(float)
    level = later.sum() / table["expected"].sum()
    counts = stats.nbinom(table["expected"] / scale, 1 / (1 + level * scale))
    low, high = counts.cdf(later - 1), counts.cdf(later)
    inside = np.clip(high, 0.025, 0.975) - np.clip(low, 0.025, 0.975)
    return float(np.mean(inside / np.maximum(high - low, 1e-12)))


def volume_errors(segments: pd.DataFrame) -> dict[str, float]:
    """The median factor by which a volume is missed, with half of the counted roads hidden."""
    hidden = pd.factorize(segments["source_id"].fillna(segments["name"]))[0] % 2 == 1
    counts = segments["aadt"].where(~hidden)
    guesses = {
        "estimate, other roads counted": daily_volumes(segments.assign(aadt=counts)),
        "estimate, no road counted": daily_volumes(segments.assign(aadt=np.nan)),
        "median of the counted roads": counts.median(),
    }
    truth = segments["aadt"].where(hidden & (segments["aadt"] > 0))
    return {name: np.exp(np.log(each / truth).abs().median()) for name, each in guesses.items()}


def main(data: Path) -> None:
    with TemporaryDirectory() as folder:
        studies = {
            case: screened(data / name, Path(folder, str(number)), since)
            for number, (case, (name, since)) in enumerate(CASES.items())
        }
        print("Later crashes on the top 5% of road length")
        print(pd.DataFrame({case: figures(study) for case, study in studies.items()}).to_string())
        print("\nCalgary's traffic volumes: median error, as a factor")
        errors = volume_errors(studies["Calgary, to September 2018"].read("segments"))
        print(pd.Series(errors).round(2).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DATA)
