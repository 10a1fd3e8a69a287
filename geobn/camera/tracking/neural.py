"""Recognising road users with an ONNX model in YOLO or DETR layout."""

import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
from scipy.special import expit, softmax

from geobn.arrays import FloatArray
from geobn.camera.tracking.boxes import (
    Detections,
    from_centres,
    inside_frame,
    road_user,
    warped,
)
from geobn.camera.tracking.frames import Frame
from geobn.camera.tracking.options import TrackOptions
from geobn.camera.video import Image
from geobn.errors import InputError
from geobn.io.sources import existing_file, name_of

#: The first of COCO's classes. In its list of 91 they follow one that is unused.
COCO = ["person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck"]
IMAGENET_MEAN, IMAGENET_SD = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)
YOLO_PADDING, YOLO_STRIDE = 114, 32
SAME_OBJECT = 0.6
_KINDS = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def detect_objects(
    frames: Iterable[Frame], size: tuple[int, int], options: TrackOptions
) -> Iterator[Detections]:
    model = Model(size, options)
    for frame in frames:
        boxes, scores, labels = model.find(frame.image)
        boxes = boxes.clip(0, size * 2)
        own = inside_frame(boxes, size)
        if frame.motion is not None:
            boxes = warped(boxes, np.linalg.inv(frame.motion).astype(float))
        yield Detections(frame.seconds, boxes, own, scores >= model.confidence, labels)


