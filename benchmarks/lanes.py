"""Lane changes against the simulator's record and NGSIM's ids; skill beside boosting; speed."""

import tempfile
import warnings
from pathlib import Path

import geopandas as gpd
import movingpandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import best_time, data_folder, run_command
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score

import geobn
from geobn.demo.expressway import Expressway
from geobn.lanes.result import LaneRisk
from geobn.lanes.variables import MEASURES


def score(
    name: str, attempts: pd.DataFrame, truth: pd.DataFrame, outcome: str = "completed"
) -> None:
    """Same vehicle and side within 3 s, each change matched once. Reversals are scored apart."""
    key = [each for each in ("scene", "vehicle_id") if each in truth]
    truth = truth.astype({"vehicle_id": "str"}).sort_values([*key, "time"], ignore_index=True)
    own = truth.groupby(key)
    undoes = (own.time.diff() <= 3) & (truth.side != own.side.shift())
    truth["reversed"] = undoes | undoes.shift(-1, fill_value=False)
    found = attempts[attempts.outcome == outcome].reset_index()
    pairs = found.merge(truth.reset_index(), on=[*key, "side"])
    pairs = pairs.assign(apart=abs(pairs.time_x - pairs.time_y)).query("apart <= 3")
    matched: dict[int, int] = {}
    for pair in pairs.sort_values(["reversed", "apart"]).itertuples():
        if pair.index_x not in matched and pair.index_y not in matched.values():
            matched[pair.index_x] = pair.index_y
    hit = truth.index.isin(matched.values())
    print(
        f"{name}: precision {len(matched) / len(found):.3f} of {len(found)}, recall "
        f"{hit[~truth.reversed].mean():.3f} of {(~truth.reversed).sum()}; "
        f"{hit[truth.reversed].sum()} of {truth.reversed.sum()} reversed ones found"
    )


def planted() -> None:
    for radius_m, drift_m, noise_m in (
        (600, 0.3, 0.05),
        (130, 0.4, 0.15),
        (600, 0.3, 0.25),
        (600, 0.6, 0.05),
        (600, 0.3, 0.4),
    ):
        road = Expressway(
            radius_m=radius_m, drift_m=drift_m, noise_m=noise_m, eagerness=0.02, seed=21
        )
        tracks, truth = road.simulate()
        attempts = geobn.assess_lanes(tracks).attempts
        for outcome in ("completed", "aborted"):
            name = f"radius {radius_m}, drift {drift_m}, noise {noise_m}, {outcome}"
            score(name, attempts, truth[truth.outcome == outcome], outcome)


def id_changes(rows: pd.DataFrame) -> pd.DataFrame:
    """NGSIM numbers lanes from the left."""
    key = [each for each in ("scene", "vehicle_id") if each in rows]
    step = rows.sort_values([*key, "time"]).groupby(key).lane.diff().fillna(0)
    return rows.assign(side=step.lt(0).map({True: "left", False: "right"}))[step != 0]


def beside_boosting(name: str, result: LaneRisk) -> None:
    for target, check in result.validation.items():
        rows = result.attempts.loc[check.probabilities.index, list(MEASURES)]
        features, truth = rows.replace(np.inf, 1e3).fillna(0).to_numpy(), check.actual
        line = "{auc:.3f} / {log_loss:.3f} (prior {baseline_log_loss:.3f})".format(**check.skill)
        for booster in (HistGradientBoostingClassifier, GradientBoostingClassifier):
            chances = np.zeros(len(truth))
            for test in (check.folds == number for number in np.unique(check.folds)):
                fitted = booster(random_state=0).fit(features[~test], truth[~test])
                chances[test] = fitted.predict_proba(features[test])[:, 1]
            line += f"; {roc_auc_score(truth, chances):.3f} / {log_loss(truth, chances):.3f}"
        print(f"{name} {target}, {truth.sum()} of {len(truth)}; geobn, then boosters: {line}")


def with_movingpandas(path: Path) -> None:
    rows = pd.read_csv(path)
    rows["t"] = pd.to_datetime(rows.time, unit="s")
    points = gpd.GeoDataFrame(rows, geometry=gpd.points_from_xy(rows.lon, rows.lat), crs=4326)
    # It is several times faster in metres than in degrees.
    movingpandas.TrajectoryCollection(
        points.to_crs(points.estimate_utm_crs()), "vehicle_id", t="t"
    ).add_speed()


def speed(weave: Path, folder: Path) -> None:
    tracks, roads, out = weave / "trajectories.csv.gz", weave / "roads.gpkg", folder / "out.gpkg"
    analysis = best_time(lambda: geobn.assess_lanes(tracks, roads))
    whole = best_time(lambda: geobn.assess_lanes(tracks, roads).to_file(out, overwrite=True))
    peer = best_time(lambda: with_movingpandas(tracks), 1)
    print(
        f"geobn {analysis:.1f} s, with the GeoPackage and report {whole:.1f} s; "
        f"MovingPandas {peer:.1f} s ({peer / whole:.1f}x)"
    )
    rows, random = pd.read_csv(tracks), np.random.default_rng(0)
    for copies in (1, 3, 31):
        # The same traffic in later periods, moved by a few centimetres.
        longer = pd.concat(
            rows.assign(vehicle_id=rows.vehicle_id + f"/{n}", time=(rows.time + 700 * n).round(1))
            for n in range(copies)
        )
        longer[["lon", "lat"]] += random.normal(0, 2e-7, (len(longer), 2))
        path = folder / "long.csv"
        pyarrow.csv.write_csv(pa.Table.from_pandas(longer.round(8), preserve_index=False), path)
        seconds, peak_gb, _ = run_command("lanes", path, "--roads", roads, "-o", out, "--overwrite")
        print(f"{len(longer):,} rows: the command takes {seconds:.1f} s and {peak_gb:.2f} GB")


def main() -> None:
    data = data_folder(__doc__)
    warnings.simplefilter("ignore")
    result = geobn.assess_lanes(data / "weave/trajectories.csv.gz", data / "weave/roads.gpkg")
    score("weave", result.attempts, pd.read_csv(data / "weave/lane_changes.csv"))
    beside_boosting("weave", result)
    planted()

    us101, i80 = data / "ngsim/us101_scenes.csv.gz", data / "ngsim/i80_first_minute.csv"
    scenes = pd.read_csv(us101).rename(columns={"id": "vehicle_id", "t": "time"})
    minute = pd.read_csv(i80, header=None, usecols=[0, 3, 13])
    for name, path, rows in (
        ("US-101", us101, scenes),
        ("I-80", i80, minute.set_axis(["vehicle_id", "time", "lane"], axis=1)),
    ):
        truth, scale = id_changes(rows), 1000 if name == "I-80" else 1
        for how, lanes in (("ids withheld", "none"), ("with ids", None)):
            attempts = geobn.assess_lanes(path, lane_column=lanes).attempts
            found, known = (each.assign(time=each.time / scale) for each in (attempts, truth))
            score(f"{name}, {how}", found, known)
    beside_boosting("US-101", geobn.assess_lanes(us101))
    with tempfile.TemporaryDirectory() as folder:
        speed(data / "weave", Path(folder))


if __name__ == "__main__":
    main()
