"""``geobn ask``."""

from typing import Any

from geobn.bayes import BayesianNetwork, load
from geobn.bayes.exchange import from_dict
from geobn.errors import InputError

BAR_WIDTH = 30


def _stored_network(path: str) -> BayesianNetwork:
    from geobn.results.stored import Stored

    stored = Stored(path)
    try:
        if network := stored.model.get("network"):
            return from_dict(network)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{stored.path.name}: its model is damaged. Run its job again.") from error
    raise InputError(f"{stored.path.name}: this result of {stored.job} holds no network.")


def answer(model: str, target: str, findings: list[str]) -> dict[str, Any]:
    network = _stored_network(model) if model.lower().endswith(".gpkg") else load(model)
    given: dict[str, Any] = {}
    for finding in findings:
        # Names and states may both hold "=".
        splits = [
            (finding[:i].strip(), finding[i + 1 :]) for i, c in enumerate(finding) if c == "="
        ]
        if not splits:
            raise InputError(f'--given: write "{finding}" as VARIABLE=STATE.')
        name, state = next((each for each in splits if each[0] in network.names), splits[0])
        index = network.index(name)
        variable = network.variables[index]
        found = variable.states[network.encode_one({name: state})[index, 0]]
        if given.setdefault(variable.name, found) != found:
            raise InputError(f'--given: "{variable.name}" is given two different states.')
    posterior, prior = network.ask(target, given), network.ask(target)
    return {
        "target": posterior.name,
        "given": given,
        "probabilities": posterior.rename(str).to_dict(),
        "prior": prior.rename(str).to_dict(),
    }


def as_text(found: dict[str, Any]) -> str:
    given = ", ".join(f"{name}={state}" for name, state in found["given"].items())
    lines = [found["target"] + (f", given {given}" if given else "")]
    width = max(map(len, found["prior"]))
    for state, chance in found["probabilities"].items():
        bar = "#" * round(BAR_WIDTH * chance)
        prior = f" (prior {found['prior'][state]:.4g})" if given else ""
        lines.append(f"  {state:<{width}}  {chance:<9.4g} {bar:<{BAR_WIDTH}}{prior}".rstrip())
    return "\n".join(lines)
