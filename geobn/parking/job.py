"""Diagnose parking-lot crashes, and lay the result over sites."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geobn.bayes import BayesianNetwork
from geobn.bayes.validation import Validation, validate_saved
from geobn.errors import InputError
from geobn.io.sources import origin_of
from geobn.jobs import Progress, Source, no_progress
from geobn.parking import findings, joins, matching, model, ranking, values
from geobn.parking.layers import crash_layers, site_layers, street_names
from geobn.parking.options import ParkingOptions
from geobn.parking.records import Records, read_crashes, variable_columns
from geobn.parking.result import Diagnosis
from geobn.parking.saved import Fitted, load_fitted

DAYS_PER_YEAR = 365.25


def diagnose_parking(
    crashes: Source = None,
    sites: Source = None,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> Diagnosis:
    """Rank parking lots by expected crash cost, and say what goes wrong at each.

    Parameters
    ----------
    crashes
        The police export, as a path or (Geo)DataFrame. It may be left out with ``model``.
    sites
        Polygons of lots, or an OSM file. Without them, hot spots are found from the crashes.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn parking``, such as ``where="SITE = 9"`` or ``injury_factor=20``.
    """
    settings = ParkingOptions(sites=sites, **options)
    saved = None if settings.model is None else load_fitted(settings.model)
    if crashes is None:
        return _without_history(saved, settings)
    progress(0.0, "Reading the crashes")
    library = findings.read_library(settings)
    records, placed = _gather(crashes, settings)
    years = _years(records, settings)

    progress(0.2, "Learning the network")
    cuts = _band_damage(records, settings, saved)
    frame, dropped = model.model_table(records.frame)
    network, checks, comparison = _network(frame, records.stages, settings, saved, progress)
    worth = saved.worth if saved else _worth(network, records)

    progress(0.85, "Ranking sites")
    costs = _costs(records, network, worth)
    spaces = placed.layer.spaces.to_numpy() if "spaces" in placed.layer else None
    counts = np.bincount(placed.site[placed.site >= 0], minlength=len(placed.layer))
    lone = int((placed.match == "unmatched").sum())
    prior = ranking.fit_prior(counts, spaces, lone, years, costs)
    if saved and saved.prior.of_lots == prior.of_lots:
        prior = saved.prior
    ranked = ranking.rank_sites(
        placed.layer, placed.site, costs, prior, years, settings.injury_factor
    )
    found = findings.find(records.frame, records.stages, placed.site, library)

    layers = site_layers(
        ranked,
        found,
        [*records.tables, *filter(None, [placed.table])],
        has_dollars=costs.dollars.notna().any(),
    )
    layers |= crash_layers(records, placed, dropped, network)
    summary = _summary(layers, years, settings) | {
        "crashes": len(records.frame),
        "injury_crashes": int(costs.injured.sum()) if costs.injured.notna().any() else None,
        "match": placed.match.value_counts(sort=False).to_dict(),
        "stacked": int((placed.stack >= matching.STACK).sum()),
        "modelled_crashes": len(frame),
        "skill": {name: checks[name].skill for name in model.TARGETS if name in checks},
        "skill_from_conditions": {
            n: checks[f"{n}_from_conditions"].skill for n in model.TARGETS if n in checks
        },
        "damage_assumption": records.damage_note,
        "dated": bool(settings.years or records.extras.day.notna().any()),
    }
    fitted = Fitted(network, worth, cuts, prior)
    return Diagnosis(
        layers=layers,
        summary=summary,
        options=settings,
        inputs=_inputs(settings, crashes=crashes),
        model=fitted.to_json(),
        fitted=fitted,
        validation=checks,
        comparison=comparison,
    )


def _gather(crashes: Source, options: ParkingOptions) -> tuple[Records, matching.Sites]:
    records = read_crashes(crashes, options)
    placed = matching.assign(records.points, options)
    if options.sites is None:
        placed.layer["name"] = street_names(records, placed)
    if options.weather is not None:
        joins.join_weather(records, options)
    if options.land_use is not None:
        joins.join_land_use(records, options)
    if placed.table is not None:
        joins.take_variables(records, placed.table.subset(), placed.site, options)
    usual = {column.role: column.names for column in variable_columns(ParkingOptions())}
    wanted = {c.role for c in variable_columns(options) if usual.get(c.role) != c.names}
    if absent := wanted - set(records.frame):
        raise InputError(f'No input has values for "{min(absent)}". Check the name of its column.')
    return records, placed


def _years(records: Records, options: ParkingOptions) -> float:
    days = records.extras.day.dropna().to_numpy()
    if options.years or not days.size:
        return options.years or 1.0
    # A mistyped year must not stretch the period.
    low, high = np.quantile(days, [0.01, 0.99], method="nearest")
    margin = max(31, (high - low) / 10)
    return float(np.ptp(days[(days >= low - margin) & (days <= high + margin)]) + 1) / DAYS_PER_YEAR


def _band_damage(
    records: Records, options: ParkingOptions, saved: Fitted | None
) -> tuple[float, ...] | None:
    """Put damage in rising bands, and value each crash at its band, so that no outlier rules."""
    frame, extras, cuts = records.frame, records.extras, None
    if "damage" not in frame:
        return None
    if frame.damage.dtype.kind == "f":
        classes = frame.get("crash_type") if options.preset == "paper" else None
        frame["damage"], cuts = values.damage_bands(
            frame.damage, classes, saved.damage_cuts if saved else None
        )
    by_band = extras.dollars.groupby(frame.damage)
    extras["dollars"] = by_band.transform("mean")
    frame["damage"] = frame.damage.cat.set_categories(
        by_band.mean().sort_values(kind="stable").index.tolist()
    )
    return cuts


def _network(
    frame: pd.DataFrame,
    stages: dict[str, str],
    options: ParkingOptions,
    saved: Fitted | None,
    progress: Progress,
) -> tuple[BayesianNetwork | None, dict[str, Validation], pd.DataFrame | None]:
    if saved:
        asked = model.questions(frame, stages)
        return (
            saved.network,
            validate_saved(saved.network, frame, asked) if saved.network else {},
            None,
        )
    fixed, targets = model.with_fixed_targets(frame)
    thin = [n for n in targets if (fixed[n].value_counts() >= 2 * model.FOLDS).sum() < 2]
    if len(frame) < model.LEAST_ROWS or len(thin) == len(targets):
        return None, {}, None
    fixed = fixed.drop(columns=thin)
    pipeline = model.Pipeline(stages, paper=options.preset == "paper")
    network = pipeline(fixed)
    variables = [
        replace(
            own,
            merged={
                name: own.code_of(targets[own.name].states[i])
                for name, i in targets[own.name].merged.items()
            }
            | dict(own.merged),
        )
        if own.name in targets
        else own
        for own in network.variables
    ]
    progress(0.3, "Validating it")
    checks = model.validate(fixed, pipeline)
    comparison = (
        model.compare(fixed, pipeline, checks) if options.compare or pipeline.paper else None
    )
    return replace(network, variables=tuple(variables)), checks, comparison


def _worth(network: BayesianNetwork | None, records: Records) -> dict[str, float]:
    if network is None or "damage" not in network.names:
        return {}
    code = network.variables[network.index("damage")].encode(records.frame.damage)
    means = records.extras.dollars.groupby(code).mean()
    return {state: float(means[i]) for i, state in enumerate(network.states("damage"))}


def _costs(
    records: Records, network: BayesianNetwork | None, worth: dict[str, float]
) -> pd.DataFrame:
    costs = records.extras.assign(
        modelled_dollars=np.nan, crash_type=records.frame.get("crash_type")
    )
    if network is not None and worth:
        chances = network.infer(network.encode(records.frame), network.index("damage"))[0]
        costs["modelled_dollars"] = chances @ network.values_of("damage", worth)
    return costs


def _summary(
    layers: dict[str, pd.DataFrame], years: float, options: ParkingOptions
) -> dict[str, Any]:
    return {
        "sites": len(layers["sites"]),
        "site_kind": "hot spot" if options.sites is None else "lot",
        "sites_with_findings": layers["findings"].site_id.nunique(),
        "years": round(years, 3),
        "injury_factor": options.injury_factor,
        "rejected": len(layers["rejected"]),
    }


def _inputs(options: ParkingOptions, **given: Source) -> dict[str, Any]:
    return {role: origin_of(source, role) for role, source in (given | options.tables()).items()}


def _without_history(saved: Fitted | None, options: ParkingOptions) -> Diagnosis:
    if saved is None or options.sites is None:
        raise InputError("Give CRASHES; or --model and --sites, for lots with no history.")
    if not saved.prior.of_lots:
        raise InputError(
            "That model was fitted to hot spots, so knows nothing of lots. Use --sites."
        )
    lots, table = matching.read_lots(options)
    none = pd.DataFrame(
        columns=["dollars", "modelled_dollars", "injured", "crash_type"], dtype=float
    )
    ranked = ranking.rank_sites(
        lots, np.empty(0, np.int64), none, saved.prior, 0, options.injury_factor
    )
    layers = site_layers(
        ranked, findings.no_findings(), [table], has_dollars=saved.prior.damage != 1
    )
    return Diagnosis(
        layers=layers,
        summary=_summary(layers, 0, options) | {"crashes": 0, "skill": {}},
        options=options,
        inputs=_inputs(options),
        model=saved.to_json(),
        fitted=saved,
    )
