import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from networks import hidden, joint, matching, random_network, sample
from pgmpy import readwrite
from pgmpy.inference import VariableElimination

from geobn import InputError, OutputError, bayes
from geobn.bayes import BayesianNetwork, planning
from geobn.bayes.variables import Variable
from geobn.cli.main import main

seeds = st.integers(0, 2**32 - 1)


def lamp(states=("off", "on"), names=("switch", "lamp")):
    """The lamp is never on while the switch is off."""
    variables = tuple(Variable(name, states) for name in names)
    return BayesianNetwork(
        variables, ((), (0,)), (np.array([0.6, 0.4]), np.array([[1, 0], [0.1, 0.9]]))
    )


@pytest.mark.parametrize("group_cells", [0, planning.GROUP_CELLS])
@given(seed=seeds)
def test_posteriors_with_missing_and_soft_evidence_match_brute_force(group_cells, seed):
    network, random = random_network(seed, 5), np.random.default_rng(seed)
    rows, table = hidden(sample(network, 6, seed), 0.5, seed), joint(network)
    target, soft = random.choice(network.names, 2)
    weights = pd.DataFrame(
        random.random((6, len(network.states(soft)))), columns=network.states(soft)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "GROUP_CELLS", group_cells)
        found = network.predict_proba(rows, target, likelihoods={soft: weights})
    for i, row in rows.drop(columns=target).iterrows():
        fitting = matching(table, row)
        expected = (fitting.p * fitting[soft].map(weights.loc[i])).groupby(fitting[target]).sum()
        assert found.loc[i].tolist() == pytest.approx(
            (expected / expected.sum()).tolist(), abs=1e-12
        )


@pytest.mark.parametrize("name", ["asia", "alarm", "insurance", "child"])
def test_posteriors_equal_pgmpys_on_reference_networks(name, shared):
    model = readwrite.BIFReader(str(shared / f"data/networks/{name}.bif")).get_model()
    network, theirs = bayes.from_pgmpy(model), VariableElimination(model)
    rows = hidden(sample(network, 3000), 0.5)
    for target in network.names[::7]:
        found = network.predict_proba(rows, target)
        for i, row in rows.drop(columns=target).head(6).iterrows():
            expected = theirs.query([target], row.dropna().to_dict(), show_progress=False).values
            assert found.loc[i].to_numpy() == pytest.approx(expected, abs=1e-9)


def test_impossible_and_unseen_evidence_get_no_number():
    network = lamp()
    network = BayesianNetwork(
        (*network.variables, Variable("other", ("x", "y"))),
        (*network.parents, ()),
        (*network.tables, np.array([0.5, 0.5])),
    )
    rows = pd.DataFrame({"switch": ["off", "broken", " ON", None], "lamp": ["on", "on", "on", ""]})
    with pytest.warns(bayes.EvidenceWarning, match="2 of 4 rows"):
        assert network.predict_proba(rows, "other").x.isna().tolist() == [True, True, False, False]
    assert network.problems(rows, "other").tolist() == [
        "impossible evidence",
        'unseen state of "switch"',
    ]
    with pytest.raises(InputError, match="cannot occur"):
        network.ask("other", {"switch": "off", "lamp": "on"})
    with pytest.raises(InputError, match="no column"):
        network.predict_proba(pd.DataFrame({"unrelated": [1]}), "other")


def test_hundreds_of_findings_do_not_underflow():
    signs = [Variable(f"sign{i}", ("rare", "usual")) for i in range(300)]
    tables = [np.array([[0.01, 0.99], [0.0101, 0.9899]])] * 300
    cause = Variable("cause", ("a", "b"))
    network = BayesianNetwork((cause, *signs), ((), *[(0,)] * 300), (np.array([0.5, 0.5]), *tables))
    found = network.ask("cause", {sign.name: "rare" for sign in signs})
    assert found.b / found.a == pytest.approx(1.01**300)


def test_a_network_too_large_is_refused_before_any_memory_is_taken():
    pairs = list(combinations(range(40), 2))
    variables = tuple(Variable(f"v{i}", (0, 1)) for i in range(40 + len(pairs)))
    tables = [np.full(2, 0.5)] * 40 + [np.full((2, 2, 2), 0.5)] * len(pairs)
    network = BayesianNetwork(variables, (*[()] * 40, *pairs), tuple(tables))
    with pytest.raises(InputError, match="too large for exact inference"):
        network.ask("v0", dict.fromkeys(network.names[40:], 1))


