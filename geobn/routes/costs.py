"""What each turn costs: a sum of weighted features, and whatever local history adds."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from geobn.arrays import FloatArray, IntArray, totals
from geobn.network.graph import RoadGraph
from geobn.network.tags import usual_width_m
from geobn.routes.conditions import Conditions

#: A road of half the usual width feels 2 ** this times as long.
NARROWNESS = 0.25
# Every other road is of class 4.
_CLASSES = {"motorway": 0, "trunk": 0, "primary": 1, "secondary": 2, "tertiary": 3}
# A change of heading beyond this many radians is a left or right turn.
SHARP = 0.7
# What is added to the count of each turn, so that none is ruled out.
SMOOTHING = 0.5
LEAST_COST = 0.001


@dataclass(frozen=True)
class Costs:
    """A route's probability is proportional to exp(-cost)."""

    per_motorway_second: float = 0.06
    per_primary_second: float = 0.06
    per_secondary_second: float = 0.06
    per_tertiary_second: float = 0.06
    per_other_second: float = 0.06
    per_radian: float = 1.0
    per_u_turn: float = 5.0
    per_segment: float = 0.05
    per_left_turn: float = 0.0
    per_right_turn: float = 0.0
    per_turn_into_lesser_road: float = 0.0
    #: For each unit of -ln(the share of known routes on a link that take this turn).
    per_surprise: float = 0.0
    #: For each radian, over the square root of one more than the known routes that turn here.
    per_unfamiliar_radian: float = 0.0


@dataclass(frozen=True)
class Habits:
    """What known routes say of particular places."""

    #: Turns as ``left * links + entered``, rising, and how often each was taken.
    turns: IntArray
    counts: FloatArray
    #: By link: what driving it costs beyond its features.
    extra: FloatArray

    def taken(self, left: IntArray, entered: IntArray) -> tuple[FloatArray, FloatArray]:
        """How often each turn was taken, and how often any was from its first link."""
        links = len(self.extra)
        found = np.searchsorted(self.turns, left * links + entered)
        known = np.append(self.turns, -1)[found] == left * links + entered
        leaving = totals(self.turns // links, self.counts, links)
        return np.append(self.counts, 0)[found] * known, leaving[left]


class Pricing:
    """The features of turns from one link into another."""

    def __init__(self, graph: RoadGraph, conditions: Conditions) -> None:
        self.graph = graph
        observed = conditions.speed_kmh
        #: By period and link.
        self.seconds: FloatArray = (
            3.6 * graph.length_m / np.where(np.isnan(observed), graph.speed_kmh, observed)
        )
        squeeze = np.repeat(usual_width_m(graph.segments), 2) / conditions.width_m
        self.felt_s = self.seconds * np.nan_to_num(squeeze, nan=1).clip(0.25, 4) ** NARROWNESS
        classes = graph.segments.highway.astype("str").str.removesuffix("_link").map(_CLASSES)
        self.road_class: IntArray = np.repeat(classes.fillna(4).to_numpy(np.int64), 2)
        self._exits = np.bincount(graph.turns.tail, minlength=len(graph.length_m))

    def driving_cost(self, costs: Costs) -> FloatArray:
        """By period and link."""
        return np.array(astuple(costs)[:5])[self.road_class] * self.felt_s

    def cost(
        self, left: IntArray, entered: IntArray, costs: Costs, habits: Habits | None
    ) -> FloatArray:
        """By period, the cost of turning from links into others and driving those."""
        counts = habits.taken(left, entered) if habits else None
        cost = self.driving_cost(costs)[:, entered]
        for weight, feature in zip(
            astuple(costs)[5:], self._turning(left, entered, counts), strict=False
        ):
            cost += weight * feature
        return with_extra(cost, habits.extra[entered])[0] if habits else cost

    def features(
        self,
        left: IntArray,
        entered: IntArray,
        period: IntArray,
        counts: tuple[FloatArray, FloatArray],
    ) -> FloatArray:
        """One row for each turn, and one column for each field of `Costs`."""
        classes = self.road_class[entered, None] == np.arange(5)
        driving = classes * self.felt_s[period, entered][:, None]
        return np.column_stack([driving, *self._turning(left, entered, counts)])

    def _turning(
        self, left: IntArray, entered: IntArray, counts: tuple[FloatArray, FloatArray] | None
    ) -> list[Any]:
        graph, u_turn = self.graph, left == entered ^ 1
        angle = graph.turn_angle(left, entered)
        if counts is None:
            return [angle, u_turn, 1]
        sharp = (angle > SHARP) & ~u_turn
        right = np.sin(graph.leaving[left ^ 1] - graph.leaving[entered]) > 0
        share = (counts[0] + SMOOTHING) / (counts[1] + SMOOTHING * self._exits[left].clip(1))
        return [
            *(angle, u_turn, np.ones(len(left)), sharp & ~right, sharp & right),
            self.road_class[entered] > self.road_class[left],
            -np.log(share.clip(max=1)),
            angle * ~u_turn / np.sqrt(1 + counts[0]),
        ]


def with_extra(cost: FloatArray, extra: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Costs with an extra, and their slope in it. A discount fades before it makes a turn free."""
    slope = np.exp(extra.clip(max=0) / cost)
    return cost * slope + extra.clip(0) + LEAST_COST, slope
