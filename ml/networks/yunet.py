"""The makers' YuNet graph, rearranged to give the same numbers sooner."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ml.vision.detect import STRIDES

_HEADS = ("cls", "obj", "bbox", "kps")  # of 1, 1, 4 and 10 channels


def yunet(onnx_file: bytes) -> bytes:
    """RGB bytes of any size, (1, rows, columns, 3), to 16 numbers a cell, finest stride first.

    They are two logits, a box and five landmarks.
    """
    model = onnx.load_from_string(onnx_file)
    graph, node = model.graph, helper.make_node
    arrays = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
    makers = {one.output[0]: one for one in graph.node}

    def last_convolution(name: str) -> onnx.NodeProto:
        maker = makers[name]
        return maker if maker.op_type == "Conv" else last_convolution(maker.input[0])

    def joined(layers: list[onnx.NodeProto]) -> list[str]:
        """The first layer's weight and bias gain the others' channels."""
        for at in (1, 2):
            arrays[layers[0].input[at]] = np.concatenate([arrays[one.input[at]] for one in layers])
        return layers[0].input[1:]

    stem = graph.node[0]
    arrays[stem.input[1]] = arrays[stem.input[1]][:, ::-1]  # it was trained on BGR
    arrays["cells"] = np.array([-1, 16])
    nodes = [
        node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        node("Transpose", ["floats"], [stem.input[0]], perm=(0, 3, 1, 2)),
        *graph.node,
    ]
    # A head of one channel takes longer than one of sixteen, so each stride's four run as one.
    for stride in STRIDES:
        depthwise = [last_convolution(f"{head}_{stride}") for head in _HEADS]
        pointwise = [makers[layer.input[0]] for layer in depthwise]
        mixed, heads, last = (f"{name}_{stride}" for name in ("mixed", "heads", "channels_last"))
        nodes += [
            node("Conv", [pointwise[0].input[0], *joined(pointwise)], [mixed]),
            node("Conv", [mixed, *joined(depthwise)], [heads], group=16, pads=(1, 1, 1, 1)),
            node("Transpose", [heads], [last], perm=(0, 2, 3, 1)),
            node("Reshape", [last, "cells"], [f"cells_{stride}"]),
        ]
    nodes.append(node("Concat", [f"cells_{stride}" for stride in STRIDES], ["found"], axis=0))
    rearranged = helper.make_graph(
        _needed_for("found", nodes),
        "yunet",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, (1, "rows", "columns", 3))],
        [helper.make_tensor_value_info("found", TensorProto.FLOAT, (None, 16))],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    return helper.make_model(rearranged, opset_imports=model.opset_import).SerializeToString()


def _needed_for(output: str, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    names, needed = {output}, []
    for node in reversed(nodes):
        if node.output[0] in names:
            names.update(node.input)
            needed.append(node)
    return needed[::-1]
