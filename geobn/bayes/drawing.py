"""Pictures of a network and of its validation."""

import textwrap
from collections.abc import Collection
from itertools import cycle, product
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.path import Path

from geobn.bayes.network import BayesianNetwork, Evidence
from geobn.bayes.options import Arc
from geobn.results.report import percent
from geobn.results.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED

if TYPE_CHECKING:
    from geobn.bayes.validation import Validation

# In inches.
WIDTH, LINE, TITLE, ACROSS, BETWEEN = 2.1, 0.17, 0.24, 0.65, 0.16
MAX_BARS = 10


def _text(ax: Any, x: float, y: float, text: Any, limit: int, **look: Any) -> None:
    text = str(text)
    text = text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
    ax.text(x, y, text, va="center", color=INK, parse_math=False, zorder=4, **look)


def _columns(names: list[str], edges: list[Arc]) -> tuple[list[list[Any]], list[list[Any]]]:
    """Variables in columns, causes to the left, and each arc as the places that it passes.

    A long arc gets a place of its own in each column that it crosses, and so avoids the boxes.
    """
    graph = nx.DiGraph(edges)
    graph.add_nodes_from(names)
    depth = {n: i for i, layer in enumerate(nx.topological_generations(graph)) for n in layer}
    for name in reversed(list(nx.topological_sort(graph))):
        depth[name] = min((depth[child] - 1 for child in graph[name]), default=depth[name])
    columns: list[list[Any]] = [[] for _ in range(max(depth.values()) + 1)]
    for name in names:
        columns[depth[name]].append(name)
    routes, links = [], nx.Graph()
    for parent, child in edges:
        crossings = [(parent, child, i) for i in range(depth[parent] + 1, depth[child])]
        for place in crossings:
            columns[place[2]].append(place)
        routes.append([parent, *crossings, child])
        nx.add_path(links, routes[-1])
    # Moving each place to the mean of its neighbours untangles most crossings.
    for sweep in range(12):
        for column in columns[:: 1 if sweep % 2 else -1]:
            at = {p: (i + 0.5) / len(each) for each in columns for i, p in enumerate(each)}
            column.sort(key=lambda p: np.mean([at[n] for n in links[p]]) if p in links else 1)
    return columns, routes


def draw_network(network: BayesianNetwork, given: Evidence, only: Collection[str] = ()) -> Figure:
    """With ``only``, just those variables and their parents are drawn."""
    edges = [arc for arc in network.edges if not only or arc[1] in only]
    wanted = {*only, *(parent for parent, _ in edges)}
    names = [name for name in network.names if not only or name in wanted]
    observed = {network.names[network.index(name)] for name in given}
    bars = {name: network.ask(name, given) for name in names}
    for name, chances in bars.items():
        if len(chances) > MAX_BARS:
            bars[name] = top = chances.nlargest(MAX_BARS - 1)
            top[f"{len(chances) - len(top)} others"] = 1 - top.sum()
    height = {name: TITLE + LINE * len(chances) + 0.06 for name, chances in bars.items()}
    columns, routes = _columns(names, edges)
    corner: dict[Any, tuple[float, float]] = {}
    tallest = 0.0
    for i, column in enumerate(columns):
        tops = np.cumsum([0, *(height.get(place, 0) + BETWEEN for place in column)])
        corner |= {p: (i * (WIDTH + ACROSS), tops[j] - tops[-1] / 2) for j, p in enumerate(column)}
        tallest = max(tallest, tops[-1])
    across = len(columns) * (WIDTH + ACROSS) - ACROSS
    figure = Figure((across + 0.3, tallest + 0.3))
    ax = figure.add_axes((0, 0, 1, 1))
    ax.set(xlim=(-0.15, across + 0.15), ylim=(tallest / 2 + 0.1, -tallest / 2 - 0.2))
    ax.set_axis_off()

    for route in routes:
        middles = [(corner[p][0], corner[p][1] + height.get(p, 0) / 2) for p in route]
        # Arrows into one box land apart, in the order that they come in.
        spread = np.tanh(middles[-2][1] - middles[-1][1]) * height[route[-1]] / 2.6
        middles[-1] = (middles[-1][0], middles[-1][1] + spread)
        points, steps = [(middles[0][0] + WIDTH, middles[0][1])], [Path.MOVETO]
        for x, y in middles[1:]:
            points += [(x - ACROSS / 2, points[-1][1]), (x - ACROSS / 2, y), (x, y), (x + WIDTH, y)]
            steps += [Path.CURVE4] * 3 + [Path.LINETO]
        path = Path(points[:-1], steps[:-1])
        ax.add_patch(
            FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=10, color="#66727d")
        )
    for name, chances in bars.items():
        (x, y), colour = corner[name], ORANGE if name in observed else BLUE
        ax.add_patch(Rectangle((x, y), WIDTH, height[name], fc="white", ec=colour, zorder=2))
        ax.add_patch(Rectangle((x, y), WIDTH, TITLE, fc=colour, alpha=0.18, zorder=3))
        _text(ax, x + 0.06, y + TITLE / 2, name, 26, fontsize=9, weight="bold")
        for line, (state, chance) in enumerate(chances.items()):
            middle = y + TITLE + LINE * (line + 0.65)
            _text(ax, x + 0.06, middle, state, 17, fontsize=7.5)
            _text(ax, x + 1.5, middle, percent(chance), 5, fontsize=7.5, ha="right")
            ax.add_patch(
                Rectangle((x + 1.54, middle - 0.055), 0.5 * chance, 0.11, fc=colour, zorder=3)
            )
    return figure


