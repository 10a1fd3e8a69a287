"""Set-up against an index and a proxy on this machine, with one small library in place of many."""

import hashlib
import http.server
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from qgis import processing
from qgis.core import (
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsSettings,
)
from qgis.PyQt.QtCore import Qt

# It stands in for the toolkit, and tells which version of the library it was given.
WORKER = """import json, sys, small
def main():
    told = {"headline": [], "notices": [], "layers": [], "summary": small.VERSION}
    print(json.dumps(sys.base_prefix if "--check" in sys.argv else {"result": told}))
"""


@pytest.fixture
def serve(tmp_path):
    """Start servers of the index's folder. Each also answers as a proxy would."""
    servers = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "index")

        def parse_request(self):
            parsed = super().parse_request()
            self.path = urlsplit(self.path).path
            self.server.asked.append(self.path)
            return parsed

        def log_message(self, *_):
            pass

    def start():
        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        servers[-1].asked = []
        threading.Thread(target=servers[-1].serve_forever, args=[0.02], daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def site(application, serve, tmp_path, monkeypatch):
    from geobn_qgis import environment, uv_wheel

    server, index = serve(), tmp_path / "index"
    uv_pin = uv_wheel.PIN.search(environment.PINS.read_text())[0]
    (index / "uv").mkdir(parents=True)
    (index / "small").mkdir()
    uv = Path(shutil.copy(next(Path(os.environ["GEOBN_WHEELS"]).glob("uv-*")), index / "uv"))
    (tmp_path / "source/geobn/cli").mkdir(parents=True)
    (tmp_path / "source/geobn/cli/worker.py").write_text(WORKER)

    def release(version):
        wheel = index / f"small/small-{version}-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            about = f"small-{version}.dist-info"
            archive.writestr("small.py", f"VERSION = {version}")
            archive.writestr(
                f"{about}/METADATA", f"Metadata-Version: 2.1\nName: small\nVersion: {version}\n"
            )
            archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            archive.writestr(f"{about}/RECORD", "")
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        environment.PINS.write_text(
            f"--index-url http://127.0.0.1:{server.server_port}\n"
            f"small=={version} --hash=sha256:{digest}\n{uv_pin}"
        )
        return wheel

    monkeypatch.delenv("GEOBN_PYTHON")
    monkeypatch.setattr(environment, "PINS", tmp_path / "requirements.txt")
    monkeypatch.setattr(environment, "SOURCE", tmp_path / "source")
    monkeypatch.setattr(environment, "home", lambda: tmp_path / "a home")
    return SimpleNamespace(
        server=server, uv=uv, small=release(1), release=release, environment=environment
    )


def library_version():
    values = {"ROADS": __file__, "OUTPUT": "TEMPORARY_OUTPUT", "LOAD": False}
    return processing.run("geobn:network", values)["SUMMARY"]


def test_an_upgrade_renews_the_environment_by_itself(site):
    processing.run("geobn:setup", {})
    assert library_version() == "1"
    site.release(2)
    assert site.environment.needs_renewal()
    assert library_version() == "2"
    assert list(site.environment.home().iterdir()) == [site.environment.folder()]


@pytest.mark.parametrize(("which", "message"), [("uv", "not run"), ("small", "not used")])
def test_an_altered_wheel_is_refused_and_a_retry_succeeds(site, which, message):
    wheel = getattr(site, which)
    whole = wheel.read_bytes()
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("extra.txt", "")
    with pytest.raises(QgsProcessingException, match=message):
        processing.run("geobn:setup", {})
    assert site.environment.interpreter() is None
    wheel.write_bytes(whole)
    processing.run("geobn:setup", {})
    assert library_version() == "1"


def test_a_failed_download_is_told_at_once(site):
    shutil.rmtree(site.uv.parent)
    with pytest.raises(QgsProcessingException, match=r"could not be downloaded.*proxy"):
        processing.run("geobn:setup", {})


def test_cancelling_leaves_nothing_that_passes_for_ready(site):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(
        lambda percent: percent >= 80 and feedback.cancel(), Qt.ConnectionType.DirectConnection
    )
    processing.run("geobn:setup", {}, feedback=feedback)
    assert feedback.isCanceled()
    assert site.environment.interpreter() is None
    assert not site.environment.needs_renewal()


def test_every_download_goes_through_qgiss_proxy(site, serve, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    proxy, settings = serve(), QgsSettings()
    chosen = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "Port": proxy.server_port}
    for name, value in chosen.items():
        settings.setValue(f"proxy/proxy{name}", value)
    try:
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        processing.run("geobn:setup", {})
    finally:
        settings.remove("proxy")
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    assert not site.server.asked
    assert {f"/uv/{site.uv.name}", f"/small/{site.small.name}"} <= set(proxy.asked)


def test_a_named_python_without_the_libraries_is_built_on_and_left_unchanged(site):
    bare = sys.executable
    QgsSettings().setValue("geobn/python", bare)
    try:
        with pytest.raises(QgsProcessingException, match=r"cannot run geobn\. Press Set up"):
            library_version()
        processing.run("geobn:setup", {})
        assert library_version() == "1"
        assert subprocess.run([bare, "-c", "import small"], capture_output=True).returncode == 1
    finally:
        QgsSettings().remove("geobn/python")
