"""Find lane-change attempts, learn how they end, and map the risk."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import pandas as pd
from threadpoolctl import threadpool_limits

from geobn.bayes import Validation
from geobn.bayes.validation import validate_saved
from geobn.errors import InputError
from geobn.io.sources import origin_of
from geobn.io.table import Table, rejected_rows
from geobn.jobs import Progress, Source, no_progress, portion
from geobn.lanes import extraction, model, ready, risk, tables
from geobn.lanes.expert import read_expert_prior
from geobn.lanes.formats import read_samples
from geobn.lanes.hot_spots import find_hot_spots
from geobn.lanes.manoeuvres import OUTCOMES
from geobn.lanes.modelled import model_roads
from geobn.lanes.options import LaneOptions
from geobn.lanes.result import LaneRisk
from geobn.lanes.saved import Fitted, load_fitted
from geobn.lanes.survey import survey_columns
from geobn.lanes.variables import model_table
from geobn.network.job import build_network
from geobn.network.result import Network


def assess_lanes(
    trajectories: Source = None,
    roads: Source = None,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> LaneRisk:
    """Map where lane changes end in conflict, and learn under what conditions.

    Parameters
    ----------
    trajectories
        A table or point layer of vehicle, time and position; an NGSIM, highD, pNEUMA or SUMO FCD
        file; or a table of attempts. Leave it out to score roads with a saved ``model``.
    roads
        Any roads that `load_network` takes. Without them, the tracks give the centre line.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn lanes``, such as ``model="survey.gpkg"`` or ``window_min=15``.
    """
    settings = LaneOptions(roads=roads, **options)
    saved = None if settings.model is None else load_fitted(settings.model)
    inputs = {"trajectories": trajectories} if trajectories is not None else {}
    origins = {role: origin_of(each, role) for role, each in (inputs | settings.tables()).items()}
    if trajectories is None:
        return _without_survey(saved, settings, origins, progress)

    prior, prior_table = read_expert_prior(settings.expert_prior, settings.encoding)
    progress(0.0, "Reading the trajectories")
    columns = [*survey_columns(settings), *ready.COLUMNS]
    samples = read_samples(
        getattr(trajectories, "layers", {}).get("trajectories", trajectories),
        columns,
        settings.encoding,
    )
    found, summary, paper = None, dict[str, Any](), settings.preset == "paper"
    if ready.is_ready_table(samples.table, scoring=saved is not None):
        attempts, in_bins = ready.read_attempts(samples.table, settings.attempt_units)
        summary, paper = {"format": "attempts", "bin_numbers": in_bins}, paper or in_bins
    else:
        found = extraction.extract(samples, settings, portion(progress, 0.2, 0.7))
        attempts, summary = found.attempts, found.summary

    progress(0.7, "Learning the network")
    table = model_table(attempts)
    rows = model.training_rows(table)
    if saved is None:
        fitted, checks = _learn(rows, attempts, prior, paper)
    else:
        questions = {name: model.QUESTIONS[name] for name in saved.modelled}
        fitted, checks = saved, validate_saved(saved.network, rows, questions)
    attempts = attempts.join(model.predict(fitted.network, table).round(4))
    summary |= _counts(attempts, rows, fitted, checks)

    progress(0.9, "Mapping the risk")
    layers = {"attempts": attempts.drop(columns="group", errors="ignore")}
    if found:
        layers, mapped = _map(found, attempts, fitted, settings)
        summary |= mapped
        fitted = saved or _with_rates(fitted, layers["risk"])
    layers |= {
        "success": tables.success_table(rows, paper),
        "conditional_tables": tables.conditional_tables(fitted.network, rows),
        "expert_prior": prior,
        "rejected": _rejected([samples.table, prior_table], found.roads if found else None),
    }
    return LaneRisk(
        layers=layers,
        summary=summary | {"rejected": len(layers["rejected"])},
        options=settings,
        inputs=origins | (found.roads.inputs if found and found.roads else {}),
        model=fitted.to_json(),
        fitted=fitted,
        validation=checks,
        speeds=tables.speed_by_leader(rows, paper),
        hot_spots=find_hot_spots(found, layers["risk"]) if found else [],
    )


def _learn(
    rows: pd.DataFrame, attempts: pd.DataFrame, prior: pd.DataFrame, paper: bool
) -> tuple[Fitted, dict[str, Validation]]:
    beliefs = prior.set_index(["parent", "child"]).probability.to_dict()
    learner = model.Learner(model.modelled_targets(rows), beliefs, paper)
    vehicles = attempts.get("group", attempts.index.to_series())
    # Threads slow thousands of small products down, badly so on a busy machine.
    with threadpool_limits(1):
        return Fitted(learner(rows), learner.modelled), model.validate(rows, vehicles, learner)


def _counts(
    attempts: pd.DataFrame, rows: pd.DataFrame, fitted: Fitted, checks: dict[str, Validation]
) -> dict[str, Any]:
    return {
        "attempts": len(attempts),
        **{name: int((attempts.outcome == name).sum()) for name in OUTCOMES},
        "conflicts": int(attempts.conflict.sum()) if "conflict" in attempts else None,
        "modelled_attempts": len(rows),
        "modelled_targets": list(fitted.modelled),
        "skill": {name: check.skill for name, check in checks.items()},
    }


def _map(
    found: extraction.Extraction, attempts: pd.DataFrame, fitted: Fitted, options: LaneOptions
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    driving, basis = found.driving, "network" if "conflict" in fitted.modelled else "counted"
    if basis == "counted":
        attempts = attempts.assign(p_conflict=attempts.conflict.astype(float))
    pieces, on = extraction.piece_layer(found), driving.piece >= 0
    pieces["single_lane"] = driving.single_lane
    rated = risk.by_piece(pieces, driving, attempts)
    rated["basis"] = pd.Series(basis, rated.index, "str").where(rated.risk.notna())
    layers = {
        "attempts": extraction.attempt_layer(found, attempts),
        "risk": rated,
        "lanes": extraction.lane_layer(found),
    }
    if options.window_min:
        layers["risk_by_time"] = risk.by_time(
            pieces, driving, attempts, found.clock, options.window_min
        )
    observed = rated[rated.risk.notna()]
    return layers, {
        "vehicle_km": round(float(rated.vehicle_km.sum()), 3),
        "share_off_roads": round(
            float(driving.distance_m[~on].sum() / driving.distance_m.sum()), 4
        ),
        "pieces": len(rated),
        "observed_pieces": len(observed),
        "risk_basis": basis,
        "risk": round(float(1000 * rated.expected_conflicts.sum() / rated.vehicle_km.sum()), 2),
    }


def _with_rates(fitted: Fitted, rated: gpd.GeoDataFrame) -> Fitted:
    """How often drivers attempt a change, and how much risk differs from piece to piece."""
    observed = rated[rated.risk.notna()]
    if observed.empty:
        return fitted
    spread = observed.risk.var(ddof=0) / max(observed.risk.mean() ** 2, 1e-12)
    rate = float(observed.attempts.sum() / observed.vehicle_km.sum())
    # Another road differs at least as much as the surveyed pieces do.
    return replace(fitted, attempts_per_km=rate, rate_shape=float(1 / max(spread, 0.5)))


def _without_survey(
    saved: Fitted | None, options: LaneOptions, origins: dict[str, Any], progress: Progress
) -> LaneRisk:
    if saved is None or options.roads is None:
        raise InputError("Give trajectories, or else both --model and --roads.")
    roads = build_network(options.roads, options, portion(progress, 0, 0.5))
    progress(0.5, "Scoring the roads")
    rated = model_roads(roads.graph, saved, options)
    layers = {"risk": rated, "rejected": roads.rejected}
    summary = {
        "format": "roads",
        "pieces": len(rated),
        "modelled_pieces": int(rated.risk.notna().sum()),
        "risk_basis": "modelled",
        "skill": {},
        "rejected": len(roads.rejected),
    }
    return LaneRisk(
        layers=layers,
        summary=summary,
        options=options,
        inputs=origins,
        model=saved.to_json(),
        fitted=saved,
    )


def _rejected(read: list[Table], roads: Network | None) -> pd.DataFrame:
    return pd.concat([rejected_rows(read), *([roads.rejected] if roads else [])], ignore_index=True)
