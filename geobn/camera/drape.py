"""The frame laid on the map."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from geobn.camera.calibration import Calibration
from geobn.camera.video import Image

MAX_SIDE = 2048
# The projection is worked out at every fourth cell and interpolated between.
STRIDE = 4


@dataclass(frozen=True)
class Drape:
    """Red, green, blue and alpha, north up in the control points' CRS."""

    rgba: Image
    #: West, south, east and north.
    bounds: tuple[float, float, float, float]
    crs: Any

    def to_file(self, path: Path) -> None:
        """Write a GeoTIFF."""
        import rasterio

        west, south, east, north = self.bounds
        height, width = self.rgba.shape[:2]
        # Through memory, so that a full disk is an ordinary OSError.
        with rasterio.MemoryFile() as memory:
            with memory.open(
                driver="GTiff",
                width=width,
                height=height,
                count=4,
                dtype="uint8",
                crs=self.crs.to_wkt(),
                transform=rasterio.Affine(
                    (east - west) / width, 0, west, 0, (south - north) / height, north
                ),
                photometric="RGB",
                alpha="YES",
                tiled=True,
                compress="deflate",
                zlevel=1,
                predictor=2,
            ) as raster:
                raster.write(np.moveaxis(self.rgba, 2, 0))
            Path(path).write_bytes(memory.read())


def drape(frame: Image, view: Calibration, max_side: int = MAX_SIDE) -> Drape:
    """As sharp as the frame's sharpest part, within ``max_side`` cells."""
    ring = view.to_map(view.outline)
    low, high = ring.min(axis=0), ring.max(axis=0)
    middle = (low + high) / 2
    ends = view.ground.metres(middle + np.vstack([np.diag(high - low), np.diag(low - high)]) / 2)
    extent_m = np.hypot(*(ends[:2] - ends[2:]).T)
    finest_m = view.metres_per_pixel(view.outline).min()
    cell_m = max(finest_m, extent_m.max() / (max_side - 2 * STRIDE))
    # A margin of one stride, since interpolation stops short of the edge.
    coarse = np.ceil(extent_m / cell_m / STRIDE - 1e-9).astype(int) + 2
    half = (high - low) / extent_m * cell_m * STRIDE * coarse / 2
    x, y = (((np.arange(n) + 0.5) / n * 2 - 1) * h for n, h in zip(coarse, half, strict=True))
    grid = np.stack(np.meshgrid(x, -y), axis=-1) + middle
    # OpenCV counts from the centre of the first pixel.
    source = np.nan_to_num(view.to_pixels(grid) - 0.5, nan=-1).reshape(grid.shape)
    size = (STRIDE * coarse).tolist()
    lookup = cv2.resize(source.clip(-1e4, 3e4).astype(np.float32), size)
    laid = cv2.remap(
        frame, lookup[..., 0], lookup[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    footprint = view.coordinates(shapely.get_coordinates(view.footprint))
    cells = ((footprint - middle) / half * [1, -1] + 1) / 2 * size - 0.5
    mask = np.zeros(laid.shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.round(16 * cells).astype(np.int32)], [255], shift=4)
    rgba = cv2.cvtColor(laid, cv2.COLOR_BGR2RGBA)
    west, south, east, north = np.append(middle - half, middle + half).tolist()
    return Drape(
        cv2.bitwise_and(rgba, rgba, mask=mask), (west, south, east, north), view.ground.user_crs
    )
