"""The report's evidence from the planner's own city: hidden cameras, and held-out routes."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from geobn.results.report import Section
from geobn.results.style import BLUE, GREY
from geobn.routes import paper
from geobn.routes.costs import Costs

FEW_READS = 100
_MEASURES = {
    "agreement": "Agreement %",
    "recall": "Its reads predicted %",
    "precision": "Predictions borne out %",
    "count_error": "Error in its count %",
}


def hidden_cameras(
    summary: dict[str, Any], cameras: pd.DataFrame, settings: dict[str, Any]
) -> list[Section]:
    heading, check = "Check: each camera hidden in turn", summary["check"]
    if settings["skip_check"]:
        return []
    if check is None:
        return [
            Section(heading, ["No trip has three reads, so there is none to hide and predict."])
        ]
    text = [
        "Each camera's reads were taken away, and the other cameras used to predict which vehicles "
        f"passed it. This rests on {check['reads']:,} reads at {check['cameras']:,} cameras, each "
        "with another before and after. The error in a hidden camera's count is a guide to the "
        "error in the flow on a road like it that has no camera. Cameras stand on main roads, so "
        "expect more on side streets.",
        f"Predictions are scored allowing for the {1 - summary['read_rate']:.0%} of passes that "
        "cameras miss, which also adds chance error to small counts.",
    ]
    if check["share_of_gaps"] < 0.99:
        text.append(f"A random {check['share_of_gaps']:.2%} of the routed gaps were used.")
    if check["reads"] < FEW_READS:
        text.append("That is too few reads to judge by.")
    rows = pd.DataFrame([check, check["fastest_path"]])[list(_MEASURES)].rename(columns=_MEASURES)
    rows.insert(0, "Routes by", ["This result", "The fastest path"])
    return [Section(heading, text, rows, _scatter(cameras.dropna(subset="check_reads")))]


def _scatter(cameras: pd.DataFrame) -> Any:
    from matplotlib.figure import Figure

    figure = Figure((9.5, 3.4), layout="constrained")
    ax = figure.subplots()
    ax.axline((0, 0), slope=1, color=GREY, lw=1, zorder=0)
    ax.plot(cameras.check_reads, cameras.check_expected, "o", color=BLUE, ms=4, alpha=0.7)
    ax.set(xlabel="Reads at the hidden camera", ylabel="Reads predicted", xlim=0, ylim=0)
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def learning(summary: dict[str, Any], model: dict[str, Any]) -> list[Section]:
    if not (record := summary["history"]):
        return []
    text = [
        f"The model was learned from {record['routes']:,} known routes ({record['km']:,.0f} km), "
        f"{record['peak_routes']:,} of which began in peak hours. It describes their drivers, who "
        "may differ from those that the cameras read."
    ]
    table, score = None, record["held_out"]
    if score is None:
        text.append("They are too few to hold some out, so the model has not been scored.")
    else:
        text.append(
            f"First it was fitted without {score['routes']:,} of them, and asked for "
            f"{score['stretches']:,} stretches of those, averaging {score['mean_km']:.1f} km, "
            "given only the two ends. Its stated probabilities were off by "
            f"{score['learned']['calibration_error']:.0%} on average."
        )
        names = {
            "learned": "Learned",
            "default": "Without learning",
            "fastest_path": "Fastest path",
        }
        rows = [(label, score[name]["f1"], score[name]["exact"]) for name, label in names.items()]
        table = pd.DataFrame(rows, columns=["Routes by", "Metres right (F1) %", "Exactly right %"])
    costs = pd.DataFrame({"Default": asdict(Costs()), "Learned": model["costs"]})
    costs.insert(0, "Cost", costs.index.str.replace("_", " ").str.capitalize())
    weights = pd.DataFrame(
        [model["peak"], model["off_peak"], *paper.WEIGHTS[::-1]],
        columns=["Road grade", "Congestion", "Motion vector", "Density"],
    )
    labels = ["Fitted, peak", "Fitted, off-peak", "Published, peak", "Published, off-peak"]
    weights.insert(0, "Weights", labels)
    walked = [
        "Only --method paper uses these. Congestion and density say nothing without --traffic."
    ]
    if score and score["paper"]["junctions"]:
        walked.append(
            "At {junctions:,} junctions of the held-out routes, fitted weights picked the road "
            "taken {fitted:.1%} of the time, and the published ones {published:.1%}.".format(
                **score["paper"]
            )
        )
    return [
        Section("Learning from known routes", text, table),
        Section("Learned costs", ["Each road also has its own small cost or discount."], costs),
        Section("The paper's weights", walked, weights),
    ]
