"""Users' ONNX models. Each here gives fixed answers, in one of the layouts that exporters write."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import geobn
from geobn.camera.tracking.neural import Model
from geobn.camera.tracking.options import TrackOptions

FRAME = np.zeros((360, 640, 3), np.uint8)
#: A bus, the same bus again, and a kite: centre, size and COCO class, in the frame's pixels.
SEEN = np.array([[200, 100, 80, 40, 5], [202, 100, 80, 40, 5], [400, 200, 50, 50, 33.0]])
SCORES = np.eye(80)[SEEN[:, 4].astype(int)] * [[0.9], [0.7], [0.9]]
# A square model of 320 pixels sees the frame at half size.
HALVED, SHARES = SEEN[:, :4] / 2, SEEN[:, :4] / [640, 360, 640, 360]
CORNERS = np.hstack([HALVED[:, :2] - HALVED[:, 2:] / 2, HALVED[:, :2] + HALVED[:, 2:] / 2])
LOGITS = np.full((3, 92), -20.0)
LOGITS[[0, 1, 2], [6, 6, 38]], LOGITS[:, 91] = np.log([9, 7 / 3, 9]), 0


def model(folder, outputs, names=None, **options):
    tables = [numpy_helper.from_array(np.float32(each)[None]) for each in outputs]
    nodes = [helper.make_node("Constant", [], [f"out{n}"], value=t) for n, t in enumerate(tables)]
    graph = helper.make_graph(
        nodes,
        "fixed",
        [helper.make_tensor_value_info("images", 1, ["batch", 3, 320, 320])],
        [helper.make_tensor_value_info(f"out{n}", 1, t.dims) for n, t in enumerate(tables)],
    )
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(made, {"names": str(dict(enumerate(names)))} if names else {})
    onnx.save(made, folder / "model.onnx")
    return Model((640, 360), TrackOptions(model=folder / "model.onnx", **options))


@pytest.mark.parametrize(
    ("outputs", "options"),
    [
        ([np.hstack([HALVED, SCORES]).T], {}),
        ([np.hstack([HALVED, np.full((3, 1), 0.9), SCORES / 0.9])], {}),
        ([np.column_stack([CORNERS, SCORES.max(axis=1), SEEN[:, 4]])], {}),
        ([np.hstack([HALVED / 320, SCORES])], {}),
        ([np.hstack([HALVED, SCORES[:, [33, 5]]]).T], {"names": ["kite", "Bus"]}),
        ([np.hstack([HALVED, SCORES[:, [33, 5]]]).T], {"model_classes": "kite, bus"}),
        ([LOGITS, SHARES], {}),
        ([SHARES, LOGITS[:, :91]], {}),
        ([LOGITS[:, 1:81], SHARES], {}),
    ],
    ids=["YOLOv8", "YOLOv5", "finished", "shares", "own classes", "named", "DETR", "91", "RT-DETR"],
)
def test_each_layout_gives_the_one_bus(tmp_path, outputs, options):
    boxes, scores, labels = model(tmp_path, outputs, **options).find(FRAME)
    assert boxes == pytest.approx(np.array([[160, 80, 240, 120]]), abs=1e-3)
    assert (scores.round(3).tolist(), labels.tolist()) == ([0.9], ["bus"])


def test_a_model_with_unknown_classes_asks_for_their_names(tmp_path):
    with pytest.raises(geobn.InputError, match="--model-classes"):
        model(tmp_path, [np.hstack([HALVED, SCORES[:, :7]]).T]).find(FRAME)


def test_a_file_that_is_no_model_gets_a_message(tmp_path):
    (tmp_path / "best.pt").write_bytes(b"PK\3\4 weights")
    with pytest.raises(geobn.InputError, match="not ONNX"):
        Model((640, 360), TrackOptions(model=tmp_path / "best.pt"))
