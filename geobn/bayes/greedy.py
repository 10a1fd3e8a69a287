"""Searches that change one arc at a time. Ties go to the first variables by name."""

from collections import deque

import numpy as np

from geobn.arrays import BoolArray
from geobn.bayes.constraints import Constraints
from geobn.bayes.scores import Parents, Scorer

# Smaller differences are rounding, as between the two directions of a first arc.
LEAST_GAIN = 1e-6
#: The changes that tabu search remembers, and those that it tries after its last record.
MEMORY, PATIENCE = 15, 100


def hill_climb(scorer: Scorer, constraints: Constraints) -> list[Parents]:
    search = _Search(scorer, constraints)
    while search.step(add=True, remove=True, reverse=True):
        pass
    return search.parents


def tabu(scorer: Scorer, constraints: Constraints) -> list[Parents]:
    """Climb, then carry on through level or worse networks without undoing recent changes."""
    search = _Search(scorer, constraints)
    while search.step(add=True, remove=True, reverse=True):
        pass
    best, best_gain, idle = list(search.parents), search.gained, 0
    while idle < PATIENCE and search.step(add=True, remove=True, reverse=True, exploring=True):
        idle += 1
        if search.gained > best_gain + LEAST_GAIN:
            best, best_gain, idle = list(search.parents), search.gained, 0
    return best


def thick_thin(scorer: Scorer, constraints: Constraints) -> list[Parents]:
    """Greedy thick thinning: add arcs while any helps, then remove them while that does."""
    search = _Search(scorer, constraints)
    while search.step(add=True):
        pass
    while search.step(remove=True):
        pass
    return search.parents


class _Search:
    def __init__(self, scorer: Scorer, constraints: Constraints) -> None:
        self.scorer, self.constraints = scorer, constraints
        self.arcs = constraints.required.copy()
        self.count = len(self.arcs)
        self.parents: list[Parents] = [()] * self.count
        #: What adding or removing each arc would gain; -inf where that is ruled out.
        self.adding, self.removing = np.full((2, self.count, self.count), -np.inf)
        self._barred = np.where(constraints.allowed, 0, -np.inf)
        self._leads_to = self._closure()
        self.gained = 0.0
        self._recent: deque[tuple[int, int]] = deque(maxlen=MEMORY)
        for child in range(self.count):
            self._rescore(child)

    def _closure(self) -> BoolArray:
        """Whether each variable is, or is an ancestor of, each other."""
        reach = (self.arcs | np.eye(self.count, dtype=bool)).astype(np.float32)
        for _ in range(self.count.bit_length()):
            reach = np.minimum(reach @ reach, 1)
        return reach > 0

    def _rescore(self, child: int) -> None:
        scorer, constraints = self.scorer, self.constraints
        parents = self.parents[child] = tuple(self.arcs[:, child].nonzero()[0].tolist())
        now = scorer.family(child, parents)
        self.adding[:, child] = self.removing[:, child] = -np.inf
        if len(parents) < constraints.max_parents:
            self.adding[:, child] = scorer.extensions(child, parents) + self._barred[:, child] - now
        for i, parent in enumerate(parents):
            if not constraints.required[parent, child]:
                fewer = parents[:i] + parents[i + 1 :]
                self.removing[parent, child] = scorer.family(child, fewer) - now

    def step(
        self,
        *,
        add: bool = False,
        remove: bool = False,
        reverse: bool = False,
        exploring: bool = False,
    ) -> bool:
        """Make the best change, if any gains; or when exploring, the best that is not recent."""
        gains = np.full((3, self.count, self.count), -np.inf)
        if remove:
            gains[0] = self.removing
        if add:
            np.copyto(gains[1], self.adding, where=~self._leads_to.T)
        if reverse:
            np.add(self.removing, self.adding.T, out=gains[2])
        for parent, child in self._recent:
            gains[:, parent, child] = gains[:, child, parent] = -np.inf
        while (best := gains.max()) > (-np.inf if exploring else LEAST_GAIN):
            move, arc = divmod(int((gains >= best - LEAST_GAIN / 2).argmax()), self.count**2)
            parent, child = divmod(arc, self.count)
            # Reversing an arc closes a cycle if another path runs beside it.
            if move == 2 and (self.arcs[parent] & self._leads_to[:, child]).sum() > 1:
                gains[move, parent, child] = -np.inf
                continue
            self.gained += gains[move, parent, child]
            if exploring:
                self._recent.append((parent, child))
            self.arcs[parent, child] = move == 1
            if move == 2:
                self.arcs[child, parent] = True
                self._rescore(parent)
            self._rescore(child)
            if move == 1:
                self._leads_to |= self._leads_to[:, parent, None] & self._leads_to[child]
            else:
                self._leads_to = self._closure()
            return True
        return False
