"""What the report says about sites, the data and the model."""

from typing import Any

import geopandas as gpd
import pandas as pd

from geobn import bayes
from geobn.bayes.drawing import draw_network, draw_validation
from geobn.bayes.validation import SKILL_LABELS, skill_table
from geobn.parking.saved import Fitted
from geobn.results.report import Section, cell_text

LISTED = 25
NOTHING_STANDS_OUT = (
    "Nothing stands out from other parking crashes by more than chance, so no countermeasure is "
    "singled out. Visit the site."
)
TITLES = {"damage": "damage", "crash_type": "crash type"}


def has_skill(skill: dict[str, float]) -> bool:
    return skill["auc"] >= 0.53 and skill["log_loss"] < 0.995 * skill["baseline_log_loss"]


def headline(summary: dict[str, Any]) -> list[str]:
    sites = f"{summary['sites']:,} {summary['site_kind']}s"
    if not summary["crashes"]:
        return [f"Modelled {sites} with no history, from their size alone, by a saved model."]
    match = summary["match"]
    lines = [
        f"Ranked {sites} from {summary['crashes']:,} parking crashes over {summary['years']:.2f} "
        f"years. "
        f"{match['matched'] + match['ambiguous']:,} crashes lie at one ({match['ambiguous']:,} "
        f"of them "
        f"between two), {match['unmatched']:,} at none, and {match['no_position']:,} have no "
        f"position.",
        f"Sites with something over-represented: {summary['sites_with_findings']:,}. "
        f"Rows left out: {summary['rejected']:,}.",
    ]
    for key, basis in (
        ("skill", "the whole record"),
        ("skill_from_conditions", "conditions alone"),
    ):
        for target, skill in summary[key].items():
            verdict = "predicts" if skill["auc"] >= 0.65 else "weakly predicts"
            verdict = verdict if has_skill(skill) else "has no skill at predicting"
            lines.append(
                f"From {basis}, the model {verdict} {TITLES[target]}: AUC {skill['auc']:.2f}, "
                f"log-loss {skill['log_loss']:.3f} against the prior's "
                f"{skill['baseline_log_loss']:.3f}."
            )
    return lines


def notices(summary: dict[str, Any], layers: dict[str, pd.DataFrame]) -> list[str]:
    if not summary["crashes"]:
        return []
    checked, short = summary["match"]["to_check"], summary["years"] < 0.9
    said = {
        "These are hot spots found from the crashes, not mapped lots.": summary["site_kind"]
        == "hot spot",
        f"{checked:,} crashes are stacked on what looks like a default geocode. They are in the "
        "to_check layer, and in no site's rank.": checked,
        "The crashes have no dates, so they are taken as one year's. Correct that with "
        "--years.": not summary["dated"],
        "Yearly figures are scaled up from less than a year, so miss the seasons.": short,
        "No injury column was found, so every crash counts as damage only.": summary[
            "injury_crashes"
        ]
        is None,
        "No damage is given, so costs are in average crashes and not dollars.": not summary[
            "damage_assumption"
        ],
        "There are too few crashes to learn or check a network. Sites are ranked without "
        "one.": not summary["skill"],
    }
    return [text for text, applies in said.items() if applies]


def _about(cost: float) -> str:
    """Three figures, since more would claim what is not known."""
    return cell_text(float(f"{cost:.3g}"))


def _range(low: float, high: float, digits: int) -> str:
    return f"{low:,.{digits}f} to {high:,.{digits}f}"


def ranking(summary: dict[str, Any], sites: pd.DataFrame) -> Section:
    top = sites.head(LISTED)
    table = {
        "Rank": top["rank"],
        "Site": (top.site_id + " " + top.name).str.strip(),
        "Crashes": top.crashes,
        "With injury": top.injury_crashes,
        "Expected a year": top.expected_crashes.round(1),
        "Cost a year": top.expected_cost.map(lambda cost: float(f"{cost:.3g}")),
        "90% interval": top.expected_cost_low.map(_about)
        + "\N{EN DASH}\N{WORD JOINER}"
        + top.expected_cost_high.map(_about),
        "Over-represented": top.factors,
    }
    method = (
        "Each site's record is drawn towards that of sites like it, since one bad year is partly "
        "chance. "
        f"An injury crash counts as {summary['injury_factor']:g} average crashes, which is an "
        f"assumption. "
        "Where intervals overlap, the order is not settled."
    )
    return Section(
        "Sites to fix first", [method, summary.get("damage_assumption", "")], pd.DataFrame(table)
    )


def measures(countermeasures: pd.DataFrame) -> Section:
    table = countermeasures[["rank", "site_id", "measure", "evidence"]].head(2 * LISTED)
    words = (
        "Each is listed only where the site's own crashes differ from the rest by more than chance."
        if len(table)
        else "No site's crashes differ from the rest by enough to call for one."
    )
    labels = ["Rank", "Site", "Countermeasure", "Evidence"]
    return Section("Countermeasures", [words], table.set_axis(labels, axis=1))


