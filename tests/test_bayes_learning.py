from itertools import combinations, permutations, product
from math import atan, lgamma, log, prod

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import cpdag_distance, hidden, joint, matching, random_network, sample
from scipy import stats
from sklearn import metrics

from geobn import InputError, bayes
from geobn.bayes import counting, discretisation, mmhc, parameters
from geobn.bayes.options import LearnOptions
from geobn.bayes.preparation import prepare
from geobn.bayes.scores import Scorer

seeds = st.integers(0, 2**32 - 1)
METHODS = ["hill-climb", "tabu", "thick-thin", "mmhc", "exact"]
EXPERT = {("v0", "v3"): 0.9, ("v2", "v3"): 0.2}


def scorer_of(frame, **options):
    settings = LearnOptions(**options)
    prepared = prepare(frame, settings)
    return Scorer(counting.Counter(prepared.codes, prepared.sizes), prepared.names, settings)


def textbook_score(frame, child, parents, kind):
    r, q, n = frame[child].nunique(), prod(frame[p].nunique() for p in parents), len(frame)
    strata = [rows for _, rows in frame.groupby(parents)] if parents else [frame]
    counts = [rows[child].value_counts().tolist() for rows in strata]
    likelihood = sum(c * log(c / sum(row)) for row in counts for c in row)
    if kind == "bic":
        return likelihood - log(n) / 2 * q * (r - 1)
    if kind == "mit":
        sizes = sorted((frame[p].nunique() for p in parents), reverse=True)
        freedom = [(r - 1) * (s - 1) * prod(sizes[:i]) for i, s in enumerate(sizes)]
        information = likelihood + n * stats.entropy(frame[child].value_counts())
        return information - sum(stats.chi2.ppf(0.999, each) for each in freedom if each) / 2
    a = 1 / (q * r) if kind == "bdeu" else 1
    score = sum(
        lgamma(r * a) - lgamma(r * a + sum(row)) + sum(lgamma(a + c) - lgamma(a) for c in row)
        for row in counts
    )
    if kind == "i-ch":
        chances = {other: EXPERT.get((other, child), 0.5) for other in frame if other != child}
        rho = sum(log(p if other in parents else 1 - p) for other, p in chances.items())
        score += n * atan(3 * rho / n)
    return score


@pytest.mark.parametrize("kind", ["k2", "bdeu", "bic", "mit", "i-ch"])
@settings(max_examples=6)
@given(seed=seeds)
def test_scores_match_the_textbook_formulas(kind, seed):
    frame = sample(random_network(seed, 4, 4), 60, seed)
    options = {"arc_probabilities": EXPERT, "expert_weight": 3} if kind == "i-ch" else {}
    for parents in ([], [0], [1, 2], [0, 1, 2]):
        expected = textbook_score(frame, "v3", [f"v{p}" for p in parents], kind)
        scorer = scorer_of(frame, score=kind, **options)
        assert scorer.family(3, tuple(parents)) == pytest.approx(expected, abs=1e-9)
        if parents:
            batched = scorer.extensions(3, tuple(parents[1:]))[parents[0]]
            assert batched == pytest.approx(expected, abs=1e-9)


def test_counts_beyond_sixteen_bits():
    frame = pd.DataFrame(
        {"a": [0] * 70_000 + [1], "b": [0] * 70_000 + [1], "c": [0] * 70_000 + [1]}
    )
    batched = scorer_of(frame).extensions(2, (0,))[1]
    assert batched == pytest.approx(textbook_score(frame, "c", ["a", "b"], "bdeu"), abs=1e-6)


def total(scorer, edges):
    parents = [
        sorted(int(p[1]) for p, c in edges if c == f"v{i}") for i in range(len(scorer.sizes))
    ]
    return sum(scorer.family(child, tuple(own)) for child, own in enumerate(parents))


@settings(max_examples=8)
@given(seeds, st.sampled_from(["bdeu", "k2", "bic"]))
def test_exact_search_equals_the_best_of_all_networks(seed, score):
    frame = sample(random_network(seed, 4), 200, seed)
    scorer, best = scorer_of(frame, score=score), -np.inf
    for order in permutations(frame):
        arcs = list(combinations(order, 2))
        for used in product((0, 1), repeat=len(arcs)):
            best = max(best, total(scorer, [arc for arc, on in zip(arcs, used, strict=True) if on]))
    assert total(scorer, bayes.learn(frame, "exact", score).edges) == pytest.approx(best, abs=1e-5)


