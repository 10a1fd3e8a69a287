"""Getting uv out of its makers' wheel, once that matches a pinned hash."""

from __future__ import annotations

import hashlib
import html
import io
import os
import platform
import re
import sys
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from qgis.core import QgsBlockingNetworkRequest, QgsProcessingException
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

#: uv's entry in the pins: its version, then its hashes.
PIN = re.compile(r"^uv==(\S+)((?: \\\n +--hash=\S+)+)\n", re.MULTILINE)
NO_CONNECTION = (
    "Check the connection, and the proxy under Settings > Options > Network. Without a "
    "connection, name a folder of wheels under Settings > Options > geobn."
)


def index_of(pins: str) -> str:
    """The package index, which is written into the pins when the ZIP is built."""
    found = re.search(r"^--index-url (\S+)", pins, re.MULTILINE)
    if found is None:
        raise QgsProcessingException(
            "This copy of the plugin is not whole. Install it from its ZIP."
        )
    return found[1]


def extract(pins: str, wheels: str, folder: Path, feedback: Any) -> Path:
    version, hashes = PIN.findall(pins)[0]
    name = rf"uv-{re.escape(version)}-py3-none-{_platform()}[\w.]*\.whl"
    if wheels:
        found = [each for each in Path(wheels).glob("uv-*") if re.fullmatch(name, each.name)]
        wheel = found[0].read_bytes() if found else None
    else:
        page = f"{index_of(pins).rstrip('/')}/uv/"
        link = re.search(f'href="([^"]*{name})', _get(page, feedback).decode("utf-8", "replace"))
        wheel = _get(urljoin(page, html.unescape(link[1])), feedback) if link else None
    if wheel is None:
        where = wheels or index_of(pins)
        raise QgsProcessingException(f"{where} has no wheel of uv {version} for this computer.")
    if f"sha256:{hashlib.sha256(wheel).hexdigest()}" not in hashes:
        raise QgsProcessingException(
            f"The wheel of uv {version} is damaged or was altered, so it was not run. "
            "Download it again."
        )
    program = folder / ("uv.exe" if os.name == "nt" else "uv")
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        program.write_bytes(archive.read(f"uv-{version}.data/scripts/{program.name}"))
    program.chmod(0o700)
    return program


def _platform() -> str:
    arm = platform.machine().lower() in ("arm64", "aarch64")
    if os.name == "nt":
        return "win_arm64" if arm else "win_amd64"
    if sys.platform == "darwin":
        return r"macosx_\d+_\d+_" + ("arm64" if arm else "x86_64")
    return r"manylinux\w*_" + platform.machine()


def _get(address: str, feedback: Any) -> bytes:
    """Through QGIS, which knows the user's proxy and certificates."""
    request, asked = QgsBlockingNetworkRequest(), QNetworkRequest(QUrl(address))
    asked.setRawHeader(b"Accept", b"text/html, */*;q=0.1")
    if request.get(asked, True, feedback) != QgsBlockingNetworkRequest.ErrorCode.NoError:
        raise QgsProcessingException(
            f"The installer could not be downloaded. {NO_CONNECTION}\n{request.errorMessage()}"
        )
    return bytes(request.reply().content())
