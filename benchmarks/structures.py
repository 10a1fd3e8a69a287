"""How near learned structures come to the true ones, on rows simulated from reference networks.

Distances count the pairs of variables that the two equivalence classes link differently.
"""

import sys
import warnings
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from common import data_folder

from geobn import bayes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from networks import cpdag_distance, sample


def expert(network: bayes.BayesianNetwork, kind: str, seed: int) -> dict[tuple[str, str], float]:
    """Odds of four to one on the arcs that the expert believes in, and against the rest."""
    random, true = np.random.default_rng(seed), network.edges
    every = list(permutations(network.names, 2))
    false = [arc for arc in every if arc not in true]
    false = [false[i] for i in random.permutation(len(false))[: len(true)]]
    right = random.random(len(true)) < {"helpful": 1, "fallible": 0.7}.get(kind, 0)
    believed = {a if ok else b for a, b, ok in zip(true, false, right, strict=True)}
    return {} if kind == "flat" else {arc: 0.8 if arc in believed else 0.2 for arc in every}


def distance(network: bayes.BayesianNetwork, rows: int, prior: str = "", **options) -> float:
    found = []
    for seed in range(10):
        frame = sample(network, rows, seed).sample(frac=1, axis=1, random_state=seed)
        if prior:
            options |= {"score": "i-ch", "arc_probabilities": expert(network, prior, seed)}
        found.append(cpdag_distance(bayes.learn_structure(frame, **options), network.edges))
    return float(np.mean(found))


def main() -> None:
    data = data_folder(__doc__)
    warnings.simplefilter("ignore")
    names = ("asia", "child", "insurance", "alarm")
    networks = {name: bayes.load(data / f"networks/{name}.bif") for name in names}
    runs = {
        "default": {},
        "hill climbing": {"method": "hill-climb"},
        "thick thinning, K2": {"method": "thick-thin", "score": "k2"},
        "MMHC, BDeu": {"method": "mmhc"},
        "MMHC, CH": {"method": "mmhc", "score": "ch"},
        **{
            f"MMHC, I-CH, {kind}": {"method": "mmhc", "prior": kind}
            for kind in ("helpful", "flat", "misleading")
        },
    }
    by_rows = {
        rows: {name: distance(networks["asia"], rows, **run) for name, run in runs.items()}
        for rows in (3000, 5000, 7000, 9000)
    }
    print("Asia, by rows", pd.DataFrame(by_rows), sep="\n")
    by_network = {
        name: {run: distance(each, 5000, **runs[run]) for run in list(runs)[:5]}
        for name, each in list(networks.items())[1:]
    }
    print("5,000 rows", pd.DataFrame(by_network), sep="\n")
    by_weight = {
        weight: {
            kind: np.mean(
                [
                    distance(each, 800, kind, method="mmhc", expert_weight=weight) / len(each.edges)
                    for each in networks.values()
                ]
            )
            for kind in ("helpful", "fallible", "misleading")
        }
        for weight in (0, 0.5, 1, 2, 4, 8, 16)
    }
    print(
        "Distance for each true arc at 800 rows, by lambda",
        pd.DataFrame(by_weight).round(2),
        sep="\n",
    )


if __name__ == "__main__":
    main()
