"""Chicago's parking model beside pyAgrum and gradient boosting; and a million crashes."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
from common import best_time, data_folder, run_command
from sklearn.ensemble import HistGradientBoostingClassifier

import geobn
from geobn.parking import model


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """States that pyAgrum reads as labels, with "?" for missing."""
    codes = frame.apply(lambda column: pd.factorize(column, sort=True)[0])
    return ("s" + codes.astype("str")).mask(codes < 0, "?")


def agrum_network(rows: pd.DataFrame, template: pyagrum.BayesNet, score: str) -> pyagrum.BayesNet:
    learner = pyagrum.BNLearner(rows, template)
    learner.useGreedyHillClimbing()
    getattr(learner, f"useScore{score}")()
    dag = learner.learnDAG()
    learner = pyagrum.BNLearner(rows, template)
    learner.useSmoothingPrior(1)
    return learner.learnParameters(dag)


def agrum_losses(frame: pd.DataFrame, fold: np.ndarray, score: str) -> dict[str, float]:
    """Its search takes no missing values, so for it they are a state."""
    text = as_text(frame).replace("?", "unknown")
    template, losses = pyagrum.BayesNet(), {target: [] for target in model.TARGETS}
    for name in text:
        template.add(pyagrum.LabelizedVariable(name, name, sorted(set(text[name]))))
    for number in range(model.FOLDS):
        network = agrum_network(text[fold != number], template, score)
        engine = pyagrum.VariableElimination(network)
        for row in text[fold == number].to_dict("records"):
            for target, found in losses.items():
                engine.setEvidence({name: state for name, state in row.items() if name != target})
                found.append(-np.log(engine.posterior(target)[{target: row[target]}]))
    return {target: round(float(np.mean(found)), 4) for target, found in losses.items()}


def agrum_same_steps(frame: pd.DataFrame, fold: np.ndarray) -> None:
    """In each fold: search, EM over missing values, and four questions for each held-out row."""
    text, template = as_text(frame), pyagrum.BayesNet()
    for name in text:
        template.add(pyagrum.LabelizedVariable(name, name, sorted(set(text[name]) - {"?"})))
    filled = text.apply(lambda column: column.mask(column == "?", column[column != "?"].mode()[0]))
    for number in range(model.FOLDS):
        dag = agrum_network(filled[fold != number], template, "K2").dag()
        learner = pyagrum.BNLearner(text[fold != number], template, ["?"])
        learner.useEM(1e-3)
        learner.useSmoothingPrior(1)
        engine = pyagrum.VariableElimination(learner.learnParameters(dag))
        for row in text[fold == number].to_dict("records"):
            for target in 2 * model.TARGETS:
                engine.setEvidence({k: v for k, v in row.items() if k != target and v != "?"})
                engine.posterior(target)


def boosting_loss(frame: pd.DataFrame, fold: np.ndarray, target: str) -> float:
    codes = frame.apply(lambda column: pd.factorize(column, sort=True)[0] + 1)
    features, truth, losses = codes.drop(columns=target), codes[target] - 1, []
    for number in range(model.FOLDS):
        booster = HistGradientBoostingClassifier(
            learning_rate=0.05,
            max_depth=3,
            l2_regularization=10,
            categorical_features=list(features),
            random_state=0,
        ).fit(features[fold != number], truth[fold != number])
        chances = booster.predict_proba(features[fold == number])
        losses += list(-np.log(chances[np.arange(len(chances)), truth[fold == number]]))
    return round(float(np.mean(losses)), 4)


def a_million(crashes: pd.DataFrame) -> None:
    """Real rows drawn again, and scattered by about 30 m."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for count in (100_000, 1_000_000):
            rows = crashes.sample(count, replace=True, random_state=0)
            rows[["longitude", "latitude"]] += random.normal(0, 3e-4, (count, 2))
            rows.to_csv(table := Path(folder, "crashes.csv"), index=False, float_format="%.6f")
            seconds, peak_gb, _ = run_command(
                "parking", table, "-o", Path(folder, "o.gpkg"), "--overwrite"
            )
            print(
                f"{count:,} simulated parking crashes: {seconds:.1f} s, {peak_gb:.2f} GB",
                flush=True,
            )


def main() -> None:
    path = data_folder(__doc__) / "chicago/parking_crashes_2022.csv"
    warnings.simplefilter("ignore")
    result = geobn.diagnose_parking(path)
    stages = dict(zip(result.variables.role, result.variables.stage, strict=True))
    frame = result.crashes[[name for name in result.crashes if stages.get(name)]]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    frame = model.with_fixed_targets(frame)[0]
    checks = model.validate(frame, model.Pipeline(stages))
    fold = checks["damage"].folds
    print("geobn", {target: round(checks[target].skill["log_loss"], 4) for target in model.TARGETS})
    for score in ("BDeu", "BIC", "K2"):
        print("pyAgrum", score, agrum_losses(frame, fold, score), flush=True)
    print("boosting", {target: boosting_loss(frame, fold, target) for target in model.TARGETS})
    ours = best_time(lambda: model.validate(frame, model.Pipeline(stages)), 2)
    theirs = best_time(lambda: agrum_same_steps(frame, fold), 1)
    print(
        f"Modelling: geobn {ours:.1f} s, pyAgrum {theirs:.1f} s ({theirs / ours:.1f}x)", flush=True
    )
    a_million(pd.read_csv(path))


if __name__ == "__main__":
    main()
