"""How a network is learned."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from geobn.errors import InputError

Arc = tuple[str, str]
_CHOICES = {
    "method": ("auto", "hill-climb", "tabu", "thick-thin", "mmhc", "exact"),
    "score": ("bdeu", "k2", "ch", "bic", "mdl", "mit", "i-ch"),
    "binning": ("quantiles", "equal-width", "cacc"),
    "screening": ("permutation", "paper", None),
}


@dataclass(frozen=True, kw_only=True)
class LearnOptions:
    """The keywords of `learn`, and of every function that learns."""

    #: "auto" is exact for up to ten variables, and tabu for more.
    method: str = "auto"
    score: str = "bdeu"
    max_parents: int = 4
    #: Groups of variables, earliest first. No arc points back in time.
    tiers: Sequence[Collection[str]] = ()
    required: Collection[Arc] = ()
    forbidden: Collection[Arc] = ()
    #: BDeu's equivalent sample size.
    prior_rows: float = 1.0
    #: For I-CH: an expert's probability of each arc (0.5 if not given), and its weight, lambda.
    arc_probabilities: Mapping[Arc, float] = field(default_factory=dict)
    expert_weight: float = 4.0
    #: The level of the tests in MMHC, the screen, and the merging of alike categories.
    significance: float = 0.05
    #: Added to every cell of every table.
    smoothing: float = 1.0

    #: The variable that binning, merging and screening serve.
    target: str | None = None
    screening: str | None = "permutation"
    #: The paper's screen keeps variables above this many bits.
    screen_bits: float = 0.5
    binning: str = "quantiles"
    bins: int = 5
    #: Fixed inner edges, by variable.
    cuts: Mapping[str, Sequence[float]] = field(default_factory=dict)
    #: Categories rarer than this, or beyond the commonest ``max_states``, are merged.
    min_count: int = 0
    max_states: int = 30
    merge_alike: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of: {', '.join(map(str, choices))}.")
        if self.target is None and (self.binning == "cacc" or self.merge_alike):
            raise InputError("CACC and merge_alike need a target.")
        if not all(0 < chance < 1 for chance in self.arc_probabilities.values()):
            raise InputError("Arc probabilities lie between 0 and 1. Use required or forbidden.")
        if self.arc_probabilities and self.score != "i-ch":
            raise InputError('arc_probabilities count only with score="i-ch".')
        if not (self.prior_rows > 0 and self.smoothing >= 0 and 0 < self.significance < 1):
            raise InputError("Give prior_rows > 0, smoothing >= 0 and 0 < significance < 1.")
        if min(self.bins, self.max_states) < 2 or self.max_parents < 0:
            raise InputError("bins and max_states must be at least 2, and max_parents at least 0.")

    def constrained(self) -> set[str]:
        """The variables that constraints and priors name."""
        arcs = [*self.required, *self.forbidden, *self.arc_probabilities]
        return {name for group in [*self.tiers, *arcs] for name in group}