@given(seeds)
def test_no_single_change_improves_a_climbed_network(seed):
    frame = sample(random_network(seed, 7), 400, seed)
    edges, scorer = set(bayes.learn(frame, "hill-climb", max_parents=6).edges), scorer_of(frame)
    for arc in permutations(frame, 2):
        changed = edges ^ {arc} - {arc[::-1]} if arc in edges else (edges | {arc}) - {arc[::-1]}
        if nx.is_directed_acyclic_graph(nx.DiGraph(list(changed))):
            assert total(scorer, changed) <= total(scorer, edges) + 1e-5


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=5)
@given(seed=seeds, missing=st.sampled_from([0, 0.1]))
def test_order_of_rows_and_columns_changes_nothing_and_constraints_hold(method, seed, missing):
    frame = hidden(sample(random_network(seed), 300, seed), missing)
    rules = {
        "tiers": [["v5"], ["v0", "v1"]],
        "required": [("v4", "v2")],
        "forbidden": [("v0", "v1")],
    }
    network = bayes.learn(frame, method, **rules)
    shuffled = bayes.learn(frame.sample(frac=1, random_state=1).iloc[:, ::-1], method, **rules)
    assert network.edges == shuffled.edges
    assert all(map(np.array_equal, network.tables, shuffled.tables))
    assert ("v4", "v2") in network.edges
    assert not {("v0", "v5"), ("v1", "v5"), ("v0", "v1")} & set(network.edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("v0", "v1"), ("v1", "v0")]}, "cycle"),
        ({"required": [("v0", "v1")], "tiers": [["v1"], ["v0"]]}, "against the tiers"),
        ({"forbidden": [("v0", "typo")]}, 'no column "typo"'),
        ({"method": "guess"}, "hill-climb"),
    ],
)
def test_impossible_requests_are_named(options, message):
    with pytest.raises(InputError, match=message):
        bayes.learn(sample(random_network(0), 50), **options)


def test_mmhc_stays_in_its_skeleton_and_k2_finds_about_alarms_arcs(shared):
    alarm = bayes.load(shared / "data/networks/alarm.bif")
    frame = sample(alarm, 5000)
    near = mmhc.skeleton(scorer_of(frame))
    edges = bayes.learn_structure(frame, method="mmhc")
    assert all(near[alarm.index(parent), alarm.index(child)] for parent, child in edges)
    assert len(set(map(frozenset, edges)) & set(map(frozenset, alarm.edges))) >= 30
    assert 40 <= len(bayes.learn_structure(frame, score="k2")) <= 65


def test_tabu_beats_plain_climbing_on_alarm(shared):
    alarm = bayes.load(shared / "data/networks/alarm.bif")
    frame = sample(alarm, 5000)
    default, climbed = (
        bayes.learn_structure(frame, method=each) for each in ("auto", "hill-climb")
    )
    assert cpdag_distance(default, alarm.edges) < cpdag_distance(climbed, alarm.edges)


def test_default_search_recovers_asia(shared):
    asia = bayes.load(shared / "data/networks/asia.bif")
    for rows in (3000, 5000, 7000, 9000):
        frames = (
            sample(asia, rows, seed).sample(frac=1, axis=1, random_state=seed) for seed in range(10)
        )
        assert np.mean([cpdag_distance(bayes.learn(f).edges, asia.edges) for f in frames]) <= 1.7


def test_flat_expert_ranks_as_k2_and_a_firm_one_settles_direction():
    frame = sample(random_network(3), 500)
    assert bayes.learn(frame, score="i-ch").edges == bayes.learn(frame, score="k2").edges
    twins = pd.DataFrame({"a": [0, 1] * 50, "b": [0, 1] * 50})
    assert bayes.learn(twins, score="i-ch", arc_probabilities={("b", "a"): 0.8}).edges == [
        ("b", "a")
    ]


def planted(rows=1500, seed=0):
    random = np.random.default_rng(seed)
    dark, speed = random.random(rows) < 0.4, random.uniform(10, 90, rows)
    hurt = random.random(rows) < 0.1 + 0.3 * dark + 0.4 * (speed > 50)
    lamps = dark ^ (random.random(rows) < 0.1)
    noise = random.choice(list("xyz"), rows)
    return pd.DataFrame(
        {"dark": dark, "speed": speed, "hurt": hurt, "lamps": lamps, "noise": noise}
    )


def test_bootstrap_trusts_planted_arcs_only():
    table = bayes.arc_confidence(planted(), resamples=30).set_index(["parent", "child"])
    assert table.confidence["speed", "hurt"] == table.confidence["dark", "lamps"] == 1
    assert 0.1 < table.direction["dark", "lamps"] < 0.9
    assert (table.query("parent == 'noise'").confidence < 0.3).all()


def test_structure_survives_missing_values():
    found = bayes.learn(hidden(planted(3000), 0.2)).edges
    assert set(map(frozenset, found)) == set(map(frozenset, bayes.learn(planted(3000)).edges))


