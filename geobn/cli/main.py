"""The ``geobn`` command, built from the jobs' definitions."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import geobn
from geobn.cli.running import JOBS, run_job
from geobn.jobs import Job, Parameter, Progress, flag, no_progress

if TYPE_CHECKING:
    from geobn.results.result import Result

_METAVARS = {
    "table": "FILE",
    "file": "FILE",
    "roads": "ROADS",
    "column": "NAME",
    "crs": "CRS",
    "number": "NUMBER",
}
_OVERWRITE = click.Option(["--overwrite"], is_flag=True, help="Replace an earlier result.")
_JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print the summary as JSON.")


class BadInput(click.ClickException):
    exit_code = 2


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(geobn.__version__, prog_name="geobn")
def main() -> None:
    """Routes, camera views, lane-change risk and parking crashes for transport planners."""


@contextmanager
def _working() -> Iterator[Progress]:
    """Show progress on a terminal, and turn what the user can put right into one message."""
    # Unwinding, unlike the default, removes a half-written draft.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if not sys.stderr.isatty():
            yield no_progress
            return
        from rich import console, progress

        with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=1)
            yield lambda fraction, step: bar.update(task, completed=fraction, description=step)
    except geobn.GeobnError as error:
        raise BadInput(str(error)) from error
    except MemoryError as error:
        raise BadInput("There is not enough memory. Use a smaller area or period.") from error


def _tell(result: "Result", output: Path, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result.summary))
        return
    for line in [*result.headline(), *(f"Note: {notice}" for notice in result.notices)]:
        click.echo(line)
    *others, last = (output.with_name(output.stem + end) for end in (".html", *result.beside()))
    click.echo(f"Wrote {', '.join(map(str, [output, *others]))} and {last}")


def _option(parameter: Parameter) -> click.Option:
    names = [flag(parameter.name), parameter.name]
    if parameter.kind == "flag":
        return click.Option(names, is_flag=True, help=parameter.help)
    kind = float if parameter.kind == "number" else str
    return click.Option(
        names,
        type=click.Choice(parameter.choices, case_sensitive=False) if parameter.choices else kind,
        default=parameter.default,
        show_default=True,
        metavar=_METAVARS.get(parameter.kind),
        help=parameter.help,
    )


def _command(job: Job) -> click.Command:
    def run(output: str, overwrite: bool, as_json: bool, **values: Any) -> None:
        with _working() as progress:
            result = run_job(job, values, output, overwrite, progress)
        _tell(result, Path(output), as_json)

    inputs = [f"{each.name.upper()}: {each.help}" for each in job.inputs]
    options = sorted(job.options.parameters(), key=lambda each: each.advanced)
    written = "The GeoPackage to write. The report is written beside it."
    return click.Command(
        job.name,
        callback=run,
        help="\n\n".join([job.help, *inputs]),
        short_help=job.help,
        params=[
            *(click.Argument([each.name], required=not each.optional) for each in job.inputs),
            click.Option(["-o", "--output"], required=True, metavar="OUT.gpkg", help=written),
            _OVERWRITE,
            _JSON,
            *map(_option, options),
        ],
    )


@main.command(params=[_OVERWRITE, _JSON])
@click.option("-o", "--output", default="demo-output", metavar="DIR", show_default=True)
def demo(output: str, overwrite: bool, as_json: bool) -> None:
    """Simulate a small town, and run every job on it."""
    from geobn.demo.job import INDEX, SIMULATED, run_demo

    with _working() as progress:
        results = run_demo(Path(output), overwrite, progress)
    if as_json:
        click.echo(json.dumps({name: result.summary for name, result in results.items()}))
        return
    for name, result in results.items():
        click.echo(f"{name}: {result.headline()[0]}")
    click.echo(f"Note: {SIMULATED}\nOpen {Path(output, INDEX)}, which links every result.")


@main.command(params=[_JSON])
@click.argument("model")
@click.option("--target", required=True, metavar="VARIABLE", help="The variable to ask about.")
@click.option(
    "--given", multiple=True, metavar="VARIABLE=STATE", help="A finding. May be repeated."
)
@click.argument("more", nargs=-1, metavar="")
def ask(
    model: str, target: str, given: tuple[str, ...], more: tuple[str, ...], as_json: bool
) -> None:
    """Ask a Bayesian network for a variable's probabilities.

    MODEL: a result of lanes or parking, or a .json, .bif, .xmlbif or .xdsl file. A number may be
    given for a binned variable.
    """
    from geobn.cli.asking import answer, as_text

    with _working():
        found = answer(model, target, [*given, *more])
    click.echo(json.dumps(found) if as_json else as_text(found))


for _job in JOBS.values():
    main.add_command(_command(_job))
