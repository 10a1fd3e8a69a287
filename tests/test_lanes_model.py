"""The network, the risk and the paper's tables."""

import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits
from traffic import CRS, agreement, mapped

import geobn
from geobn import InputError
from geobn.bayes.ordinal import OrdinalFamily
from geobn.demo.expressway import Expressway
from geobn.lanes.rescoring import rescore
from geobn.lanes.risk import with_interval
from geobn.lanes.variables import MEASURES
from geobn.stats import shrunk_rates


@pytest.fixture(scope="module")
def surveyed():
    return geobn.assess_lanes(mapped(Expressway(seed=8, eagerness=0.025).simulate()[0]))


@pytest.fixture(scope="module")
def attempts():
    """Success depends on the headway and the angle, and on nothing else."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.uniform(0, 9, 800) for name in ("v_c", "v_a", "v_b")})
    table = table.assign(l_ab=random.uniform(3, 30, 800), alpha=random.uniform(0, 30, 800))
    chance = expit((table.l_ab - 12) / 4 + (table.alpha - 15) / 8)
    return table.round(2).assign(outcome=(random.random(800) < chance).astype(int))


def parents(result, child):
    return {parent for parent, each in result.network.edges if each == child}


def test_a_table_of_attempts_gives_its_planted_parents_and_no_map(attempts, tmp_path):
    result = geobn.assess_lanes(attempts)
    assert parents(result, "failure") == {"headway", "angle"}
    truth = roc_auc_score(attempts.outcome, attempts.l_ab / 4 + attempts.alpha / 8)
    assert result.summary["skill"]["failure"]["auc"] == pytest.approx(truth, abs=0.025)
    assert "risk" not in result.layers
    assert "Success by gap and follower speed" in result.report()
    result.to_file(tmp_path / "out.gpkg")


def test_bin_numbers_and_si_units_give_the_papers_table_by_counting(attempts):
    numbered = attempts.assign(
        **{name: attempts[name].clip(upper=8.5) // 1 for name in ("v_c", "v_a", "v_b")},
        l_ab=attempts.l_ab.clip(upper=29) // 3 - 1,
        alpha=attempts.alpha.clip(upper=29) // 3,
        outcome=attempts.outcome.map({1: "Y", 0: "n"}),
    )
    in_si, in_bins = (geobn.assess_lanes(each, preset="paper") for each in (attempts, numbered))
    assert (in_si.summary["bin_numbers"], in_bins.summary["bin_numbers"]) == (False, True)
    pd.testing.assert_frame_equal(in_si.conditional_tables, in_bins.conditional_tables)
    cell = numbered.query("l_ab == 2 and alpha == 4").outcome
    asked = in_si.network.ask("failure", {"headway": 9, "angle": 12})["yes"]
    assert asked == pytest.approx(((cell == "n").sum() + 1) / (len(cell) + 2))
    row = in_si.success.query("by_state == '9 to 12' and state == '2 to 3'").iloc[0]
    counted = numbered.query("l_ab == 2 and v_b == 2").outcome
    assert (row.attempts, row.completed) == (len(counted), (counted == "Y").sum())


def test_the_speed_band_that_was_planted_is_named(attempts):
    banded = attempts.assign(outcome=attempts.v_b.between(3, 6, "left").astype(int))
    report = geobn.assess_lanes(banded, preset="paper").sections()
    (bands,) = (each.table for each in report if each.heading.startswith("Speeds at which"))
    assert set(bands["Follower's speed (m/s)"]) == {"3 to 6"}


def test_any_subset_with_blanks_works_and_bad_cells_are_named(attempts):
    some = attempts[["l_ab", "outcome"]].astype(object)
    some.loc[::9, "l_ab"], some.loc[1, "l_ab"], some.loc[2, "outcome"] = None, "none", None
    result = geobn.assess_lanes(some)
    assert parents(result, "failure") == {"headway"}
    assert result.rejected.row.tolist() == [3]
    some.loc[4, "outcome"] = "maybe"
    with pytest.raises(InputError, match=r"row 5.*maybe"):
        geobn.assess_lanes(some)


def test_too_few_events_are_not_fitted(attempts):
    few = pd.concat([attempts.query("outcome == 1"), attempts.query("outcome == 0").head(6)])
    result = geobn.assess_lanes(few)
    assert (parents(result, "failure"), result.summary["skill"]) == (set(), {})
    assert "too few events to model failure" in result.notices[0]


def test_shuffled_outcomes_show_no_skill(attempts):
    shuffled = attempts.assign(outcome=np.random.default_rng(1).permutation(attempts.outcome))
    skill = geobn.assess_lanes(shuffled).summary["skill"]["failure"]
    assert skill["log_loss"] == pytest.approx(skill["baseline_log_loss"], abs=0.005)


def test_the_experts_prior_moves_arcs_and_is_checked(attempts):
    prior = pd.DataFrame({"parent": ["v_c", "Angle"], "child": "outcome", "probability": [0.99, 0]})
    found = parents(geobn.assess_lanes(attempts.head(200), expert_prior=prior), "failure")
    assert found == {"speed", "headway"}
    with pytest.raises(InputError, match="does not come after"):
        geobn.assess_lanes(attempts, expert_prior=prior.assign(parent="failure", child="speed"))


def test_ordinal_table_matches_penalised_logistic_regression():
    random = np.random.default_rng(2)
    codes = random.integers(4, size=(3, 3000)).astype(np.int16)
    codes[2] = random.random(3000) < expit(0.6 * codes[0] - 1.0 * (codes[1] > 1))
    steps = np.hstack([each[:, None] > np.arange(3) for each in codes[:2]])
    peer = LogisticRegression(C=1 / 1.5).fit(steps, codes[2]).predict_proba(steps)[:, 1]
    table = OrdinalFamily(codes, [4, 4, 2], 2).table((0, 1))
    np.testing.assert_allclose(table[codes[0], codes[1], 1], peer, atol=0.015)


def test_shrunk_rates_beat_raw_ones_and_their_intervals_hold():
    random = np.random.default_rng(3)
    truth, exposure = random.gamma(2, 0.1, 3000), random.uniform(1, 30, 3000)
    events = random.poisson(truth * exposure).astype(float)
    mean, shape = shrunk_rates(events, exposure)
    assert np.mean((mean - truth) ** 2) < 0.6 * np.mean((events / exposure - truth) ** 2)
    rows = with_interval(1000 * mean, shape)
    held = (rows.risk_low < 1000 * truth) & (1000 * truth < rows.risk_high)
    assert held.mean() == pytest.approx(0.9, abs=0.03)


def test_risk_adds_up_to_the_conflicts_that_the_network_expects(surveyed):
    risk, found = surveyed.risk, surveyed.attempts
    assert risk.attempts.sum() == len(found)
    assert (risk.risk @ risk.vehicle_km) / 1000 == pytest.approx(found.p_conflict.sum(), rel=0.03)
    assert found.p_conflict.sum() == pytest.approx(found.conflict.sum(), rel=0.1)
    assert (risk.to_m - risk.from_m).between(40, 60).all()
    assert "room" in parents(surveyed, "conflict") | parents(surveyed, "failure")


def test_the_order_of_rows_changes_nothing_and_both_styles_are_stored(surveyed, tmp_path):
    tracks = mapped(Expressway(seed=8, eagerness=0.025).simulate()[0]).sample(
        frac=1, random_state=0
    )
    pd.testing.assert_frame_equal(geobn.assess_lanes(tracks).risk, surveyed.risk)
    with closing(sqlite3.connect(surveyed.to_file(tmp_path / "out.gpkg"))) as database:
        query = "SELECT styleName, useAsDefault FROM layer_styles WHERE f_table_name = 'risk'"
        assert dict(database.execute(query)) == {
            "Conflicts per 1,000 vehicle-km": 1,
            "Probability of failure": 0,
        }


def test_a_saved_model_scores_a_new_survey_and_roads_with_none(surveyed, tmp_path):
    path = surveyed.to_file(tmp_path / "model.gpkg")
    again = geobn.assess_lanes(Expressway(seed=9, seconds=200).simulate()[0], model=path)
    assert again.network.edges == surveyed.network.edges
    assert again.summary["skill"]["conflict"]["auc"] > 0.8

    lines = [shapely.LineString([(5e5, y), (5e5 + 100, y)]) for y in (5e6, 5e6 + 99, 5e6 + 199)]
    traffic = {"speed": [54, 54, None], "density": [8, 40, None], "oneway": "yes"}
    result = geobn.assess_lanes(
        roads=gpd.GeoDataFrame(traffic, geometry=lines, crs=CRS), model=path
    )
    rate = len(surveyed.attempts) / surveyed.risk.vehicle_km.sum()
    expected = [
        1000 * rate * surveyed.network.ask("conflict", {"speed": 15, "density": each})["yes"]
        for each in (8, 40)
    ]
    np.testing.assert_allclose(result.risk.risk[::2], [*expected, np.nan], rtol=0.01)
    assert result.risk.basis[::2].fillna("").tolist() == ["modelled", "modelled", ""]
    result.to_file(tmp_path / "roads.gpkg")
    with pytest.raises(InputError, match="--model and --roads"):
        geobn.assess_lanes(model=path)


def test_less_room_for_everyone_raises_the_risk(surveyed):
    tight, wide = (
        rescore(surveyed.risk, surveyed.attempts, surveyed.fitted, {"room": metres}).risk
        for metres in (-3, 40)
    )
    assert tight.mean() > surveyed.risk.risk.mean() > wide.mean()


def boosting_auc(result):
    check = result.validation["failure"]
    rows = result.attempts.loc[check.probabilities.index, list(MEASURES)].replace(np.inf, 1e3)
    chances = np.zeros(len(rows))
    for test in (check.folds == number for number in np.unique(check.folds)):
        booster = HistGradientBoostingClassifier().fit(rows[~test], check.actual[~test])
        chances[test] = booster.predict_proba(rows[test])[:, 1]
    return roc_auc_score(check.actual, chances)


@pytest.mark.parametrize("name", ["weave/trajectories.csv.gz", "ngsim/us101_scenes.csv.gz"])
def test_failure_is_predicted_about_as_well_as_by_boosting(shared, name):
    result = geobn.assess_lanes(shared / "data" / name)
    skill = result.summary["skill"]["failure"]
    with threadpool_limits(1):
        assert skill["auc"] >= boosting_auc(result) - 0.03
    assert skill["log_loss"] < skill["baseline_log_loss"]


@pytest.mark.parametrize("radius_m", [1e9, 200])
def test_weave_changes_match_the_simulators_record_straight_and_bent(shared, radius_m):
    rows = pd.read_csv(shared / "data/weave/trajectories.csv.gz")
    points = gpd.points_from_xy(rows.lon, rows.lat, crs=4326).to_crs(32649)
    bent = Expressway(radius_m=radius_m).position(points.x - 310_000, points.y - 3_790_000)
    tracks = rows[["vehicle_id", "time", "length"]].assign(x=bent[:, 0], y=bent[:, 1])
    truth = pd.read_csv(shared / "data/weave/lane_changes.csv").assign(outcome="completed")
    precision, recall = agreement(geobn.assess_lanes(tracks).attempts, truth, "completed")
    # Changes that were reversed within 3 s count against the recall here.
    assert precision >= 0.95
    assert recall >= 0.85