@given(seeds)
def test_a_round_of_em_matches_brute_force(seed):
    network = random_network(seed, 4)
    rows = hidden(sample(network, 15, seed), 0.3, seed)
    codes = network.encode(rows)
    first, second = (
        parameters.estimate(codes, network.parents, network.sizes, 0.5, n) for n in (0, 1)
    )
    table = joint(bayes.BayesianNetwork(network.variables, network.parents, tuple(first)))
    shares = [matching(table, row).p for _, row in rows.iterrows()]
    table["n"] = sum((each / each.sum()).reindex(table.index, fill_value=0) for each in shares)
    for child, own in enumerate(network.parents):
        family = [network.names[i] for i in (*own, child)]
        counts = table.groupby(family).n.sum().to_numpy().reshape(second[child].shape) + 0.5
        assert second[child] == pytest.approx(counts / counts.sum(axis=-1, keepdims=True))


def test_em_uses_incomplete_rows_where_dropping_them_would_mislead():
    frame = planted(6000)[["dark", "lamps"]]
    gappy = frame.assign(dark=frame.dark.mask(frame.lamps & (frame.index % 5 > 0)))
    assert gappy.dark.dropna().mean() < 0.25
    assert bayes.learn(gappy, edges=[("dark", "lamps")]).ask("dark")[True] == pytest.approx(
        0.4, abs=0.02
    )


def test_cacc_reproduces_the_published_example():
    ages = np.array([3, 5, 6, 15, 17, 21, 35, 45, 46, 51, 56, 57, 66, 70, 71], float)
    cuts, scores = zip(
        *discretisation.cacc_steps(ages, np.repeat([0, 1, 2, 1, 0], 3), 30), strict=True
    )
    assert cuts == (10.5, 61.5, 28, 48.5)
    assert scores == pytest.approx((0.5045, 0.6473, 0.6612, 0.7263), abs=1e-4)


def test_binning_methods():
    def cuts(**options):
        network = bayes.learn(planted(), **options)
        return network.variables[network.index("speed")].cuts

    speed = planted().speed
    assert cuts(bins=4) == pytest.approx(speed.quantile([0.25, 0.5, 0.75]).tolist(), abs=0.2)
    assert cuts(bins=4, binning="equal-width") == pytest.approx(
        pd.cut(speed, 4, retbins=True)[1][1:-1]
    )
    assert cuts(binning="cacc", target="hurt") == pytest.approx([50], abs=2)
    assert cuts(cuts={"speed": [30, 60]}) == (30, 60)


def test_rare_and_alike_categories_merge_and_still_answer(tmp_path):
    kinds = ["car"] * 200 + ["van"] * 200 + ["bike"] * 200 + ["tank", "sled"]
    frame = pd.DataFrame({"kind": kinds, "hurt": [0, 0, 0, 1] * 100 + [1, 1, 1, 0] * 50 + [1, 1]})
    assert bayes.learn(frame, min_count=5).states("kind") == ["bike", "car", "van", "sled / tank"]
    network = bayes.load(
        bayes.learn(frame[:600], target="hurt", merge_alike=True).to_file(tmp_path / "m.json")
    )
    assert network.states("kind") == ["bike", "car / van"]
    assert network.ask("hurt", {"kind": "van"})[1] == pytest.approx(0.25, abs=0.01)


def test_ids_and_timestamps_cannot_pass_the_screen_even_in_a_sorted_table():
    frame = planted().sort_values("hurt", ignore_index=True)
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index // 2 * 7, "min")
    ids = {
        "row": frame.index,
        "case": [f"C{i // 2}" for i in frame.index],
        "crash_id": frame.index // 2 * 91,
    }
    ids |= {"when": stamps, "text": stamps.astype(str), "epoch": 1.7e9 + frame.index * 0.5}
    table = bayes.screen(frame.assign(**ids), "hurt")
    assert set(table.index[table.kept]) == {"dark", "speed", "lamps"}
    assert table.bits["dark"] == pytest.approx(
        metrics.mutual_info_score(frame.dark, frame.hurt) / log(2)
    )
    expected = stats.chi2_contingency(pd.crosstab(frame.noise, frame.hurt)).pvalue
    assert table.p_value["noise"] == pytest.approx(expected, abs=0.04)


def test_the_papers_screen_has_two_levels():
    frame = planted(6000)
    assert metrics.mutual_info_score(frame.lamps, frame.hurt) / log(2) < 0.055
    assert metrics.mutual_info_score(frame.dark, frame.hurt) / log(2) > 0.055
    table = bayes.screen(frame, "lamps", screening="paper", screen_bits=0.055)
    assert table.level.dropna().to_dict() == {"dark": 1, "hurt": 2}


