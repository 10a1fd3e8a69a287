"""Choosing cameras one by one, each where it removes the most wrongly inferred metres.

Vehicles that the cameras cannot tell apart form a group, which gets one inferred route. Each link
is then wrong for the smaller side: those that drove it, or those that did not. A new camera splits
every group into the vehicles that it reads and the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geobn.arrays import BoolArray, FloatArray, IntArray, members, totals
from geobn.routes.coverage.draws import Draws

# Groups with less than this share of their case's vehicles are not followed further.
LEAST_SHARE = 0.002


@dataclass
class _Case:
    """Links that the same routes use are one column."""

    links: IntArray
    column: IntArray
    #: Routes by columns, and each column's metres.
    uses: NDArray[np.float32]
    metres: FloatArray
    #: Each group's vehicles on each route.
    groups: list[FloatArray]

    def gains(self, rate: float) -> FloatArray:
        """By link, what a camera there would gain."""
        gain = np.zeros(len(self.metres))
        for vehicles in self.groups:
            on, total = vehicles @ self.uses, vehicles.sum()
            both = rate * (self.uses.T * vehicles) @ self.uses
            read = rate * on[:, None]
            after = np.minimum(both, read - both) + np.minimum(on - both, total - read - on + both)
            gain += (np.minimum(on, total - on) - after) @ self.metres
        return gain[self.column]

    def watch(self, link: int, rate: float) -> None:
        read = rate * self.uses[:, self.column[np.searchsorted(self.links, link)]]
        least = LEAST_SHARE * sum(each.sum() for each in self.groups)
        split = [vehicles * part for vehicles in self.groups for part in (read, 1 - read)]
        self.groups = [each for each in split if each.sum() > least]


def propose(
    draws: Draws, blind_m: FloatArray, allowed: BoolArray, rate: float
) -> Iterator[tuple[int, float]]:
    """Yield links with their gains in vehicle-metres, for as long as any gains."""
    cases = list(_cases(draws, blind_m))
    gain, allowed = np.zeros(len(blind_m)), allowed.copy()
    for case in cases:
        gain[case.links] += case.gains(rate)
    owner = np.repeat(np.arange(len(cases)), [len(case.links) for case in cases])
    links = np.concatenate([np.empty(0, np.int64), *(case.links for case in cases)])
    least = max(1e-6 * gain.max(), 1e-9)
    # Of roads in a row that gain alike, the longest has the most room for a pole.
    while (gain * allowed).max() > least:
        link = int((gain * allowed * (1 + 1e-7 * blind_m.clip(max=500))).argmax())
        yield link, float(gain[link])
        allowed[link] = False
        for case in (cases[each] for each in owner[links == link]):
            gain[case.links] -= case.gains(rate)
            case.watch(link, rate)
            gain[case.links] += case.gains(rate)


def _cases(draws: Draws, blind_m: FloatArray) -> Iterator[_Case]:
    for rows in members(draws.routes.case):
        if len(rows) < 2:
            continue
        paths = draws.routes.paths.take(rows)
        links, place = np.unique(paths.steps, return_inverse=True)
        uses = np.zeros((len(links), len(rows)), bool)
        uses[place, paths.owner] = True
        in_doubt = ~uses.all(axis=1)
        links, uses = links[in_doubt], uses[in_doubt]
        packed = np.packbits(uses, axis=1)
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, column = np.unique(patterns, return_index=True, return_inverse=True)
        if len(links):
            metres = totals(column, blind_m[links], len(first))
            columns = uses[first].T.astype(np.float32)
            yield _Case(links, column, columns, metres, [draws.vehicles[rows]])
