"""The inputs that routes and coverage share."""

import pandas as pd

from geobn.cluster import Workers
from geobn.io.sources import Origin, name_of, origin_of
from geobn.io.table import Table, rejected_rows
from geobn.jobs import Progress, Source, portion
from geobn.network.job import build_network
from geobn.routes.cameras import read_cameras
from geobn.routes.chain import Chain
from geobn.routes.conditions import read_conditions
from geobn.routes.history import read_history
from geobn.routes.learning import learn
from geobn.routes.model import Model, load_model
from geobn.routes.options import SurveyOptions
from geobn.routes.sightings import ROUTINE_REASONS, Sightings


class Survey:
    """Roads, cameras and traffic. Everything quick to read is read first, to fail early."""

    def __init__(
        self, roads: Source, cameras: Source, options: SurveyOptions, progress: Progress
    ) -> None:
        self.options = options
        self.network = build_network(roads, options, progress)
        self.graph = self.network.graph
        self.cameras = read_cameras(cameras, self.graph, options)
        self.conditions = read_conditions(self.graph, options)
        self.model = Model() if options.model is None else load_model(options.model, self.graph)
        self.tables: list[Table] = [t for t in (self.cameras.table, self.conditions.table) if t]
        self.inputs: dict[str, Origin] = self.network.inputs | {
            "cameras": origin_of(cameras, "cameras")
        }

    def chain(self, workers: Workers, progress: Progress) -> Chain:
        """The priced chain, after learning from any history."""
        graph, views = self.graph, self.cameras.views
        if self.options.history is not None:
            history, table = read_history(graph, self.options, portion(progress, 0, 0.25))
            self.tables.append(table)
            learning = portion(progress, 0.25, 1)
            self.model = learn(history, graph, views.link, self.conditions, workers, learning)
        return Chain(graph, views, self.conditions, self.model.costs, self.model.habits)

    def rejected(self) -> pd.DataFrame:
        return pd.concat([self.network.rejected, rejected_rows(self.tables)], ignore_index=True)

    def notices(self, sightings: Sightings | None) -> list[str]:
        found = list(self.network.notices)
        counted = [
            (table.name, len(table), rejected_rows([table]).reason.value_counts().to_dict())
            for table in self.tables
        ]
        if sightings:
            counted.append((sightings.name, sightings.account.rows, sightings.account.reasons))
            if skipped := sightings.skipped:
                found.append(
                    f"{sightings.name}: files that are not CSV or Parquet were not read "
                    f"({len(skipped):,}, such as {skipped[0]})."
                )
        found += [
            f"{name}: {count:,} of {rows:,} rows left out ({reason})."
            for name, rows, reasons in counted
            for reason, count in reasons.items()
            if reason not in ROUTINE_REASONS
        ]
        if self.model.found_share < 0.9:
            found.append(
                f"{name_of(self.options.model, 'model')}: {1 - self.model.found_share:.0%} of "
                "what it learned is about roads that are not on this map. Its general costs still "
                "apply."
            )
        score = (self.model.record or {}).get("held_out")
        if score and score["learned"]["f1"] < score["default"]["f1"] - 0.01:
            found.append(
                "On held-out routes the learned model did worse than the default one. Use more "
                "history, or none."
            )
        return found
