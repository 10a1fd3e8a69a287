"""The parking paper's five rules for pruning a learned network."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from geobn.arrays import FloatArray
from geobn.bayes import parameters
from geobn.bayes.information import shared_bits
from geobn.bayes.network import BayesianNetwork, parents_from
from geobn.bayes.options import Arc
from geobn.bayes.preparation import as_frame
from geobn.bayes.validation import leave_one_out
from geobn.jobs import Source


def simplify(
    network: BayesianNetwork,
    frame: Source,
    targets: str | Sequence[str],
    *,
    least_bits: float = 0.01,
    illogical: Collection[Arc] = (),
    required: Collection[Arc] = (),
    tolerance: float = 0.0,
    smoothing: float = 1.0,
) -> tuple[BayesianNetwork, pd.DataFrame]:
    """Return the pruned network, and a table of every arc that was tried.

    The ``illogical`` arcs go first. Then, weakest first, go arcs with less mutual information than
    ``least_bits`` (the paper has 0.7), and arcs on the weaker of two chains between the same
    variables; but only if no target's leave-one-out accuracy or AUC falls by more than
    ``tolerance`` from its best so far. Last go the variables that are left without arcs.
    """
    frame, targets = as_frame(frame), [targets] if isinstance(targets, str) else list(targets)
    targets = [network.names[network.index(target)] for target in targets]
    codes = network.encode_known(frame)
    bits = {arc: shared_bits(codes, *map(network.index, arc)) for arc in network.edges}
    graph = nx.DiGraph([arc for arc in network.edges if arc not in illogical])
    log: list[tuple[object, ...]] = [
        (*arc, bits[arc], "illogical", True) for arc in network.edges if arc in illogical
    ]

    def skill() -> FloatArray:
        parents = parents_from(graph.edges, network.variables)
        counts = parameters.count_families(codes, parents, network.sizes)
        tables = tuple(parameters.normalised(each, smoothing) for each in counts)
        trial = replace(network, parents=parents, tables=tables)
        skills = [leave_one_out(trial, frame, each, smoothing=smoothing).skill for each in targets]
        return np.array([(each["accuracy"], each["auc"]) for each in skills])

    best = skill()
    for arc in sorted(set(graph.edges) - set(required), key=lambda arc: (bits[arc], arc)):
        graph.remove_edge(*arc)
        weak = bits[arc] < least_bits
        removed = False
        if weak or _has_stronger_chain(graph, arc, bits):
            now = skill()
            if removed := bool((now >= best - tolerance - 1e-12).all()):
                best = np.maximum(best, now)
            log.append((*arc, bits[arc], "weak" if weak else "weaker chain", removed))
        if not removed:
            graph.add_edge(*arc)
    pruned = network.fit(frame, edges=graph.edges, smoothing=smoothing)
    linked = {*targets, *(name for arc in graph.edges for name in arc)}
    pruned = pruned.without([name for name in pruned.names if name not in linked], "has no arcs")
    return pruned, pd.DataFrame(log, columns=["parent", "child", "bits", "rule", "removed"])


def _has_stronger_chain(graph: nx.DiGraph, arc: Arc, bits: dict[Arc, float]) -> bool:
    """Whether some chain through the arc has a rival with no weaker link."""
    stronger = nx.DiGraph([each for each in graph.edges if bits[each] >= bits[arc]])
    ends = nx.descendants(graph, arc[1]) | {arc[1]}
    starts = (nx.ancestors(graph, arc[0]) | {arc[0]}) & set(stronger)
    return any(nx.descendants(stronger, start) & ends for start in starts)
