"""The process that the QGIS plugin starts: JSON lines in, JSON lines out.

A request is ``{"job", "values", "output", "overwrite"}``. The replies are any number of
``{"progress", "step"}``, then one ``{"result"}`` or ``{"error"}``.
"""

import json
import sys
from dataclasses import asdict
from typing import Any

from geobn.cli.running import JOBS, run_job
from geobn.errors import GeobnError


def describe_jobs() -> str:
    """The text of ``qgis_plugin/jobs.json``."""
    jobs = [
        {
            "name": job.name,
            "title": job.title,
            "help": job.help,
            "inputs": [asdict(each) for each in job.inputs],
            "options": [asdict(each) for each in job.options.parameters()],
            "layers": job.layers,
            "hidden_layers": job.hidden_layers,
        }
        for job in JOBS.values()
    ]
    return json.dumps(jobs, indent=1) + "\n"


def _reply(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def serve() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        try:
            result = run_job(
                JOBS[request["job"]],
                request["values"],
                request["output"],
                request["overwrite"],
                lambda fraction, step: _reply(progress=fraction, step=step),
            )
        except GeobnError as error:
            _reply(error=str(error))
        else:
            told = {"headline": result.headline(), "notices": result.notices}
            _reply(result={"summary": result.summary, "layers": list(result.layers), **told})


if __name__ == "__main__":
    if sys.argv[1:] == ["--jobs"]:
        sys.stdout.write(describe_jobs())
    else:
        serve()
