"""Print docs/reference.md, from the same definitions that make the commands."""

import sys

from geobn.cli.running import JOBS
from geobn.jobs import Job, Options, Parameter, flag
from geobn.network.options import RoadOptions

OPENING = """# Command and Python reference

`make jobs` writes this page. `python -m geobn` is the same program as `geobn`.

Each job is a command, a function at the top of `geobn`, and a Processing algorithm. An option is a
keyword in Python: `--keep-ids` is `keep_ids=True`. Every function also takes `progress`, which it
calls with the fraction done and the current step, and returns a [result](outputs.md#in-python).

Every job's command takes `-o OUT.gpkg`, `--overwrite` to replace an earlier result, and `--json` to
print the summary as one object.

| Other command | Does |
|---|---|
| `geobn demo [-o DIR]` | Simulates a town, runs every job on it, and writes `index.html`. `geobn.demo.demo_files()` writes the inputs alone |
| `geobn ask MODEL --target VARIABLE [--given VARIABLE=STATE ...]` | Queries a [Bayesian network](bayes.md) in a file or a result |
"""  # noqa: E501


def table(parameters: list[Parameter]) -> str:
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for each in parameters:
        default = f"{each.default:g}" if isinstance(each.default, float) else each.default or ""
        choices = f" One of: {', '.join(each.choices)}." if each.choices else ""
        meaning = f"{each.help}{choices}".replace("|", r"\|")
        rows.append(f"| `{flag(each.name)}` | {default} | {meaning} |")
    return "\n".join(rows) + "\n"


def section(job: Job) -> str:
    names = [f"[{p.name.upper()}]" if p.optional else p.name.upper() for p in job.inputs]
    arguments = [f"{p.name}=None" if p.optional else p.name for p in job.inputs]
    own = [each for each in job.options.parameters() if each not in RoadOptions.parameters()]
    shared = ["[every job's options](#options-of-every-job)"]
    if issubclass(job.options, RoadOptions):
        shared.append("[those for roads](#options-for-roads)")
    parts = [
        f"## {job.name}\n",
        f"{job.help}\n",
        f"`geobn {job.name} {' '.join(names)} -o OUT.gpkg`, or "
        f"`geobn.{job.function}({', '.join(arguments)}, **options)`\n",
        "".join(f"- {each.name.upper()}: {each.help}\n" for each in job.inputs),
        f"It takes {' and '.join(shared)}{', and these:' if own else '.'}\n",
    ]
    return "\n".join(parts + ([table(own)] if own else []))


def reference() -> str:
    common = Options.parameters()
    roads = [each for each in RoadOptions.parameters() if each not in common]
    shared = ["## Options of every job\n", table(common), "## Options for roads\n", table(roads)]
    return "\n".join([OPENING, *map(section, JOBS.values()), *shared])


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