def data(summary: dict[str, Any], layers: dict[str, pd.DataFrame]) -> list[Section]:
    crashes, sections = layers["crashes"], []
    if summary["injury_crashes"] is not None and "crash_type" in crashes:
        hurt = (
            crashes.groupby("crash_type")
            .injured.agg(["size", "sum", "mean"])
            .nlargest(12, "sum")
            .reset_index()
        )
        words = (
            f"{summary['injury_crashes']:,} crashes hurt somebody. Damage says little about that."
        )
        sections.append(
            Section(
                "Injuries",
                [words],
                hurt.set_axis(["Crash type", "Crashes", "With injury", "Share %"], axis=1),
            )
        )
    degrees = layers["to_check"].to_crs(4326)
    stacks = pd.DataFrame(
        {
            "Position to check": [f"{p.y:.5f}, {p.x:.5f}" for p in degrees.geometry],
            "Crashes": degrees.crashes,
        }
    )
    words = (
        f"{summary['stacked']:,} crashes share their coordinates with four or more others, as "
        f"happens when "
        "police map a lot by its address. Crashes without a position or a site still inform the "
        "model."
    )
    corrections = 'Correct these with --columns "role=COLUMN". No other column was used.'
    taken = layers["variables"].set_axis(["Taken for", "Input", "Column", "Stage", "Use"], axis=1)
    return [
        *sections,
        Section("Positions", [words], stacks),
        Section("Columns", [corrections], taken),
    ]


def model(
    summary: dict[str, Any],
    fitted: Fitted,
    checks: dict[str, bayes.Validation],
    comparison: pd.DataFrame | None,
    *,
    saved: bool,
) -> list[Section]:
    if (network := fitted.network) is None:
        return []
    how = (
        "The saved model, on these crashes."
        if saved
        else (
            f"Ten-fold validation on {summary['modelled_crashes']:,} crashes, with every step "
            f"repeated inside each fold."
        )
    )
    arcs = bayes.strength_of_influence(network).set_axis(
        ["From", "To", "Bits", "Mean influence", "Largest"], axis=1
    )
    caution = (
        "Arcs and effects are associations among reported crashes. They do not show causes, "
        "nor how often crashes happen."
    )
    sections = [
        Section("Skill", [how], skill_table(checks)),
        Section("The network", [caution], arcs, draw_network(network, {})),
    ]
    if comparison is not None:
        table = comparison[["model", "target", *SKILL_LABELS]].rename(
            columns=SKILL_LABELS | {"model": "Model", "target": "Target"}
        )
        sections.append(
            Section(
                "Other models", ["Binnings differ only where a variable is a measurement."], table
            )
        )
    for target in (name for name in TITLES if name in network.names):
        sections += _drivers(
            network, target, fitted.worth if target == "damage" else None, checks.get(target)
        )
    return sections


def _drivers(
    network: bayes.BayesianNetwork,
    target: str,
    worth: dict[str, float] | None,
    check: bayes.Validation | None,
) -> list[Section]:
    title, prior = TITLES[target], network.ask(target)
    telling = bayes.sensitivity_to_findings(network, target).query("bits > 1e-4").reset_index()
    figure = None if check is None else draw_validation(check)
    words = [] if len(telling) else ["Next to nothing does."]
    sections = [
        Section(
            f"What tells of {title}",
            words,
            telling.set_axis(["Variable", "Bits", "Largest swing %"], axis=1),
            figure,
        )
    ]
    if telling.empty:
        return sections
    effects = bayes.effects(network, target, values=worth).loc[telling.variable]
    effects = effects[effects.probability >= 0.01]
    shift = effects.posterior - prior
    table = pd.DataFrame(
        {
            "Finding": [f"{a} = {b}" for a, b in effects.index],
            "Of crashes %": effects.probability.to_numpy(),
        }
    )
    if worth:
        table["Expected damage"] = effects.expected.to_numpy()
        chains = bayes.rank_chains(network, target, worth, longest=3, least_probability=0.005).head(
            10
        )
        chains = chains[["chain", "expected", "probability"]].set_axis(
            ["Chain", "Expected damage", "Of crashes %"], axis=1
        )
        mean = f"The mean is {prior @ pd.Series(worth):,.0f}."
        levers = bayes.sensitivity_to_parameters(network, target, prior.index[-1]).head(5)
        return [
            *sections,
            Section("Damage by single factors", [mean], table.nlargest(12, "Expected damage")),
            Section("Costliest chains", table=chains),
            Section(
                "Sensitivity",
                [f"The probabilities that most move the chance of {prior.index[-1]}."],
                levers.rename(columns=str.capitalize),
            ),
        ]
    table["Makes likelier"] = shift.idxmax(axis=1).to_numpy()
    table["By points %"] = shift.max(axis=1).to_numpy()
    return [
        *sections,
        Section("Crash type by single factors", table=table.nlargest(12, "By points %")),
    ]


def diagnosis(site: Any, crs: Any) -> list[str]:
    centre = gpd.GeoSeries([site.geometry.representative_point()], crs=crs).to_crs(4326)[0]
    return [
        f"A {site.kind} at {centre.y:.5f}, {centre.x:.5f}, with {site.crashes:,} crashes, "
        f"{site.injury_crashes:,} of them with injury.",
        f"Expected a year: {site.expected_crashes:.1f} crashes "
        f"({_range(site.expected_crashes_low, site.expected_crashes_high, 1)}), "
        f"costing {_about(site.expected_cost)} ({_about(site.expected_cost_low)} to "
        f"{_about(site.expected_cost_high)}). Intervals hold 90%.",
        f"Likely crash types: {site.crash_types}." if site.crash_types else "",
    ]


def site_page(site: Any, findings: pd.DataFrame, measures: pd.DataFrame, crs: Any) -> Section:
    evidence = findings.evidence[findings.site_id == site.site_id]
    paragraphs = [
        *diagnosis(site, crs),
        f"Over-represented here, as associations: {'; '.join(evidence)}."
        if len(evidence)
        else NOTHING_STANDS_OUT,
    ]
    table = measures.loc[measures.site_id == site.site_id, ["measure", "evidence"]]
    return Section(
        f"{site.rank}. {site.site_id} {site.name}",
        paragraphs,
        table.set_axis(["Countermeasure", "Evidence"], axis=1),
        new_page=True,
    )
