"""Discrete Bayesian networks for any table. Nothing here knows of maps."""

from geobn.bayes.analysis import (
    effects,
    rank_chains,
    sensitivity_to_findings,
    sensitivity_to_parameters,
    strength_of_influence,
)
from geobn.bayes.exchange import from_pgmpy, load
from geobn.bayes.learning import arc_confidence, learn, learn_structure, screen
from geobn.bayes.network import BayesianNetwork, EvidenceWarning
from geobn.bayes.simplification import simplify
from geobn.bayes.validation import Validation, cross_validate, leave_one_out

__all__ = [
    "BayesianNetwork",
    "EvidenceWarning",
    "Validation",
    "arc_confidence",
    "cross_validate",
    "effects",
    "from_pgmpy",
    "learn",
    "learn_structure",
    "leave_one_out",
    "load",
    "rank_chains",
    "screen",
    "sensitivity_to_findings",
    "sensitivity_to_parameters",
    "simplify",
    "strength_of_influence",
]
