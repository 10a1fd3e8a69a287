"""The default neural detector, assembled as an ONNX graph from its published weights.

DETR with a ResNet-50 (Carion et al. 2020), trained on COCO and licensed under Apache-2.0.
"""

from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from geobn.errors import InputError

REPOSITORY = "facebook/detr-resnet-50"
REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"  # pragma: allowlist secret
BLOCKS, LAYERS, HEADS, WIDTH, STRIDE = (3, 4, 6, 3), 6, 8, 256, 32
_BACKBONE = "model.backbone.conv_encoder.model"


def default_model(width: int, height: int) -> bytes:
    """The model for pictures of one size. Its weights are downloaded once."""
    try:
        path = hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION)
    # The hub's client raises the errors of whichever HTTP library it has.
    except Exception as error:
        raise InputError(
            f"--detector neural: {REPOSITORY} could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the connection, or give an ONNX file with --model."
        ) from error
    graph = _Graph(load_file(path))
    logits, boxes = graph.transformer(graph.backbone("pixel_values"), width, height)
    tensor = helper.make_tensor_value_info
    inputs = [tensor("pixel_values", TensorProto.FLOAT, [1, 3, height, width])]
    outputs = [tensor(name, TensorProto.FLOAT, None) for name in (logits, boxes)]
    whole = helper.make_graph(graph.nodes, "detr", inputs, outputs, graph.constants)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def _positions(columns: int, rows: int) -> Any:
    """Sines and cosines of each cell's row, then of its column."""
    periods = 10_000 ** (np.arange(WIDTH // 4) / (WIDTH // 4))
    row, column = np.indices((rows, columns)).reshape(2, -1, 1) + 1
    angles = 2 * np.pi * np.hstack([row / rows / periods, column / columns / periods])
    return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(1, -1, WIDTH)


class _Graph:
    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, values: Any) -> str:
        array = np.asarray(values, np.int64 if isinstance(values, list) else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def _pair(self, name: str) -> tuple[Any, Any]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _convolve(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """A convolution, with its batch normalisation folded in."""
        kernel, (gain, bias) = self.weights[f"{name}.weight"], self._pair(norm)
        gain = gain / np.sqrt(self.weights[f"{norm}.running_var"] + 1e-5)
        bias = bias - gain * self.weights[f"{norm}.running_mean"]
        shape = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        return self.node("Conv", x, kernel * gain[:, None, None, None], bias, **shape)

    def backbone(self, x: str) -> str:
        x = self.node("Relu", self._convolve(x, f"{_BACKBONE}.conv1", f"{_BACKBONE}.bn1", 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(BLOCKS, 1):
            for block in range(blocks):
                name, stride = f"{_BACKBONE}.layer{stage}.{block}", 1 + (stage > 1 and block == 0)
                y = self.node("Relu", self._convolve(x, f"{name}.conv1", f"{name}.bn1"))
                y = self.node("Relu", self._convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
                y = self._convolve(y, f"{name}.conv3", f"{name}.bn3")
                if block == 0:
                    x = self._convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
                x = self.node("Relu", self.node("Add", y, x))
        x = self.node("Conv", x, *self._pair("model.input_projection"))
        return self.node("Transpose", self.node("Reshape", x, [1, WIDTH, -1]), perm=[0, 2, 1])

    def _linear(self, x: Any, name: str, scale: float = 1) -> str:
        weight, bias = self._pair(name)
        return self.node("Add", self.node("MatMul", x, scale * weight.T), scale * bias)

    def _normalise(self, x: Any, name: str) -> str:
        return self.node("LayerNormalization", x, *self._pair(name))

    def _attend(self, x: Any, x_at: Any, memory: Any, memory_at: Any, name: str) -> str:
        def heads(source: Any, part: str, order: list[int], scale: float = 1) -> str:
            projected = self._linear(source, f"{name}.{part}_proj", scale)
            split = self.node("Reshape", projected, [1, -1, HEADS, WIDTH // HEADS])
            return self.node("Transpose", split, perm=order)

        query = heads(self.node("Add", x, x_at), "q", [0, 2, 1, 3], (WIDTH // HEADS) ** -0.5)
        key = heads(self.node("Add", memory, memory_at), "k", [0, 2, 3, 1])
        attention = self.node("Softmax", self.node("MatMul", query, key))
        mixed = self.node("MatMul", attention, heads(memory, "v", [0, 2, 1, 3]))
        mixed = self.node(
            "Reshape", self.node("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, WIDTH]
        )
        added = self.node("Add", x, self._linear(mixed, f"{name}.out_proj"))
        return self._normalise(added, f"{name}_layer_norm")

    def _feed(self, x: str, name: str) -> str:
        y = self._linear(self.node("Relu", self._linear(x, f"{name}.fc1")), f"{name}.fc2")
        return self._normalise(self.node("Add", x, y), f"{name}.final_layer_norm")

    def transformer(self, memory: str, width: int, height: int) -> tuple[str, str]:
        cells = self._constant(_positions(-(-width // STRIDE), -(-height // STRIDE)))
        for name in (f"model.encoder.layers.{n}" for n in range(LAYERS)):
            memory = self._feed(
                self._attend(memory, cells, memory, cells, f"{name}.self_attn"), name
            )
        queries = self.weights["model.query_position_embeddings.weight"][None]
        x = 0 * queries
        for name in (f"model.decoder.layers.{n}" for n in range(LAYERS)):
            x = self._attend(x, queries, x, queries, f"{name}.self_attn")
            x = self._feed(self._attend(x, queries, memory, cells, f"{name}.encoder_attn"), name)
        box = x = self._normalise(x, "model.decoder.layernorm")
        for n, activation in enumerate(("Relu", "Relu", "Sigmoid")):
            box = self.node(activation, self._linear(box, f"bbox_predictor.layers.{n}"))
        return self._linear(x, "class_labels_classifier"), box
