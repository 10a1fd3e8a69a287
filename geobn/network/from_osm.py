"""OSM ways and relations into segments and banned turns."""

from itertools import product

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.arrays import IntArray, owners
from geobn.io.osm import OsmRoads, Restriction
from geobn.io.table import Table
from geobn.network import tags
from geobn.network.draft import Ban, Draft, Problem, cut_into_segments, finish_segments, permitted

Step = tuple[int, int]


def highway_classes(service_roads: bool) -> list[str]:
    return [kind for kind in tags.CLASS_KMH if service_roads or kind != "service"]


def draft_from_osm(osm: OsmRoads, name: str) -> Draft:
    """Ways join only where they share a node, so a bridge passes over the road beneath."""
    roads = tags.describe_roads(osm.tags).assign(source_id=osm.tags.index)
    ways = Table(name, pd.DataFrame(index=osm.tags.index), {})
    ways.reject(roads.is_area.to_numpy(), "an area, not a road")
    ways.reject(~(roads.forward | roads.backward).to_numpy(), "not open to cars")

    way_of = owners(osm.node_counts)
    usable = ways.kept[way_of] & ~np.isnan(osm.lon_lat[:, 0])
    # A way that leaves the extract and comes back is two roads, not a short cut.
    run = np.cumsum(~usable | (np.diff(way_of, prepend=-1) != 0))
    usable &= (np.diff(osm.node_ids, prepend=0) != 0) | (np.diff(run, prepend=0) != 0)
    way_of, run, node_ids = way_of[usable], run[usable], osm.node_ids[usable]
    is_end = (np.diff(run, prepend=-1) != 0) | (np.diff(run, append=-1) != 0)
    barriers = [node for node, barrier in osm.barriers.items() if tags.blocks_cars(barrier)]
    is_cut = is_end | pd.Index(node_ids).duplicated(keep=False) | np.isin(node_ids, barriers)

    _, first, run = np.unique(run, return_index=True, return_inverse=True)
    cut = cut_into_segments(
        roads.iloc[way_of[first]], osm.lon_lat[usable], run, node_ids, is_cut, "EPSG:4326"
    )
    ways.reject(~roads.source_id.isin(cut.source_id).to_numpy(), "its nodes are not in the file")
    draft = Draft(finish_segments(cut, name), tables=[ways])
    if osm.restrictions or barriers:
        junctions = _Junctions(draft.segments)
        for restriction in osm.restrictions:
            junctions.apply(restriction, draft)
        for node in barriers:
            draft.bans += junctions.blocked_at(node)
    return draft


def _rule_for_cars(restriction: Restriction) -> str | None:
    """The turn that cars may not, or must, take at all times."""
    exempt = {mode.strip() for mode in restriction.tags.get("except", "").split(";")}
    timed = any(key in restriction.tags for key in ("hour_on", "day_on", "time"))
    if timed or exempt & set(tags.MODES):
        return None
    keys = [*(f"restriction:{mode}" for mode in tags.MODES[:3]), "restriction"]
    rule = next((restriction.tags[key] for key in keys if key in restriction.tags), "").lower()
    return rule if rule.startswith(("no_", "only_")) else None


class _Finder:
    def __init__(self, values: IntArray) -> None:
        self.order = np.argsort(values, kind="stable")
        self.values = values[self.order]

    def positions(self, value: int) -> list[int]:
        low, high = np.searchsorted(self.values, [value, value + 1])
        return self.order[low:high].tolist()


class _Junctions:
    """The ways that leave each node, for following restrictions through them."""

    def __init__(self, segments: gpd.GeoDataFrame) -> None:
        self.geometry = segments.geometry.to_numpy()
        self.way = segments.source_id.astype("int64").to_numpy()
        self.ends = segments[["from_node", "to_node"]].to_numpy()
        self.allowed = permitted(segments)
        self._by_way = _Finder(self.way)
        self._by_node = _Finder(self.ends.ravel())

    def of_way(self, way: int) -> list[int]:
        return self._by_way.positions(way)

    def at_node(self, node: int) -> list[Step]:
        return [(link // 2, 1 - 2 * (link % 2)) for link in self._by_node.positions(node)]

    def is_open(self, step: Step) -> bool:
        return self.allowed[step[0], int(step[1] < 0)]

    def head(self, step: Step) -> int:
        return self.ends[step[0], int(step[1] > 0)]

    def exits(self, step: Step) -> list[Step]:
        return [each for each in self.at_node(self.head(step)) if self.is_open(each)]

    def blocked_at(self, node: int) -> list[Ban]:
        # A barrier drawn on a junction is meant for one arm, and we cannot tell which.
        if len(arms := self.at_node(node)) != 2:
            return []
        turns = [((a[0], -a[1]), b) for a, b in (arms, arms[::-1])]
        return [Ban(turn, f"OSM barrier {node}") for turn in turns if all(map(self.is_open, turn))]

    def apply(self, restriction: Restriction, draft: Draft) -> None:
        rule = _rule_for_cars(restriction)
        if rule is None and "restriction:conditional" not in restriction.tags:
            return
        source = f"OSM restriction {restriction.id}"
        for start, end in product(restriction.from_ways, restriction.to_ways):
            if not all(self.of_way(way) for way in (start, *restriction.via_ways, end)):
                continue
            routes = self._routes(restriction, start, end)
            if rule and start == end and not restriction.via_ways:
                routes = [r for r in routes if (r[0][0] == r[1][0]) == rule.endswith("u_turn")]
            if rule and len(routes) == 1:
                draft.bans += [Ban(steps, source) for steps in self._banned(rule, routes[0])]
            # A ban on a turn that one-way streets already rule out needs no mention.
            elif routes or (rule or "").startswith("only_"):
                why = "its ways do not make one clear turn" if rule else "it holds only at times"
                x, y = self.geometry[self.of_way(start)[0]].coords[0]
                draft.problems.append(
                    Problem("restriction_not_applied", f"{source} was not applied: {why}.", x, y)
                )

    def _routes(self, restriction: Restriction, start: int, end: int) -> list[tuple[Step, ...]]:
        """Every way of driving from one way, through the via node or ways, onto another."""
        via, found = set(restriction.via_ways), []
        entries = [step for step in product(self.of_way(start), (1, -1)) if self.is_open(step)]
        waiting: list[tuple[Step, ...]] = [
            (step,) for step in entries if via or self.head(step) in restriction.via_nodes
        ]
        while waiting:
            route = waiting.pop()
            for step in self.exits(route[-1]):
                way = self.way[step[0]]
                if way == end and via <= {self.way[segment] for segment, _ in route[1:]}:
                    found.append((*route, step))
                elif way in via and all(step[0] != segment for segment, _ in route):
                    waiting.append((*route, step))
        return found

    def _banned(self, rule: str, route: tuple[Step, ...]) -> list[tuple[Step, ...]]:
        if rule.startswith("no_"):
            return [route]
        return [
            (*route[:done], step)
            for done in range(1, len(route))
            for step in self.exits(route[done - 1])
            if step != route[done]
        ]
