"""A fitted diagnosis as JSON, to apply to another year or to lots with no history."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from geobn.bayes import BayesianNetwork
from geobn.bayes.exchange import from_dict, to_dict
from geobn.errors import InputError
from geobn.io.layers import list_layers, read_layer
from geobn.io.sources import existing_file
from geobn.jobs import Source
from geobn.parking.ranking import Prior
from geobn.stats import RatePrior


@dataclass(frozen=True)
class Fitted:
    #: None where there were too few crashes to learn from.
    network: BayesianNetwork | None
    #: The dollars of each of the network's states of damage.
    worth: dict[str, float]
    damage_cuts: tuple[float, ...] | None
    prior: Prior

    def to_json(self) -> dict[str, Any]:
        network = self.network and to_dict(self.network)
        rest = {"worth": self.worth, "damage_cuts": self.damage_cuts, "prior": asdict(self.prior)}
        return {"job": "parking", "version": 1, "network": network, **rest}


def load_fitted(source: Source) -> Fitted:
    """From a result, or the GeoPackage that it wrote."""
    if isinstance(fitted := getattr(source, "fitted", None), Fitted):
        return fitted
    path = existing_file(source)[0]
    try:
        has_model = "model" in list_layers(path)
        stored = json.loads(read_layer(path, "model").json[0]) if has_model else {}
        if stored["version"] > 1:
            raise InputError(f"{path.name}: a later geobn wrote it. Upgrade geobn to read it.")
        prior = Prior(**stored["prior"] | {"rate": RatePrior(**stored["prior"]["rate"])})
        network, cuts = stored["network"], stored["damage_cuts"]
        return Fitted(network and from_dict(network), stored["worth"], cuts and tuple(cuts), prior)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path.name}: it is not a result of `geobn parking`.") from error
