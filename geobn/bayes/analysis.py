"""What drives a target: influence, sensitivity, single findings and chains of them.

All of these describe associations in the network. None shows that a change would cause anything.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray
from geobn.bayes.inference import Query
from geobn.bayes.information import mutual_information
from geobn.bayes.network import BayesianNetwork, Evidence
from geobn.bayes.variables import Codes
from geobn.errors import InputError

MAX_SCENARIOS = 1_000_000


def _scenarios(
    network: BayesianNetwork, variables: Sequence[int], target: int, given: Codes
) -> tuple[Codes, FloatArray, FloatArray]:
    """Every combination of some variables' states, its probability, and the target's posterior."""
    states = np.indices([network.sizes[each] for each in variables], np.int16).reshape(
        len(variables), -1
    )
    codes = np.repeat(given, states.shape[1], axis=1)
    codes[list(variables)] = states
    posterior, log_evidence = network.infer(codes, target)
    if np.isneginf(log_evidence).all():
        raise InputError("In this network those findings cannot occur together.")
    weight = np.exp(log_evidence - log_evidence.max())
    return states, weight / weight.sum(), posterior


def _findings(
    network: BayesianNetwork, target: str, given: Evidence | None
) -> Iterator[tuple[int, FloatArray, FloatArray]]:
    codes, index = network.encode_one(given), network.index(target)
    for variable in np.flatnonzero(codes[:, 0] < 0).tolist():
        if variable != index:
            yield variable, *_scenarios(network, [variable], index, codes)[1:]


def _bits(chance: FloatArray, posterior: FloatArray) -> float:
    return float(mutual_information(chance[:, None] * np.nan_to_num(posterior)))


def strength_of_influence(network: BayesianNetwork) -> pd.DataFrame:
    """For each arc, how far the child's distribution moves when the parent changes state.

    Distances are Euclidean, scaled to at most 1, over all pairs of the parent's states and all
    states of the other parents. ``bits`` is the pair's mutual information in the network.
    """
    rows, nothing = [], network.encode_one(None)
    for child, parents in enumerate(network.parents):
        for axis, parent in enumerate(parents):
            by_state = np.moveaxis(network.tables[child], axis, 0)
            apart = [np.linalg.norm(a - b, axis=-1) for a, b in combinations(by_state, 2)]
            distance = np.array(apart or [0]) / np.sqrt(2)
            bits = _bits(*_scenarios(network, [parent], child, nothing)[1:])
            rows.append(
                (network.names[parent], network.names[child], bits, distance.mean(), distance.max())
            )
    table = pd.DataFrame(rows, columns=["parent", "child", "bits", "strength", "largest"])
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def effects(
    network: BayesianNetwork,
    target: str,
    *,
    values: Evidence | None = None,
    given: Evidence | None = None,
) -> pd.DataFrame:
    """The target's distribution after each single finding, with that finding's own probability.

    With ``values`` for the target's states, also its expected value. The columns have two levels,
    so that no state's name can clash.
    """
    found = list(_findings(network, target, given))
    labels = [
        (network.names[i], state) for i, _, _ in found for state in network.variables[i].states
    ]
    states = network.states(target)
    posterior = np.vstack([np.empty((0, len(states))), *(each for _, _, each in found)])
    columns = {("probability", ""): np.concatenate([[], *(chance for _, chance, _ in found)])}
    if values is not None:
        columns["expected", ""] = posterior @ network.values_of(target, values)
    columns |= {("posterior", state): posterior[:, i] for i, state in enumerate(states)}
    return pd.DataFrame(columns, pd.MultiIndex.from_tuples(labels, names=["variable", "state"]))


def sensitivity_to_findings(
    network: BayesianNetwork, target: str, *, given: Evidence | None = None
) -> pd.DataFrame:
    """What learning each variable would tell: bits, and the most that any probability can swing."""
    rows = [
        (
            network.names[variable],
            _bits(chance, posterior),
            np.ptp(posterior[chance > 0], axis=0).max(),
        )
        for variable, chance, posterior in _findings(network, target, given)
    ]
    table = pd.DataFrame(rows, columns=["variable", "bits", "swing"]).set_index("variable")
    return table.sort_values("bits", ascending=False, kind="stable")


def sensitivity_to_parameters(
    network: BayesianNetwork, target: str, state: object, *, given: Evidence | None = None
) -> pd.DataFrame:
    """The derivative of P(target = state | given) by each probability in each table.

    The rest of that row of the table gives way in proportion, or evenly if it is all zero.
    """
    chance = network.ask(target, given).iloc[network.encode_one({target: state}).max()]
    if chance == 0:
        raise InputError(f'"{target}" cannot be "{state}" here. Ask about another of its states.')
    with_it, without = (
        Query(network.parents, network.sizes, network.encode_one(each)).gradient(network.tables)[0]
        for each in ({**(given or {}), target: state}, given)
    )
    rows = []
    for index, (own, table) in enumerate(zip(network.variables, network.tables, strict=True)):
        slope = chance * (with_it[index] - without[index])
        others = 1 - np.eye(len(own.states))
        share = table[..., None, :] * others
        share = np.where(share.any(axis=-1, keepdims=True), share, others)
        share /= share.sum(axis=-1, keepdims=True).clip(1e-300)
        derivative = slope - (share * slope[..., None, :]).sum(axis=-1)
        parents = [network.variables[each] for each in network.parents[index]]
        cells = product(*([f"{p.name}={s}" for s in p.states] for p in parents), own.states)
        rows += [
            (own.name, cell[-1], ", ".join(cell[:-1]), value, change)
            for cell, value, change in zip(cells, table.flat, derivative.flat, strict=True)
        ]
    result = pd.DataFrame(rows, columns=["variable", "state", "parents", "value", "derivative"])
    return result.sort_values(
        "derivative", key=abs, ascending=False, kind="stable", ignore_index=True
    )


def rank_chains(
    network: BayesianNetwork,
    target: str,
    values: Evidence,
    *,
    longest: int = 5,
    least_probability: float = 0.001,
) -> pd.DataFrame:
    """Scenarios along each chain of arcs into the target, by the target's expected value.

    Those rarer than ``least_probability`` are left out, since they rest on next to no data.
    """
    index, worth = network.index(target), network.values_of(target, values)
    chains: list[tuple[int, ...]] = [(parent,) for parent in network.parents[index]]
    count = 0
    for chain in chains:
        if (count := count + prod(network.sizes[each] for each in chain)) > MAX_SCENARIOS:
            raise InputError(f"The chains hold over {MAX_SCENARIOS:,} scenarios. Lower longest.")
        if len(chain) < longest:
            chains += [(parent, *chain) for parent in network.parents[chain[0]]]
    rows = []
    for chain in chains:
        states, chance, posterior = _scenarios(network, chain, index, network.encode_one(None))
        variables = [network.variables[each] for each in chain]
        for row in np.flatnonzero((chance >= least_probability) & (chance > 0)):
            findings = {v.name: v.states[s] for v, s in zip(variables, states[:, row], strict=True)}
            text = " -> ".join(f"{name}={state}" for name, state in findings.items())
            rows.append((text, posterior[row] @ worth, chance[row], findings))
    table = pd.DataFrame(rows, columns=["chain", "expected", "probability", "findings"])
    return table.sort_values("expected", ascending=False, kind="stable", ignore_index=True)
