"""Runs a network on the CPU with ONNX Runtime, with its large matrix products in eight bits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.resources import give_back_memory
from .tensors import Definition, InputShape, Program

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library is imported

import onnxruntime
from onnx import TensorProto, helper, numpy_helper

RUNTIME_OPS = "com.microsoft"


@dataclass(frozen=True)
class Node:
    graph: "Graph"
    name: str

    def __add__(self, other: "Node") -> "Node":
        return self.graph.add("Add", self, other)

    def __mul__(self, other: "Node") -> "Node":
        return self.graph.add("Mul", self, other)

    def __matmul__(self, other: "Node") -> "Node":
        return self.graph.add("MatMul", self, other)

    def permute(self, *axes: int) -> "Node":
        return self.graph.add("Transpose", self, perm=axes)


class Graph:
    """Records `tensors.Ops` as ONNX nodes."""

    def __init__(self, quantised: bool) -> None:
        self.quantised = quantised
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Node | None, **attributes: Any) -> Node:
        name = f"{operator}{len(self.nodes)}"
        names = [node.name if node else "" for node in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return Node(self, name)

    def constant(self, values: NDArray[Any]) -> Node:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return Node(self, name)

    def integers(self, *values: int) -> Node:
        return self.constant(np.array(values, np.int64))

    def reshape(self, x: Node, *shape: int) -> Node:
        return self.add("Reshape", x, self.integers(*shape))

    def part(self, x: Node, axis: int, start: int, stop: int) -> Node:
        return self.add("Slice", x, self.integers(start), self.integers(stop), self.integers(axis))

    def join(self, parts: Sequence[Node], axis: int) -> Node:
        return self.add("Concat", *parts, axis=axis)

    def pad(self, grid: Node, extra: int) -> Node:
        return self.add("Pad", grid, self.integers(0, 0, 0, 0, 0, extra, extra, 0))

    def largest(self, x: Node, axis: int) -> Node:
        return self.add("ReduceMax", x, self.integers(axis), keepdims=0)

    def linear(self, x: Node, weight: Singles, bias: Singles, *, exact: bool = False) -> Node:
        if exact or not self.quantised:
            return x @ self.constant(weight.T) + self.constant(bias)
        steps = np.maximum(np.abs(weight).max(axis=1), 1e-12) / np.float32(127)
        levels = np.rint(weight / steps[:, None]).astype(np.int8).T
        constants = map(self.constant, (levels, steps, np.zeros(len(steps), np.int8), bias))
        return self.add("DynamicQuantizeMatMul", x, *constants, domain=RUNTIME_OPS)

    def convolve(
        self, planes: Node, weight: Singles, stride: int, padding: int, bias: Singles | None = None
    ) -> Node:
        constants = [self.constant(each) for each in (weight, bias) if each is not None]
        return self.add("Conv", planes, *constants, strides=[stride] * 2, pads=[padding] * 4)

    def pool(self, planes: Node) -> Node:
        return self.add("MaxPool", planes, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def normalise(self, x: Node, scale: Singles, shift: Singles, epsilon: float) -> Node:
        constants = self.constant(scale), self.constant(shift)
        return self.add("LayerNormalization", x, *constants, epsilon=epsilon)

    def activate(self, x: Node, function: Literal["gelu", "relu", "sigmoid"]) -> Node:
        return self.add(function.capitalize(), x)

    def softmax(self, x: Node, axis: int) -> Node:
        if axis == -1:
            return self.add("Softmax", x)
        # The runtime's own would transpose, and then crawl through rows of a few values.
        axes = self.integers(axis)
        powers = self.add("Exp", self.add("Sub", x, self.add("ReduceMax", x, axes)))
        return self.add("Div", powers, self.add("ReduceSum", powers, axes))

    def attend(self, query: Node, key: Node, value: Node, heads: int) -> Node:
        return self.add(
            "MultiHeadAttention", query, key, value, num_heads=heads, domain=RUNTIME_OPS
        )


@cache
def _share_memory() -> None:
    """One pool of working memory serves every network. Each would otherwise keep its own peak."""
    kind, use = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, use)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


@cache
def sums_saturate() -> bool:
    """Whether the quickest eight-bit kernel overflows here, as it does on x86 without VNNI."""
    ones = np.ones((64, 64), np.float32)
    product = OnnxEngine(is_guarded=False).compile(
        lambda ops, x: [ops.linear(x, ones, 0 * ones[0])], ones.shape
    )
    return not np.allclose(product(ones)[0], len(ones), rtol=0.01)


@dataclass(frozen=True)
class OnnxEngine:
    threads: int = 1
    quantised: bool = True
    is_guarded: bool = field(default_factory=sums_saturate)  # exact everywhere, at half the speed
    batch_size: int = 1  # eight-bit ranges span a batch, so one image would affect another

    @property
    def precision(self) -> str:
        return "onnx int8" if self.quantised else "onnx float32"

    def compile(self, definition: Definition, *inputs: InputShape) -> Program:
        names = [f"input{index}" for index in range(len(inputs))]
        model = self._serialised(definition, dict(zip(names, inputs, strict=True)))
        session = onnxruntime.InferenceSession(
            model, self._options(), providers=["CPUExecutionProvider"]
        )
        session._model_bytes = None  # kept only for a change of device, and as large as the weights
        del model
        give_back_memory()
        return lambda *arrays: list(session.run(None, dict(zip(names, arrays, strict=True))))

    def _serialised(self, definition: Definition, inputs: dict[str, InputShape]) -> bytes:
        """Each step copies the weights, so all but the last are freed before the runtime starts."""
        graph = Graph(self.quantised)
        outputs = definition(graph, *(Node(graph, name) for name in inputs))
        declare = helper.make_tensor_value_info
        body = helper.make_graph(
            graph.nodes,
            "network",
            [declare(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
            [declare(node.name, TensorProto.FLOAT, None) for node in outputs],
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_OPS, 1)]
        model = helper.make_model(body, opset_imports=opsets, ir_version=10)
        while graph.constants:
            model.graph.initializer.append(graph.constants.pop())
        return bytes(model.SerializeToString())

    def _options(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        _share_memory()
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False  # it would take a second copy of the working memory
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.x64quantprecision", str(int(self.is_guarded)))
        return options
