"""A video as a stream of small, steady pictures."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from geobn.arrays import FloatArray
from geobn.camera.tracking.stabilising import Stabiliser
from geobn.camera.video import Image, Video, picture
from geobn.errors import InputError

# Longer than a lorry hides the view, or an exposure takes to settle.
LOST_S = 5.0
# Recordings often open on a black frame, which is no view to align or compare with.
BLACK = 16
# OpenCV counts from the centre of the first pixel.
_CENTRED = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])


@dataclass(frozen=True)
class Frame:
    index: int
    seconds: float
    image: Image
    #: From the first frame's pixels to this one's, if the camera has moved.
    motion: FloatArray | None

    def steadied(self, image: Image | None = None, border: int = cv2.BORDER_REPLICATE) -> Image:
        """The picture, or another of its size, as the camera would have seen it at the start."""
        image = self.image if image is None else image
        if self.motion is None:
            return image
        lookup = _CENTRED @ self.motion @ np.linalg.inv(_CENTRED)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(
            image, lookup, image.shape[1::-1], flags=flags, borderMode=border
        )


@dataclass
class Frames:
    video: Video
    #: The video's own width and height, and those wanted.
    full_size: tuple[int, int]
    size: tuple[int, int]
    #: Frames a second, at most.
    rate: float
    stabilise: bool
    #: As a share of the width.
    largest_shift: float = 0.0

    def __iter__(self) -> Iterator[Frame]:
        due, aligned_s, stabiliser = 0.0, 0.0, None
        for seconds, decoded in self.video.read():
            if seconds < due - 0.002:
                continue
            due = max(due + 1 / self.rate, seconds + 0.003)
            if sorted((decoded.width, decoded.height)) != sorted(self.full_size):
                raise self._changed("picture changes size", seconds)
            image, motion = picture(decoded, self.size), None
            if image[::8, ::8].max() < BLACK:
                continue
            if stabiliser:
                motion = stabiliser.motion(image)
                self.largest_shift = stabiliser.largest_shift
                aligned_s = aligned_s if stabiliser.lost else seconds
                if seconds - aligned_s > LOST_S:
                    remedy = " If the camera did not move, use --no-stabilise."
                    raise self._changed("view changes", aligned_s, remedy)
            elif self.stabilise:
                stabiliser = Stabiliser(image)
            if not (stabiliser and stabiliser.lost):
                yield Frame(self.video.frames - 1, seconds, image, motion)

    def _changed(self, what: str, seconds: float, remedy: str = "") -> InputError:
        return InputError(
            f"{self.video.path.name}: the {what} after {seconds:.1f} s, so the control points no "
            f"longer hold. Use the part before with --until-s {max(int(seconds), 1)}.{remedy}"
        )


def shrunk(size: tuple[int, int], longer_side: float) -> tuple[int, int]:
    """An even width and height, no larger than they were."""
    scale = min(1, longer_side / max(size))
    return 2 * max(round(size[0] * scale / 2), 1), 2 * max(round(size[1] * scale / 2), 1)
