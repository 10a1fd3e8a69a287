"""Setting up the toolkit's private environment with uv."""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager, QgsProcessingException, QgsSettings
from qgis.PyQt.QtCore import QLockFile, QProcess, QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyFactory, QNetworkProxyQuery

from . import child, environment, uv_wheel

#: The Pythons that every pinned library has wheels for, and the one to fetch.
OLDEST, NEWEST, FETCHED = (3, 11), (3, 13), "3.12"
WHAT_IT_DOES = (
    "geobn does its work in a Python of its own. Setting that up downloads about 400 MB of "
    "libraries, once, into your QGIS profile. QGIS's own packages are left alone."
)


def install(feedback: Any, wheels: str = "") -> None:
    """Make the environment anew. Until it is whole and checked, nothing takes it for ready."""
    lock = QLockFile(str(environment.home() / "set-up.lock"))
    # Stale only when its process is gone, however slow the download.
    lock.setStaleLockTime(0)
    try:
        environment.home().mkdir(parents=True, exist_ok=True)
        waited = False
        while not lock.tryLock(0) and lock.error() == QLockFile.LockError.LockFailedError:
            if feedback.isCanceled():
                return
            if not waited:
                feedback.setProgressText("Waiting for another set-up to finish")
            waited = True
            time.sleep(0.2)
        if not (waited and environment.interpreter()):
            _build(feedback, wheels or QgsSettings().value(environment.WHEELS_SETTING, ""))
    except OSError as error:
        raise QgsProcessingException(
            f"{error.filename or environment.home()}: {error.strerror}. Set-up needs 2 GB of "
            "room in a folder that you may write to."
        ) from error
    except QgsProcessingException:
        if not feedback.isCanceled():
            raise
    finally:
        lock.unlock()


def _build(feedback: Any, wheels: str) -> None:
    def step(percent: float, name: str) -> None:
        feedback.setProgress(percent)
        feedback.setProgressText(name)

    pins, target = environment.PINS.read_text(encoding="utf-8"), environment.folder()
    python = str(environment.python_in(target))
    # Kept after a failure, so that a retry does not download everything again.
    downloads = environment.home() / "downloads"
    downloads.mkdir(exist_ok=True)
    step(2, "Getting the installer")
    program = uv_wheel.extract(pins, wheels, downloads, feedback)
    variables = proxy_variables(uv_wheel.index_of(pins)) | {
        "UV_CACHE_DIR": str(downloads / "cache"),
        "UV_PYTHON_INSTALL_DIR": str(environment.home() / "python"),
        "UV_HTTP_TIMEOUT": "300",
    }
    always = ["--no-config", "--system-certs", "--color=never", *(["--offline"] if wheels else [])]

    def uv(*arguments: str) -> QProcess:
        return child.prepared([str(program), *arguments, *always], variables)

    step(10, "Making a private Python")
    (target / environment.READY).unlink(missing_ok=True)
    shutil.rmtree(target, ignore_errors=True)
    _run(
        uv("venv", "--no-project", "--allow-existing", "--python", _base_python(), str(target)),
        feedback,
        "No Python from 3.11 to 3.13 was found, and none could be downloaded. Install one and "
        "name it under Settings > Options > geobn.",
    )

    step(15, "Installing the libraries")
    libraries = downloads / "libraries.txt"
    libraries.write_text(uv_wheel.PIN.sub("", pins), encoding="utf-8")
    process = uv(
        *("pip", "sync", libraries.name, "--python", python, "--require-hashes", "--no-build"),
        *(("--no-index", "--find-links", Path(wheels).absolute().as_uri()) if wheels else ()),
    )
    process.setWorkingDirectory(str(downloads))
    remedy = f"Check that {wheels} has a wheel for each." if wheels else uv_wheel.NO_CONNECTION
    _run(process, feedback, f"The libraries could not be installed. {remedy}", _counter(feedback))

    step(80, "Checking that they work")
    said = _run(
        child.prepared([*environment.worker_command(python), "--check"]),
        feedback,
        "The libraries do not work with this Python. Name another under Settings > Options > "
        "geobn.",
    )
    (target / environment.READY).write_text(json.loads(said[-1]), encoding="utf-8")
    for old in [downloads, *environment.home().glob("env-*")]:
        if old != target:
            shutil.rmtree(old, ignore_errors=True)
    step(100, "geobn is ready")


def _run(
    process: QProcess, feedback: Any, failure: str, watch: Callable[[list[str]], None] | None = None
) -> list[str]:
    said: list[str] = []

    def note(line: str) -> None:
        said.append(line.strip())
        if watch:
            watch(said)

    process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
    if not child.run(process, feedback, note):
        if any("Hash mismatch" in line for line in said):
            failure = "A library is damaged or was altered, so it was not used. Download it again."
        raise QgsProcessingException("\n".join([failure, *[each for each in said if each][-6:]]))
    return said


def _counter(feedback: Any) -> Callable[[list[str]], None]:
    """uv names each large wheel as it starts and ends."""

    def count(said: list[str]) -> None:
        words = [line.partition(" ")[0] for line in said]
        if words[-1] == "Downloaded":
            done = words.count("Downloaded") / max(words.count("Downloading"), 1)
            feedback.setProgress(max(feedback.progress(), 15 + 60 * min(done, 1)))

    return count


def _base_python() -> str:
    """The user's, or QGIS's if it is recent enough, or else a version for uv to find or fetch."""
    if environment.named_python():
        return environment.named_python()
    # sys.executable is QGIS itself on Windows and macOS.
    own = "python.exe" if os.name == "nt" else f"bin/python3.{sys.version_info.minor}"
    python = Path(sys.base_exec_prefix, own)
    return str(python) if OLDEST <= sys.version_info[:2] <= NEWEST and python.exists() else FETCHED


def proxy_variables(index: str) -> dict[str, str]:
    """QGIS's proxy, as uv takes it."""
    manager, kinds = QgsNetworkAccessManager.instance(), QNetworkProxy.ProxyType
    proxy = manager.fallbackProxy()
    if manager.useSystemProxy():
        proxy = QNetworkProxyFactory.systemProxyForQuery(QNetworkProxyQuery(QUrl(index)))[0]
    exempt = [*manager.noProxyList(), *manager.excludeList()]
    if not proxy.hostName() or any(each and index.startswith(each) for each in exempt):
        return {}
    scheme = "socks5h" if proxy.type() == kinds.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    return dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), address)
