"""QGIS runs this at start-up. It calls the ``main`` of the script in GEOBN_SCRIPT, and quits."""

import faulthandler
import json
import os
import runpy
import sys
import traceback

from qgis.PyQt.QtCore import QTimer


def enter():
    script, *arguments = json.loads(os.environ["GEOBN_SCRIPT"])
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    faulthandler.enable(all_threads=False)
    # A dialog that nobody answers would wait for ever.
    faulthandler.dump_traceback_later(1200, exit=True)
    code = 1
    try:
        code = runpy.run_path(script)["main"](arguments) or 0
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    # QGIS would ask whether to save the project.
    os._exit(code)


QTimer.singleShot(500, enter)