def test_a_file_learns_like_its_frame(tmp_path):
    frame = planted().astype({"dark": str, "hurt": str, "lamps": str})
    text = "Crashes of 2024\n\n" + frame.to_csv(sep=";", decimal=",", index=False)
    text = text.replace("True", "TRUE ", 20)
    (tmp_path / "t.csv").write_text(text, "utf-16")
    expected, found = bayes.learn(frame), bayes.learn(tmp_path / "t.csv")
    assert found.edges == expected.edges
    assert all(map(np.allclose, found.tables, expected.tables))


@given(seeds, st.sampled_from([0, 0.2]))
def test_leave_one_out_equals_refitting_without_each_row(seed, missing):
    network = random_network(seed, 5)
    frame = hidden(sample(network, 25, seed), missing, seed)
    frame.loc[[0, 1], "v2"] = ["a", "b"]
    found = bayes.leave_one_out(network, frame, "v2").probabilities
    for row in found.index[:6]:
        counts = parameters.count_families(
            network.encode(frame.drop(row)), network.parents, network.sizes
        )
        tables = tuple((each + 1) / (each + 1).sum(axis=-1, keepdims=True) for each in counts)
        refitted = bayes.BayesianNetwork(network.variables, network.parents, tables)
        expected = refitted.predict_proba(frame.loc[[row]], "v2")
        assert found.loc[row].tolist() == pytest.approx(expected.iloc[0].tolist(), abs=1e-12)


def test_validation_figures_equal_scikit_learns():
    frame = planted()
    result = bayes.cross_validate(frame, "hurt", folds=5, binning="cacc")
    chance, skill = result.probabilities[True], result.skill
    assert skill["auc"] == pytest.approx(metrics.roc_auc_score(frame.hurt, chance.round(12)))
    assert skill["log_loss"] == pytest.approx(metrics.log_loss(frame.hurt, chance))
    assert (result.confusion.to_numpy() == metrics.confusion_matrix(frame.hurt, chance > 0.5)).all()
    assert skill["log_loss"] < skill["baseline_log_loss"] - 0.1
    bands = result.calibration(True)
    assert np.average((bands.stated - bands.observed).abs(), weights=bands.rows) < 0.04
    assert len(result.plot().axes) == 3


def test_nothing_leaks_across_folds():
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(120, 40))).assign(y=random.integers(2, size=120))
    options = {"binning": "cacc", "screening": None, "method": "hill-climb", "score": "k2"}
    flattered = bayes.leave_one_out(bayes.learn(noise, target="y", **options), noise, "y")
    assert flattered.skill["auc"] > 0.75
    assert bayes.cross_validate(noise, "y", folds=4, **options).skill["auc"] < 0.62

    driver = np.repeat(np.arange(24), 20)
    repeats = pd.DataFrame(
        {"car": [f"model {d}" for d in driver], "y": driver % 2, "driver": driver}
    )
    assert bayes.cross_validate(repeats.drop(columns="driver"), "y").skill["auc"] == 1
    grouped = bayes.cross_validate(repeats, "y", groups="driver", folds=4)
    assert grouped.skill["auc"] <= 0.5
    assert (pd.Series(grouped.folds).groupby(driver).nunique() == 1).all()


def test_simplification_applies_each_rule():
    frame = planted(4000)
    good = [("dark", "hurt"), ("dark", "lamps"), ("speed", "hurt")]
    extra = [("noise", "speed"), ("lamps", "hurt"), ("noise", "lamps")]
    network = bayes.learn(frame, edges=good + extra)
    pruned, tried = bayes.simplify(
        network, frame, "hurt", illogical=[("noise", "lamps")], tolerance=0.02
    )
    assert pruned.edges == good
    assert "noise" in pruned.left_out
    assert tried[tried.removed].rule.tolist() == ["illogical", "weak", "weaker chain"]
    kept, _ = bayes.simplify(network, frame, "hurt", least_bits=0.7, tolerance=0.02)
    assert ("speed", "hurt") in kept.edges


def test_learned_smoothing_keeps_a_rare_state_rare_in_thin_rows():
    frame = pd.DataFrame({"place": ["a"] * 998 + ["b"] * 2, "hurt": [1] * 20 + [0] * 980})
    network = bayes.learn(frame, edges=[("place", "hurt")])
    assert network.ask("hurt", {"place": "b"})[1] == pytest.approx(0.25)
    assert network.fit(frame, smoothing="learned").ask("hurt", {"place": "b"})[1] < 0.03


def test_a_further_parent_is_tested_beyond_those_it_resembles():
    network = bayes.learn(planted(4000))
    codes, family = network.encode(planted(4000)), [network.index("dark"), network.index("hurt")]
    speed, lamps = (
        parameters.chance_of_no_effect(codes, network.sizes, family, network.index(n))
        for n in ("speed", "lamps")
    )
    assert speed < 1e-20
    assert lamps > 0.05
