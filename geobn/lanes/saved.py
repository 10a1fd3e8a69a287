"""A fitted model as JSON, to score another survey or roads that have none."""

from dataclasses import dataclass
from typing import Any

from geobn.bayes import BayesianNetwork
from geobn.bayes.exchange import from_dict, to_dict
from geobn.io.models import read_model
from geobn.jobs import Source


@dataclass(frozen=True)
class Fitted:
    network: BayesianNetwork
    #: The targets that had enough events to be modelled.
    modelled: tuple[str, ...]
    #: In the survey; None for a table of attempts.
    attempts_per_km: float | None = None
    #: The gamma shape of that rate from one piece to another.
    rate_shape: float | None = None

    def to_json(self) -> dict[str, Any]:
        return {"job": "lanes", "version": 1, **vars(self), "network": to_dict(self.network)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Fitted":
        network, modelled = from_dict(stored["network"]), tuple(stored["modelled"])
        return cls(network, modelled, stored["attempts_per_km"], stored["rate_shape"])


def load_fitted(source: Source) -> Fitted:
    """From a result, or the GeoPackage that it wrote."""
    if isinstance(fitted := getattr(source, "fitted", None), Fitted):
        return fitted
    return read_model(source, "lanes", Fitted.from_json)