def shown(figure: Figure) -> Figure:
    """Hand a figure to pyplot, so that notebooks and ``show()`` display it."""
    import matplotlib.pyplot as plt

    return plt.figure(figure)


def draw_validation(validation: "Validation") -> Figure:
    counts = validation.confusion
    side = max(4.4, 0.5 * len(counts))
    figure = Figure((2.9 * side, side + 1), layout="constrained")
    roc, calibration, confusion = figure.subplots(1, 3)
    labels = [textwrap.shorten(str(s), 24, placeholder="...").replace("$", r"\$") for s in counts]
    for ax in (roc, calibration):
        ax.plot([0, 1], [0, 1], color=GREY, ls="--")
    looks = cycle(product(["-", "--", ":"], [BLUE, ORANGE, GREEN, RED, PURPLE, INK]))
    for (state, auc), label in zip(validation.auc.items(), labels, strict=True):
        dashes, colour = next(looks)
        curve, bands = validation.roc(state), validation.calibration(state)
        roc.plot(
            curve.false_positive_rate,
            curve.true_positive_rate,
            c=colour,
            ls=dashes,
            label=f"{label} ({auc:.2f})",
        )
        calibration.scatter(
            bands.stated, bands.observed, c=colour, s=8 + 250 * bands.rows / bands.rows.sum()
        )
    roc.set(title="ROC (AUC)", xlabel="False positive rate", ylabel="True positive rate")
    figure.legend(loc="outside lower center", ncols=6, fontsize=8, frameon=False)
    calibration.set(title="Calibration (area shows rows)", xlabel="Stated", ylabel="Observed")
    confusion.imshow(counts, cmap="Blues", vmin=0, vmax=2 * counts.to_numpy().max())
    for (row, column), count in np.ndenumerate(counts):
        confusion.text(column, row, f"{count or ''}", ha="center", va="center", fontsize=8)
    confusion.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
    confusion.set_yticks(range(len(labels)), labels)
    confusion.set(title="Confusion", xlabel="Predicted", ylabel="Actual")
    figure.suptitle(
        "Log-loss {log_loss:.3f} (prior {baseline_log_loss:.3f}), accuracy {accuracy:.1%} "
        "(prior {baseline_accuracy:.1%})".format(**validation.skill)
    )
    return figure
