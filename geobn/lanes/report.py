"""The words and tables of the lane-change report."""

from typing import Any

import pandas as pd

from geobn.bayes import Validation
from geobn.bayes.drawing import draw_network
from geobn.bayes.validation import skill_table
from geobn.lanes import tables
from geobn.lanes.hot_spots import HotSpot, draw_hot_spots
from geobn.lanes.model import FOLDS, LEAST_EVENTS
from geobn.lanes.saved import Fitted
from geobn.lanes.variables import MEASURES, TARGETS
from geobn.results.report import Section, cell_text

TOP_PIECES = 10
_SHARES = {
    "attempts": "Attempts",
    "success": "Completed %",
    "low": "From %",
    "high": "To %",
}


def headline(summary: dict[str, Any], risk: pd.DataFrame | None) -> list[str]:
    if summary["format"] == "roads":
        return [
            f"Modelled the risk on {summary['modelled_pieces']:,} of {summary['pieces']:,} pieces."
        ]
    where = (
        f" by {summary['tracks']:,} tracks over {cell_text(summary['vehicle_km'])} vehicle-km"
        if risk is not None
        else ""
    )
    lines = [
        f"{summary['attempts']:,} lane-change attempts{where}: {summary['completed']:,} completed, "
        f"{summary['aborted']:,} aborted and {summary['cut_off']:,} cut off."
        + ("" if summary["conflicts"] is None else f" {summary['conflicts']:,} ended in conflict.")
    ]
    if risk is not None and risk["rank"].notna().any():
        top = risk.loc[risk["rank"].idxmin()]
        lines.append(
            f"The risk is {cell_text(summary['risk'])} conflicts per 1,000 vehicle-km overall, and "
            f"highest on segment {top.segment_id} from {top.from_m:.0f} to {top.to_m:.0f} m: "
            f"{cell_text(top.risk)} (90%: {cell_text(top.risk_low)} to {cell_text(top.risk_high)})."
        )
    return lines + [
        f"Predicting {name} from an attempt's start: AUC {each['auc']:.2f}, log-loss "
        f"{each['log_loss']:.3f} against the prior's {each['baseline_log_loss']:.3f}."
        for name, each in summary["skill"].items()
    ]


def notices(summary: dict[str, Any], rejected: pd.DataFrame, *, saved: bool) -> list[str]:
    if summary["format"] == "roads":
        return [
            "Nothing here was observed. It assumes that drivers attempt lane changes as often as "
            "in the model's survey, which a ramp or a lane drop would change."
        ]
    said = []
    asked = TARGETS if summary["conflicts"] is not None else TARGETS[:1]
    for name in (each for each in asked if each not in summary["modelled_targets"]):
        counted = name == "conflict" and "risk" in summary
        said.append(
            f"{'The saved model had' if saved else 'There are'} too few events to model {name}: it "
            f"takes {LEAST_EVENTS} attempts with it and {LEAST_EVENTS} without. "
            + (
                "The risk is counted instead."
                if counted
                else "Its probability is the overall share."
            )
        )
    said += [
        f"The network predicts {name} no better than the prior. Do not rely on its differences."
        for name, each in summary["skill"].items()
        if each["log_loss"] >= each["baseline_log_loss"]
    ]
    if summary.get("bin_numbers"):
        said.append(
            "The values were read as the paper's bin numbers. If they are SI units, use "
            "--attempt-units si."
        )
    if summary.get("local_coordinates"):
        said.append("The positions have no CRS, so they were taken as local coordinates.")
    if summary.get("share_off_roads", 0) > 0.02:
        said.append(
            f"{summary['share_off_roads']:.0%} of the distance was driven away from the roads, or "
            "against their direction, and is not on the map."
        )
    if summary.get("noise_m", 0) > 0.4:
        said.append(
            f"Positions scatter by {summary['noise_m']:.1f} m: aborts and conflicts are doubtful."
        )
    if len(rejected) > 0.05 * summary.get("samples", summary["attempts"]):
        reason = rejected.reason.mode()[0]
        said.append(f"{len(rejected):,} rows were left out, most often as: {reason}.")
    return said


def map_caption(summary: dict[str, Any], risk: pd.DataFrame) -> str:
    basis = {
        "network": "the conflicts that the network expects of the attempts made there, drawn "
        "towards the overall rate where traffic is thin",
        "counted": "the conflicts counted there, drawn towards the overall rate",
        "modelled": "the conflicts that the saved model expects at that speed and density",
    }[summary["risk_basis"]]
    site = " The map shows the site with the most attempts." if "site" in risk else ""
    return f"Each piece shows {basis}. Each direction is drawn on its right.{site}"


