"""Solving (I - M) z = b, where M holds the weight of each move."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from geobn.arrays import FloatArray, IntArray

TOLERANCE = 1e-4
# After the first few sweeps, each must add less than this part of what the last one did.
SLOWEST = 0.93


def factorise(
    size: int, tail: IntArray, head: IntArray, move_weight: FloatArray, order: str = "COLAMD"
) -> SuperLU:
    """Raises RuntimeError if the system is singular."""
    diagonal = np.arange(size)
    places = np.append(tail, diagonal), np.append(head, diagonal)
    matrix = sparse.csc_array((np.append(-move_weight, np.ones(size)), places), (size, size))
    # Where it converges this is an M-matrix, which needs no pivoting.
    return splu(matrix, order, diag_pivot_thresh=0, relax=1, panel_size=1)


class Sweeps:
    """Gauss-Seidel, whose work grows only as the system does. States are in order, farthest first.

    Each sweep adds the routes that make one more move away from the destination.
    """

    def __init__(
        self, size: int, tail: IntArray, head: IntArray, move_weight: FloatArray, count: int = 0
    ) -> None:
        onward = head > tail
        self._onward = factorise(size, tail[onward], head[onward], move_weight[onward], "NATURAL")
        places = tail[~onward], head[~onward]
        self._back = sparse.csr_array((move_weight[~onward], places), (size, size))
        #: If 0, the first solution settles it, and that must be positive throughout.
        self.count = count

    def solve(self, sources: FloatArray, trans: str = "N") -> FloatArray:
        """Raises RuntimeError if the sum over routes diverges, or nearly does."""
        back = self._back.T if trans == "T" else self._back
        added = self._onward.solve(sources, trans)
        total, sweeps, change = added.copy(), 0, np.inf
        while sweeps < self.count if self.count else change > TOLERANCE:
            added = self._onward.solve(back @ added, trans)
            total, sweeps = total + added, sweeps + 1
            if not self.count:
                before, change = change, (added / total.clip(1e-300)).max()
                if not np.isfinite(change) or (sweeps > 8 and change > SLOWEST * before):
                    raise RuntimeError("The sweeps do not converge.")
        self.count = sweeps
        return total
