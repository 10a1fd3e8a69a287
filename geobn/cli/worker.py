"""The process that the QGIS plugin starts: JSON lines in, JSON lines out.

A request is a job, ``{"job", "values", "output", "overwrite"}``, or a question,
``{"ask", "values"}``. The replies are any number of ``{"progress", "step"}``, then one
``{"result"}`` or ``{"error"}``.
"""

import json
import os
import sys
import traceback
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import geobn
from geobn.cli.queries import QUESTIONS, SUBJECTS
from geobn.cli.running import JOBS, run_job
from geobn.errors import GeobnError
from geobn.jobs import Progress


def describe_jobs() -> str:
    """The text of ``qgis_plugin/jobs.json``."""
    jobs = [
        {each.name: getattr(job, each.name) for each in fields(job)}
        | {
            "inputs": [asdict(each) for each in job.inputs],
            "options": [asdict(each) for each in job.options.parameters()],
            "panels": dict.fromkeys(subject.panels, subject.layer) if subject else {},
        }
        for job in JOBS.values()
        for subject in [SUBJECTS.get(job.name)]
    ]
    return json.dumps(jobs, indent=1) + "\n"


def _handle(request: dict[str, Any], progress: Progress) -> Any:
    if "ask" in request:
        return QUESTIONS[request["ask"]](**request["values"])
    if request["job"] == "demo":
        from geobn.demo.job import run_demo

        run_demo(Path(request["output"]), request["overwrite"], progress)
        return {}
    job = JOBS[request["job"]]
    result = run_job(job, request["values"], request["output"], request["overwrite"], progress)
    told = {"headline": result.headline(), "notices": result.notices}
    return {"summary": result.summary, "layers": list(result.layers), **told}


def serve() -> None:
    # Whatever a library prints goes to stderr, where it cannot be taken for a reply.
    replies = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)

    def reply(**message: Any) -> None:
        print(json.dumps(message), file=replies, flush=True)

    for line in sys.stdin:
        try:
            reply(result=_handle(json.loads(line), lambda at, step: reply(progress=at, step=step)))
        except GeobnError as error:
            reply(error=str(error))
        except MemoryError:
            reply(error="There is not enough memory. Use a smaller area or period.")
        except ImportError:
            raise
        # One question that cannot be answered must not cost the others their open results.
        except Exception as error:
            reply(error=f"geobn failed unexpectedly: {error!r}", details=traceback.format_exc())


def main() -> None:
    if sys.argv[1:] == ["--jobs"]:
        sys.stdout.write(describe_jobs())
    elif sys.argv[1:] == ["--check"]:
        for job in JOBS.values():
            getattr(geobn, job.function)
        print(json.dumps(sys.base_prefix))
    else:
        serve()


if __name__ == "__main__":
    main()