@pytest.mark.parametrize("suffix", ["json", "bif", "xmlbif", "xdsl"])
@pytest.mark.parametrize(
    "states",
    [
        ("<= 5, or so", "$1,500 & {up}"),
        ("é 路", "a_b"),
        ("1", "2.5"),
        ("X20X", "X20 X"),
        ("table", "my network;"),
    ],
)
def test_files_keep_any_names_and_read_in_pgmpy(suffix, states, tmp_path):
    network = lamp(states, ("light (lux) <x>", "variable 2"))
    network = replace(
        network, tables=(np.array([1 / 3, 2 / 3]), np.array([[1 - 1e-7, 1e-7], [1 / 7, 6 / 7]]))
    )
    path = network.to_file(tmp_path / f"net.{suffix}")
    again = bayes.load(path)
    for name in network.names:
        pd.testing.assert_frame_equal(again.table(name), network.table(name), atol=1e-12, rtol=0)
    if suffix != "json":
        model = getattr(readwrite, f"{suffix.upper()}Reader")(str(path)).get_model()
        (child,) = model.get_leaves()
        assert pytest.approx(network.tables[1], abs=1e-12) == model.get_cpds(child).values.T
    with pytest.raises(OutputError, match="exists"):
        network.to_file(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"net.{suffix}"):
        bayes.load(path)


@given(seeds)
def test_pgmpy_and_back(seed):
    network = random_network(seed)
    model = network.to_pgmpy()
    assert model.check_model()
    pd.testing.assert_frame_equal(joint(bayes.from_pgmpy(model)), joint(network))


def test_ask_command_bins_numbers_and_names_what_is_wrong(tmp_path):
    speed = np.arange(100.0) + 0.5
    network = bayes.learn(pd.DataFrame({"speed": speed, "hurt": speed > 60}), cuts={"speed": [60]})
    path = str(network.to_file(tmp_path / "model.json"))

    def ask(*arguments):
        return CliRunner().invoke(main, ["ask", path, "--target", *arguments])

    found = json.loads(ask("hurt", "--given", "speed=75", "--json").stdout)
    assert found["probabilities"]["True"] == pytest.approx(41 / 42)
    assert "over 60" in ask("speed", "--given", "hurt=true").stdout
    for arguments in (["age"], ["hurt", "--given", "speed=fast"], ["hurt", "--given", "speed"]):
        assert ask(*arguments).exit_code == 2


@given(seeds)
def test_parameter_sensitivity_matches_finite_differences(seed):
    network, findings = random_network(seed, 4), {"v3": "a"}
    table = bayes.sensitivity_to_parameters(network, "v1", "b", given=findings)
    for index, (name, own) in enumerate(zip(network.names, network.tables, strict=True)):
        nudged, first = own.copy(), (0,) * (own.ndim - 1)
        step = 1e-6 * (1 - own[first][0])
        nudged[first] = own[first] * (1 - 1e-6) + 1e-6 * np.eye(own.shape[-1])[0]
        tables = tuple(nudged if i == index else each for i, each in enumerate(network.tables))
        change = (
            replace(network, tables=tables).ask("v1", findings).b - network.ask("v1", findings).b
        )
        label = ", ".join(f"{network.names[p]}=a" for p in network.parents[index])
        row = table[(table.variable == name) & (table.state == "a") & (table.parents == label)]
        assert row.derivative.item() * step == pytest.approx(change, rel=1e-2, abs=1e-13)


def test_influence_findings_effects_and_chains_by_hand():
    network, worth = lamp(), {"off": 0, "on": 100}

    def entropy(p):
        return -p * np.log2(p) - (1 - p) * np.log2(1 - p)

    bits = entropy(0.36) - 0.4 * entropy(0.9)
    arc = bayes.strength_of_influence(network).iloc[0]
    assert (arc.strength, arc.bits) == pytest.approx((0.9, bits))
    assert bayes.sensitivity_to_findings(network, "lamp").loc["switch"].tolist() == pytest.approx(
        [bits, 0.9]
    )
    effects = bayes.effects(network, "lamp", values=worth)
    assert effects.expected.tolist() == pytest.approx([0, 90])
    assert effects.probability.tolist() == pytest.approx([0.6, 0.4])
    assert network.expected_value(pd.DataFrame({"switch": [None]}), "lamp", worth)[
        0
    ] == pytest.approx(36)


def test_chains_match_brute_force():
    network = random_network(4, 5, 2)
    table, chains = joint(network), bayes.rank_chains(network, "v4", {"a": 0, "b": 10})
    assert chains.findings.map(len).max() > 1
    assert chains.expected.is_monotonic_decreasing
    for chain in chains.itertuples():
        rows = matching(table, pd.Series(chain.findings))
        assert chain.probability == pytest.approx(rows.p.sum())
        assert chain.expected == pytest.approx(10 * np.average(rows.v4 == "b", weights=rows.p))


def test_drawing_shows_every_variable_and_treats_names_as_text():
    figure = lamp(("$1 to $5_^", "on")).plot({"lamp": "on"})
    figure.canvas.draw()
    assert {"switch", "lamp", "$1 to $5_^", "100%", "0%"} == {
        t.get_text() for t in figure.axes[0].texts
    } - {"on"}
