"""A fitted diagnosis as JSON, to apply to another year or to lots with no history."""

from dataclasses import asdict, dataclass
from typing import Any

from geobn.bayes import BayesianNetwork
from geobn.bayes.exchange import from_dict, to_dict
from geobn.io.models import read_model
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

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Fitted":
        prior = Prior(**stored["prior"] | {"rate": RatePrior(**stored["prior"]["rate"])})
        network, cuts = stored["network"], stored["damage_cuts"]
        return cls(network and from_dict(network), stored["worth"], cuts and tuple(cuts), prior)


def load_fitted(source: Source) -> Fitted:
    """From a result, or the GeoPackage that it wrote."""
    if isinstance(fitted := getattr(source, "fitted", None), Fitted):
        return fitted
    return read_model(source, "parking", Fitted.from_json)
