"""Random graphs on images, whose nodes meet every layout and fusion. For onnx-torch.py."""

import random
from typing import Any

import numpy as np
import onnx
from onnx import helper

Shape = tuple[int, ...]


class Graph:
    """The same seed gives the same numbers in f16 and in f32."""

    def __init__(self, seed: int, kind: type) -> None:
        self.draw, self.numbers, self.kind = random.Random(seed), np.random.default_rng(seed), kind
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        sizes = [1, 2], [1, 3, 8, 16], [1, 4, 7], [1, 5, 6]
        self.shapes: dict[str, Shape] = {"x": tuple(self.draw.choice(x) for x in sizes)}
        self.input = self.noise(self.shapes["x"])
        for _ in range(self.draw.randint(3, 14)):
            steps = [self.convolve, self.activate, self.combine] * 2
            steps += [self.normalise, self.multiply, self.rearrange, self.reduce]
            x = self.pick()
            self.draw.choice(steps)(x, self.shapes[x])

    def noise(self, shape: Shape, scale: float = 1) -> np.ndarray:
        return (self.numbers.uniform(-scale, scale, shape).astype(np.float16)).astype(self.kind)

    def constant(self, x: np.ndarray) -> str:
        self.weights.append(onnx.numpy_helper.from_array(x, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def pick(self) -> str:
        return self.draw.choice([*self.shapes][-self.draw.choice([1, 1, 5]) :])

    def add(self, operator: str, shape: Shape, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(np.array(x)) for x in inputs]
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        self.shapes[name] = shape
        return name

    def convolve(self, x: str, shape: Shape) -> None:
        batch, channels, *sides = shape
        size, stride, groups = (self.draw.choice(x) for x in ([1, 3], [1, 1, 2], [1, 1, channels]))
        width = channels if groups > 1 else self.draw.choice([channels, 3, 8, 24])
        depth = channels // groups
        weight = self.noise((width, depth, size, size), 1.5 / size / depth**0.5)
        result = (batch, width, *((side - 1) // stride + 1 for side in sides))
        window = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": groups}
        self.add("Conv", result, x, weight, self.noise((width,)), **window)

    def normalise(self, x: str, shape: Shape) -> None:
        gain, bias, mean, root = (self.noise(shape[1:2]) for _ in range(4))
        self.add("BatchNormalization", shape, x, gain, bias, mean, np.abs(root) + self.kind(1))

    def activate(self, x: str, shape: Shape) -> None:
        how = self.draw.choice(
            ["Relu", "Tanh", "Gelu", "HardSwish", "LeakyRelu", "Softmax", "SiLU", "Clip"]
        )
        if how == "SiLU":
            self.add("Mul", shape, x, self.add("Sigmoid", shape, x))
        else:
            self.add(how, shape, x, *([self.kind(0), self.kind(0.5)] if how == "Clip" else []))

    def combine(self, x: str, shape: Shape) -> None:
        others = [
            name for name, its in self.shapes.items() if its[:1] + its[2:] == shape[:1] + shape[2:]
        ]
        other = self.draw.choice(others)
        if self.shapes[other] != shape or self.draw.random() < 0.2:
            channels = shape[1] + self.shapes[other][1]
            self.add("Concat", (shape[0], channels, *shape[2:]), x, other, axis=1)
            return
        row = self.noise(self.draw.choice([shape[3:], (shape[1], 1, 1), ()]))
        operands = self.draw.sample([x, self.draw.choice([other, other, row])], 2)
        self.add(self.draw.choice(["Add", "Add", "Sub", "Max"]), shape, *operands)

    def multiply(self, x: str, shape: Shape) -> None:
        width = self.draw.choice([shape[3], 1, 9])
        weight, result = self.noise((shape[3], width), shape[3] ** -0.5), (*shape[:3], width)
        self.add("Add", result, self.add("MatMul", result, x, weight), self.noise((width,)))

    def rearrange(self, x: str, shape: Shape) -> None:
        how, (batch, channels, height, width) = self.draw.randrange(5), shape
        if how == 0:
            order = self.draw.sample(range(4), 4)
            self.add("Transpose", tuple(shape[i] for i in order), x, perm=order)
        elif how == 1:
            result = (batch, channels - channels // 2, height, width)
            self.add("Slice", result, x, [channels // 2], [channels], [1])
        elif how == 2:
            result = (batch, height, channels, width)
            self.add("Reshape", result, x, result)
        elif how == 3:
            self.add("Pad", (batch, channels, height + 1, width), x, [0, 0, 1, 0, 0, 0, 0, 0])
        else:
            mode = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            result = (batch, channels, 2 * height, width)
            self.add("Resize", result, x, "", np.array([1, 1, 2, 1], np.float32), **mode)

    def reduce(self, x: str, shape: Shape) -> None:
        how = self.draw.choice(["MaxPool", "AveragePool", "ReduceMean", "ReduceMax"])
        if how.endswith("Pool"):
            self.add(how, shape, x, kernel_shape=[3, 3], pads=[1] * 4)
            return
        axes = self.draw.choice([[2, 3], [2, 3], [1], [1, 2], [0, 3], [1, 2, 3]])
        result = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        self.add("Mul", shape, x, self.add("Sigmoid", result, self.add(how, result, x, axes)))

    def model(self) -> onnx.ModelProto:
        """Its outputs are the values that nothing reads."""
        kind = helper.np_dtype_to_tensor_dtype(self.input.dtype)
        read = {name for node in self.nodes for name in node.input}
        ports = [
            helper.make_tensor_value_info(name, kind, shape) for name, shape in self.shapes.items()
        ]
        outputs = [port for port in ports if port.name not in read]
        graph = helper.make_graph(self.nodes, "random", ports[:1], outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