def ranking(risk: pd.DataFrame) -> pd.DataFrame:
    labels = {
        "rank": "Rank", "site": "Site", "segment_id": "Segment", "direction": "Way",
        "from_m": "From m", "to_m": "To m", "risk": "Risk", "risk_low": "90% from",
        "risk_high": "To", "attempts": "Attempts", "conflicts": "Conflicts",
        "vehicle_km": "Vehicle-km",
    }  # fmt: skip
    top = risk.dropna(subset="rank").nsmallest(TOP_PIECES, "rank").round({"from_m": 0, "to_m": 0})
    top = top.astype({"segment_id": "str"})
    return pd.DataFrame(top[[name for name in labels if name in top]]).rename(columns=labels)


def hot_spots(spots: list[HotSpot]) -> list[Section]:
    caption = (
        "Each line is a vehicle, in any lane. The band is about the length of the piece, in the "
        "two minutes in which it had the most conflicts."
    )
    return [Section("Hot spots", [caption], figure=draw_hot_spots(spots))] if spots else []


def conflicts(attempts: pd.DataFrame, options: Any) -> list[Section]:
    if "conflict_by" not in attempts:
        return []
    rules = {
        "time to collision": f"under {options.ttc_s:g} s",
        "required deceleration": f"over {options.drac_mps2:g} m/s²",
        "post-encroachment time": f"under {options.pet_s:g} s",
        "hard braking": f"over {options.braking_mps2:g} m/s² for a second, by the follower",
        "forced abort": f"a vehicle alongside, or within {options.forced_ttc_s:g} s of colliding",
    }
    rows = [
        (name.capitalize(), rule, int(attempts.conflict_by.str.contains(name).sum()))
        for name, rule in rules.items()
    ]
    unforced = int(((attempts.outcome == "aborted") & ~attempts.conflict).sum())
    words = (
        "A conflict is a near miss by one or more of these measures, not a crash. "
        f"{unforced:,} aborts met none of them; giving up is often the safe choice."
    )
    table = pd.DataFrame(rows, columns=["Measure", "Threshold", "Attempts"])
    return [Section("Conflicts", [words], table)]


def skill(summary: dict[str, Any], checks: dict[str, Validation], *, saved: bool) -> Section:
    count = f"{summary['modelled_attempts']:,} attempts that were seen from start to end"
    how = (
        f"The saved model, on the {count}."
        if saved
        else f"{FOLDS}-fold validation by vehicle on {count}. Bins, arcs and tables were learned "
        "anew in each fold, and only the start of an attempt was known."
    )
    return Section("Skill", [how if checks else "There are too few events."], skill_table(checks))


def network(fitted: Fitted) -> Section:
    words = (
        "The two outcomes and what they depend on directly, in metres, seconds and degrees. Arcs "
        "are associations, not causes. The conditional_tables layer holds the whole network."
    )
    return Section("The network", [words], figure=draw_network(fitted.network, {}, TARGETS))


def success(table: pd.DataFrame, speeds: pd.DataFrame | None) -> list[Section]:
    sections = []
    if len(both := table[table.by == "headway"]):
        cells = [f"{row.success:.0%} of {row.attempts:,}" for row in both.itertuples()]
        grid = both.assign(cell=cells).pivot(index="by_state", columns="state", values="cell")
        order = table.state[(table.variable == "follower_speed") & (table.by == "")]
        grid = grid.reindex(
            both.by_state.unique(), columns=[each for each in order if each in grid]
        )
        words = "The share completed. Columns are the new follower's speed (m/s)."
        heading = "Success by gap and follower speed"
        sections.append(Section(heading, [words], grid.reset_index(names="Headway (m)")))
    if len(bands := tables.speed_bands(table)):
        labels = {"headway": "Headway (m)", "speeds": "Follower's speed (m/s)", **_SHARES}
        labels["overall"] = "At any speed %"
        words = (
            "For each headway, the band with the highest lower bound on success. It was picked as "
            "the best, so it flatters: trust it only where it clearly beats any speed."
        )
        shown = bands[list(labels)].rename(columns=labels)
        sections.append(Section("Speeds at which changes succeed", [words], shown))
    for name in ("angle", "angle_rate"):
        if len(own := table[(table.variable == name) & (table.by == "")]):
            labels = {"state": MEASURES[name].label, **_SHARES}
            heading = f"Success by {MEASURES[name].label.split(' (')[0].lower()}"
            sections.append(Section(heading, [], own[list(labels)].rename(columns=labels)))
    if speeds is not None:
        shares = (speeds / speeds.sum()).map("{:.0%}".format).rename(index=str, columns=str)
        shares.loc["Attempts"] = speeds.sum().map("{:,}".format).to_numpy()
        words = "Each column is a speed of the new leader (m/s), and adds up to 100%."
        shown = shares.reset_index(names="Own speed (m/s)")
        sections.append(Section("Speed, given the new leader's", [words], shown))
    return sections
