"""Random Bayesian networks, and brute force on them."""

from itertools import product

import numpy as np
import pandas as pd

from geobn.bayes import BayesianNetwork
from geobn.bayes.variables import Variable


def random_network(seed, count=6, most_states=3, most_parents=3, least_states=2):
    random = np.random.default_rng(seed)
    sizes = random.integers(least_states, most_states + 1, count)
    parents = [
        tuple(sorted(random.permutation(i)[: random.integers(most_parents + 1)].tolist()))
        for i in range(count)
    ]
    tables = [
        random.dirichlet(np.full(size, 0.6), tuple(sizes[list(own)]))
        for size, own in zip(sizes, parents, strict=True)
    ]
    variables = [Variable(f"v{i}", tuple("abcdefghijkl"[:size])) for i, size in enumerate(sizes)]
    return BayesianNetwork(tuple(variables), tuple(parents), tuple(tables))


def joint(network):
    """Every complete row, with its probability in the column p."""
    rows = []
    for codes in product(*map(range, network.sizes)):
        cells = zip(network.tables, network.parents, codes, strict=True)
        chance = np.prod([table[(*(codes[p] for p in own), code)] for table, own, code in cells])
        rows.append([*(v.states[c] for v, c in zip(network.variables, codes, strict=True)), chance])
    return pd.DataFrame(rows, columns=[*network.names, "p"])


def matching(table, row):
    return table[(table[row.dropna().index] == row.dropna()).all(axis=1)]


def sample(network, rows, seed=0):
    random, codes = np.random.default_rng(seed), {}
    while len(codes) < len(network.names):
        for i, own in enumerate(network.parents):
            if i not in codes and all(p in codes for p in own):
                below = network.tables[i][tuple(codes[p] for p in own)].cumsum(axis=-1)[..., :-1]
                codes[i] = (below < random.random((rows, 1))).sum(axis=1)
    return pd.DataFrame(
        {v.name: np.array(v.states)[codes[i]] for i, v in enumerate(network.variables)}
    )


def hidden(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def cpdag_distance(first, second):
    """The pairs of variables that two DAGs' equivalence classes link differently."""
    from pgmpy.base import DAG

    def marks(edges):
        pattern = DAG(edges).to_pdag()
        directed = {frozenset(arc): arc for arc in pattern.directed_edges}
        return directed | {frozenset(arc): "open" for arc in pattern.undirected_edges}

    a, b = marks(first), marks(second)
    return sum(a.get(pair) != b.get(pair) for pair in a.keys() | b.keys())
