"""Real processes that are killed, interrupted, short of room, or aimed at one file."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from builders import grid

resource = pytest.importorskip("resource", reason="needs POSIX signals and limits")

# The command itself, held with its GeoPackage drafted until a line comes on standard input.
HELD = """
import sys
from geobn.cli.main import main
from geobn.results.result import Result

report = Result.report
def held(self):
    print("writing", flush=True)
    sys.stdin.readline()
    return report(self)
Result.report = held
main()
"""


@pytest.fixture
def folder(tmp_path):
    for size in (3, 5):
        grid(size, size).to_file(tmp_path / f"roads{size}.gpkg")
    (results := tmp_path / "results").mkdir()
    for name in ("out.gpkg", "out.html"):
        (results / name).write_text("old")
    return results


def start(folder, size, *options, name="out.gpkg", **how):
    arguments = ["network", folder.parent / f"roads{size}.gpkg", "-o", folder / name, *options]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", HELD, *arguments], text=True, **pipes, **how)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


OLD = {"out.gpkg": b"old", "out.html": b"old"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_result_and_nothing_else(folder, how):
    # A shell's background jobs start out deaf to Ctrl-C.
    listen = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    run = start(folder, 3, "--overwrite", **listen)
    assert run.stdout.readline() == "writing\n"
    run.send_signal(how)
    assert run.wait() != 0
    assert "Traceback" not in run.communicate()[1]
    assert contents(folder) == OLD


def test_a_killed_run_leaves_the_old_result_and_the_next_run_clears_its_draft(folder):
    run = start(folder, 3, "--overwrite")
    assert run.stdout.readline() == "writing\n"
    run.kill()
    run.communicate()
    assert contents(folder).items() > OLD.items()
    start(folder, 3, "--overwrite").communicate("\n")
    assert sorted(contents(folder)) == sorted(OLD)
    assert contents(folder)["out.gpkg"].startswith(b"SQLite")


@pytest.mark.parametrize("room", [20_000, 110_000])
def test_a_full_disk_gives_a_message_and_leaves_the_old_result(folder, room):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    run = start(folder, 5, "--overwrite", preexec_fn=fill)
    errors = run.communicate("\n")[1]
    assert (run.returncode, "could not be written" in errors) == (2, True), errors
    assert contents(folder) == OLD


@pytest.mark.parametrize(("options", "codes"), [(["--overwrite"], [0, 0]), ([], [0, 2])])
def test_two_runs_aimed_at_one_file_leave_one_whole_result(folder, options, codes):
    runs = [start(folder, size, *options, name="new.gpkg") for size in (3, 5)]
    assert [run.stdout.readline() for run in runs] == ["writing\n"] * 2
    for run in runs:
        run.stdin.write("\n")
        run.stdin.flush()
    assert sorted(run.communicate() and run.returncode for run in runs) == codes
    with closing(sqlite3.connect(folder / "new.gpkg")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        inputs = json.loads(database.execute("SELECT inputs FROM geobn_run").fetchone()[0])
    assert inputs["roads"]["name"] in (folder / "new.html").read_text(encoding="utf-8")
    assert sorted(contents(folder)) == ["new.gpkg", "new.html", "out.gpkg", "out.html"]
