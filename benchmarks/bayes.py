"""The Bayesian network core beside pyAgrum, pgmpy and R's bnlearn (Rscript on the path).

Each starts from its own table in memory. The slowest are timed on fewer rows and scaled.
"""

import logging
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
from common import best_time, data_folder
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.inference import VariableElimination

from geobn import bayes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from networks import hidden, random_network, sample

TARGETS = {"alarm": "HYPOVOLEMIA", "insurance": "Accident", "wide": "v0"}


def seconds(work: Callable[[], object]) -> float:
    first = best_time(work, 1)
    return first if first > 2 else min(first, best_time(work, int(min(15, 2 / first))))


class Contest:
    def __init__(self, name: str, bif: Path, folder: str) -> None:
        self.name, self.bif, self.target = name, bif, TARGETS[name]
        self.network, self.csv = bayes.load(bif), Path(folder, "data.csv")
        self.agrum = pyagrum.loadBN(str(bif))

    def data(self, rows: int, missing: float = 0) -> pd.DataFrame:
        frame = hidden(sample(self.network, rows), missing)
        frame.to_csv(self.csv, index=False)
        return frame.astype({n: pd.CategoricalDtype(self.network.states(n)) for n in frame})

    def bnlearn(self, task: str) -> float:
        script = Path(__file__).with_name("bayes_peer.R")
        command = ["Rscript", script, task, self.bif, self.csv]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)

    def learner(self) -> pyagrum.BNLearner:
        return pyagrum.BNLearner(str(self.csv), self.agrum, [""])

    def report(self, task: str, ours: Callable[[], object], **peers: float) -> None:
        mine = seconds(ours)
        listed = ", ".join(f"{name} {each:.3g}" for name, each in peers.items())
        ratio = min(peers.values()) / mine
        print(f"{self.name}, {task}: geobn {mine:.3g} s, {ratio:.1f}x ({listed})", flush=True)

    def hill_climbing(self, rows: int) -> None:
        frame, times = self.data(rows), []
        for _ in range(15 if rows < 10_000 else 2):
            learner = self.learner()
            learner.useGreedyHillClimbing().useScoreBDeu().setMaxIndegree(4)
            times.append(best_time(learner.learnDAG, 1))
        peers = {"pyAgrum": min(times), "bnlearn": self.bnlearn("hill-climb")}
        if rows < 10_000 and self.name == "insurance":
            search = HillClimbSearch("bdeu", max_indegree=4, show_progress=False)
            peers["pgmpy"] = best_time(lambda: search.fit(frame), 1)
        task = f"hill climbing, {rows:,} rows"
        self.report(task, lambda: bayes.learn_structure(frame, method="hill-climb"), **peers)

    def mmhc(self) -> None:
        frame = self.data(5000)
        peer = self.bnlearn("mmhc")
        self.report("MMHC", lambda: bayes.learn_structure(frame, method="mmhc"), bnlearn=peer)

    def posteriors(self) -> None:
        frame = self.data(10_000, 0.5).drop(columns=self.target)
        findings = [{k: v for k, v in r.items() if pd.notna(v)} for r in frame.to_dict("records")]

        def with_agrum(kind: type) -> None:
            engine = kind(self.agrum)
            engine.setNumberOfThreads(1)
            engine.setTargets({self.target})
            for each in findings:
                engine.setEvidence(each)
                engine.posterior(self.target)

        kinds = pyagrum.LazyPropagation, pyagrum.VariableElimination
        agrum = min(best_time(lambda kind=kind: with_agrum(kind), 1) for kind in kinds)
        query = VariableElimination(self.network.to_pgmpy()).query
        pgmpy = 50 * best_time(lambda: [query([self.target], each) for each in findings[:200]], 1)
        ours = lambda: self.network.predict_proba(frame, self.target)  # noqa: E731
        self.report("10,000 posteriors", ours, pyAgrum=agrum, pgmpy=pgmpy)

    def em(self) -> None:
        frame, learner = self.data(5000, 0.1), self.learner()
        learner.useEM(1e-4)
        learner.useSmoothingPrior(1)
        agrum = best_time(lambda: learner.learnParameters(self.agrum.dag()), 1)
        peers = {"pyAgrum": agrum, "bnlearn (hard EM)": self.bnlearn("em")}
        self.report("EM, 10% missing", lambda: self.network.fit(frame), **peers)

    def leave_one_out(self) -> None:
        frame = self.data(5000)
        learner, times = self.learner(), []
        learner.useSmoothingPrior(1)
        for row in frame.drop(columns=self.target).head(50).to_dict("records"):
            start = time.perf_counter()
            engine = pyagrum.VariableElimination(learner.learnParameters(self.agrum.dag()))
            engine.setEvidence(row)
            engine.posterior(self.target)
            times.append(time.perf_counter() - start)
        ours = lambda: bayes.leave_one_out(self.network, frame, self.target)  # noqa: E731
        self.report("leave-one-out", ours, pyAgrum=5000 * float(np.median(times)))


def main() -> None:
    data = data_folder(__doc__)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        alarm, insurance = (
            Contest(n, data / f"networks/{n}.bif", folder) for n in list(TARGETS)[:2]
        )
        wide = random_network(0, 20, 12, 2, least_states=12).to_file(Path(folder, "wide.bif"))
        for contest in (alarm, insurance, Contest("wide", wide, folder)):
            contest.hill_climbing(5000)
        alarm.hill_climbing(100_000)
        for task in (Contest.mmhc, Contest.posteriors, Contest.leave_one_out, Contest.em):
            task(alarm)
            task(insurance)


if __name__ == "__main__":
    main()