class Model:
    def __init__(self, size: tuple[int, int], options: TrackOptions) -> None:
        if not all(map(find_spec, ("onnxruntime", "onnx", "safetensors", "huggingface_hub"))):
            raise InputError(
                "The neural detector needs the video extra. In geobn's folder, run: "
                'pip install ".[video]"'
            )
        self._name = name_of(options.model, "the default model")
        self._session = self._load(size, options)
        picture, *others = self._session.get_inputs()
        known = len(picture.shape) == 4 and picture.shape[1] != 1 and picture.type in _KINDS
        if not known or any(each.name != "pixel_mask" for each in others):
            raise self._strange("it does not take one colour picture")
        self._detr = any(each.shape[-1:] == [4] for each in self._session.get_outputs())
        free = size if self._detr else [-(-side // YOLO_STRIDE) * YOLO_STRIDE for side in size]
        width, height = _fixed(picture.shape[:1:-1], free)
        self._size, self._input, self._kind = (width, height), picture.name, _KINDS[picture.type]
        self._feed = {
            each.name: np.ones(_fixed(each.shape, (1, height, width)), np.int64) for each in others
        }
        stated = self._session.get_modelmeta().custom_metadata_map.get("names", "")
        given = options.model_classes
        self._names = given.split(",") if given else re.findall(r": ['\"](.*?)['\"]", stated)
        self._softmax = self._standardise = False
        if self._detr:
            classes = self._run(np.zeros((height, width, 3), np.uint8))[0].shape[-1]
            self._softmax = classes == (len(self._names) or 91) + 1
            # RT-DETR and D-FINE, which have neither trait, take plain brightness.
            self._standardise = self._softmax or classes == 91
        self.confidence = options.confidence or (0.8 if self._softmax else 0.4)

    def _load(self, size: tuple[int, int], options: TrackOptions) -> Any:
        import onnxruntime

        from geobn.camera.tracking.detr import default_model

        onnxruntime.disable_telemetry_events()
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4
        # Spinning threads would take the processor from the video decoder.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        model = default_model(*size) if options.model is None else existing_file(options.model)[0]
        try:
            return onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
        # ONNX Runtime's errors share no other base.
        except Exception as error:
            raise self._strange("it is damaged, or not ONNX") from error

    def _strange(self, problem: str) -> InputError:
        return InputError(f"{self._name}: {problem}. Export a YOLO or DETR detector as ONNX.")

    def _run(self, image: Image) -> list[FloatArray]:
        """The outputs without their batch axis; for DETR, the logits and then the boxes."""
        values = image[..., ::-1] / np.float32(255)
        if self._standardise:
            values = (values - IMAGENET_MEAN) / IMAGENET_SD
        batch = np.ascontiguousarray(values.transpose(2, 0, 1)[None], self._kind)
        try:
            outputs = self._session.run(None, {self._input: batch, **self._feed})
        except Exception as error:
            raise self._strange(f"it fails on a picture ({str(error)[-150:]})") from error
        tables = [each[0].astype(float) for each in outputs if np.ndim(each) == 3]
        if len(tables) < 1 + self._detr:
            raise self._strange("its outputs are not boxes and classes")
        return sorted(tables[:2], key=lambda each: each.shape[-1] == 4) if self._detr else tables

    def find(self, image: Image) -> tuple[FloatArray, FloatArray, Any]:
        """The boxes, scores and classes of road users, down to half the starting confidence."""
        size = image.shape[1::-1]
        if self._detr:
            logits, centres = self._run(cv2.resize(image, self._size))
            scores = softmax(logits, axis=1)[:, :-1] if self._softmax else expit(logits)
            boxes = from_centres(centres) * (size * 2)
        else:
            scale = np.divide(self._size, size).min()
            width, height = np.round(np.multiply(size, scale)).astype(int)
            padded = np.full((*self._size[::-1], 3), YOLO_PADDING, np.uint8)
            padded[:height, :width] = cv2.resize(image, (width, height))
            boxes, scores = self._yolo(self._run(padded)[0])
            boxes /= scale
        users = self._road_users(scores.shape[1])
        wanted = np.flatnonzero(users != "")
        scores, labels = scores[:, wanted], users[wanted][scores[:, wanted].argmax(axis=1)]
        # A van may be half car and half truck, and is surely a vehicle.
        score = scores.sum(axis=1) if self._softmax else scores.max(axis=1)
        shapes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        people = (labels == "person").astype(np.int32)
        kept = cv2.dnn.NMSBoxesBatched(shapes, score, people, self.confidence / 2, SAME_OBJECT)  # type: ignore[arg-type]
        rows = np.array(kept, int)
        return boxes[rows], score[rows], labels[rows]

    def _yolo(self, table: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Boxes and class scores from any of YOLO's three layouts."""
        classes = len(self._names) or 80
        if (
            table.shape[1] == 6
            and (table[:, 5] % 1 == 0).all()
            and (table[:, 2:4] >= table[:, :2]).all()
        ):
            # Finished detections: corners, score and class.
            return table[:, :4], table[:, 4:5] * (table[:, 5:] == np.arange(classes))
        if table.shape[1] not in (4 + classes, 5 + classes):
            table = table.T
        if table.shape[1] not in (4 + classes, 5 + classes):
            raise self._unnamed()
        scores = table[:, -classes:] * (table[:, 4:5] if table.shape[1] == 5 + classes else 1)
        shares = table[:, :4].max() <= 1.5
        return from_centres(table[:, :4]) * (self._size * 2 if shares else 1), scores

    def _road_users(self, classes: int) -> Any:
        coco = {80: COCO, 91: ["", *COCO]}.get(classes, [])
        if len(self._names) != classes and (self._names or not coco):
            raise self._unnamed()
        users = np.array([road_user(name) or "" for name in self._names or coco])
        if (users == "").all():
            raise InputError(f"{self._name}: none of its classes is a car, truck, bus or vehicle.")
        return users

    def _unnamed(self) -> InputError:
        return InputError(
            f"{self._name}: its outputs do not fit {len(self._names) or 'the COCO'} classes. List "
            "the model's own, in order, with --model-classes car,bus,truck."
        )


def _fixed(shape: Iterable[Any], otherwise: Iterable[int]) -> list[int]:
    """A shape with its open dimensions filled in."""
    return [n if isinstance(n, int) else free for n, free in zip(shape, otherwise, strict=True)]
