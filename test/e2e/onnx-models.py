"""Writes ONNX models into folders, with no package. The argument KIND chooses write_KIND()."""

import json
import math
import random
import struct
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

F32, I64, F16 = 1, 7, 10
Example = tuple[bytes, bytes]


def varint(value: int) -> bytes:
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, *values: int | str | bytes) -> bytes:
    result = b""
    for value in values:
        if isinstance(value, int):
            result += varint(number << 3) + varint(value)
        else:
            body = value.encode() if isinstance(value, str) else value
            result += varint(number << 3 | 2) + varint(len(body)) + body
    return result


def head(name: str, shape: Sequence[int], kind: int = F32) -> bytes:
    return field(1, *shape) + field(2, kind) + field(8, name)


def tensor(name: str, shape: Sequence[int], data: Sequence[float], kind: int = F32) -> bytes:
    code = {F32: "f", I64: "q", F16: "e"}[kind]
    return head(name, shape, kind) + field(9, struct.pack(f"<{len(data)}{code}", *data))


def external(location: str, offset: str = "4") -> bytes:
    pairs = {"location": location, "offset": offset}
    entries = [field(1, key) + field(2, value) for key, value in pairs.items()]
    return head("w", [2]) + field(13, *entries) + field(14, 1)


def node(operator: str, inputs: str, output: str, **attributes: int | str | list[int]) -> bytes:
    result = field(1, *inputs.split()) + field(2, output) + field(4, operator)
    for name, value in attributes.items():
        if isinstance(value, list):
            body = field(20, 7) + field(8, *value)
        elif isinstance(value, int):
            body = field(20, 2) + field(3, value)
        else:
            body = field(20, 3) + field(4, value)
        result += field(5, field(1, name) + body)
    return result


def port(name: str, kind: int, shape: Sequence[int | str] | None = None) -> bytes:
    dims = [field(1 if isinstance(size, int) else 2, size) for size in shape or []]
    sizes = b"" if shape is None else field(2, field(1, *dims))
    return field(1, name) + field(2, field(1, field(1, kind) + sizes))


def model(
    nodes: list[bytes],
    *weights: bytes,
    shape: Sequence[int | str] = (2,),
    kind: int = F32,
    opset: int = 13,
    more: bytes = b"",
) -> bytes:
    ports = field(11, port("x", kind, shape)) + field(12, port("y", kind))
    graph = field(1, *nodes) + field(5, *weights) + ports + more
    return field(1, 8) + field(8, field(2, opset)) + field(7, graph)


def write(name: str, contents: bytes, *examples: Example) -> None:
    Path(name).mkdir()
    Path(name, "model.onnx").write_bytes(contents)
    Path(name, "data").write_bytes(struct.pack("<3f", 0, 10, 20))
    for i, (given, wanted) in enumerate(examples):
        folder = Path(name, f"test_data_set_{i}")
        folder.mkdir()
        (folder / "input_0.pb").write_bytes(given)
        (folder / "output_0.pb").write_bytes(wanted)


def example(
    shape: Sequence[int], x: Sequence[float], result: Sequence[int], y: Sequence[float]
) -> Example:
    return tensor("x", shape, x), tensor("y", result, y)


ADD = [node("Add", "x w", "y")]
W = tensor("w", [2], [10, 20])


def write_sound() -> None:
    sums = example([2], [1, 2], [2], [11, 22])
    write("raw", model(ADD, W, more=field(11, port("w", F32, [2]))), sums)
    write("typed", model(ADD, head("w", [2]) + field(4, struct.pack("<2f", 10, 20))), sums)
    write("external", model(ADD, external("data")), sums)
    write("linked", b"", sums)
    for name in "model.onnx", "data":
        Path("linked", name).unlink()
        Path("linked", name).symlink_to(f"../external/{name}")
    halves = model(ADD, head("w", [2], F16) + field(5, 0x3C00, 0xC000), kind=F16)
    write("halves", halves, (tensor("x", [2], [1, 3], F16), tensor("y", [2], [2, 1], F16)))
    for opset, share in (12, 0.25), (13, 0.5):
        softmax = model([node("Softmax", "x", "y", axis=1)], shape=[1, 2, 2], opset=opset)
        write(f"softmax{opset}", softmax, example([1, 2, 2], [3] * 4, [1, 2, 2], [share] * 4))
    squeezed = example([1, 2, 1], [1, 2], [1, 2], [1, 2])
    old = model([node("Squeeze", "x", "y", axes=[2])], shape=[1, 2, 1], opset=12)
    write("squeeze12", old, squeezed)
    new = model([node("Squeeze", "x w", "y")], tensor("w", [1], [2], I64), shape=[1, 2, 1])
    write("squeeze13", new, squeezed)

    # The corners meet at the result's whole length, 2, and not at 4 * 0.6.
    how = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    resize = model(
        [node("Resize", "x none w", "y", **how)],
        tensor("none", [0], []),
        tensor("w", [1], [0.6]),
        shape=[4],
    )
    write("corners", resize, example([4], [1, 2, 3, 4], [2], [1, 4]))

    # As an f32, 1.2 is a little more than that, but element 6 still comes from element 5.
    how = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    weights = [tensor("none", [0], []), tensor("w", [1], [1.2])]
    resize = model([node("Resize", "x none w", "y", **how)], *weights, shape=[6])
    write("nearest", resize, example([6], range(6), [7], [0, 0, 1, 2, 3, 4, 5]))

    how["nearest_mode"] = "round_prefer_ceil"  # And 9 / 1.2 is still a tie.
    resize = model([node("Resize", "x none w", "y", **how)], *weights, shape=[9])
    write("tie", resize, example([9], range(9), [10], [0, 1, 2, 3, 3, 4, 5, 6, 7, 8]))

    # The sums on the way are too large for f16.
    large = tensor("x", [2], [40000, -40000], F16)
    write("mean", model([node("Mean", "x x", "y")], kind=F16), (large, large))
    nodes = [node("Neg", "x", "n"), node("Sum", "x x n", "y")]
    write("sum", model(nodes, kind=F16), (large, large))

    # And these for 64 bits.
    sides, length = tensor("x", [2], [3 << 40, 4 << 40], I64), tensor("y", [1], [5 << 40], I64)
    write("length", model([node("ReduceL2", "x", "y")], kind=I64), (sides, length))
    huge = tensor("x", [2], [1 << 62, 1 << 62], I64)
    for operator, y in ("ReduceLogSum", 43), ("ReduceMean", 1 << 62):
        write(
            operator,
            model([node(operator, "x", "y")], kind=I64),
            (huge, tensor("y", [1], [y], I64)),
        )

    # Equal scores make each query's result the mean of the values that it sees.
    cube = [1, 1, 2, 1]
    weights = [tensor("k", cube, [1, 1]), tensor("v", cube, [2, 8])]
    weights.append(tensor("mask", [2, 2], [-math.inf, -math.inf, math.log(2), 0]))
    for name, inputs, y in ("causal", "x k v", [2, 5]), ("masked", "x k v mask", [0, 4]):
        attention = model(
            [node("Attention", inputs, "y", is_causal=1)], *weights, shape=cube, opset=23
        )
        write(name, attention, example(cube, [3, -1], cube, y))
    cube, weights = [1, 1, 1, 4], [tensor("c", [1, 1, 2], [0, 1]), tensor("s", [1, 1, 2], [1, 0])]
    rotary = model([node("RotaryEmbedding", "x c s", "y")], *weights, shape=cube, opset=23)
    write("rotary", rotary, example(cube, [1, 2, 3, 4], cube, [-3, 2, 1, 4]))

    # More shapes than a session keeps, and one that returns with other data.
    nodes = [node("Size", "x", "n"), node("Cast", "n", "f", to=F32), node("Mul", "x f", "y")]
    sizes = [(2, 1), (2, 5), *((rows, 2) for rows in range(12)), (2, 7)]
    examples = [example([n, 3], [v] * 3 * n, [n, 3], [v * 3 * n] * 3 * n) for n, v in sizes]
    write("dynamic", model(nodes, shape=["rows", "columns"]), *examples)

    for name, order, x in ("rows", False, range(6)), ("columns", True, [0, 3, 1, 4, 2, 5]):
        header = str({"descr": "<f4", "fortran_order": order, "shape": (2, 3)}).ljust(117) + "\n"
        contents = b"\x93NUMPY\1\0\x76\0" + header.encode() + struct.pack("<6f", *x)
        Path("dynamic", f"{name}.npy").write_bytes(contents)

    # A shape that depends on the data must not be replayed.
    nodes = [node("Cast", "x", "n", to=I64), node("ConstantOfShape", "n", "y")]
    examples = [example([2], shape, shape, [0] * math.prod(shape)) for shape in ([1, 2], [3, 1])]
    write("by-data", model(nodes), *examples)

    # Both kinds of fusion: p = min(max(x + (3 x - 1) * 2 + 10, 0), 6), y = p + max(p m + w, 0).
    nodes = [
        node("Conv", "x k", "a"),
        node("BatchNormalization", "a gain bias mean variance", "b"),
        node("Add", "x b", "c"),
        node("Clip", "c low high", "p"),
        node("MatMul", "p m", "d"),
        node("Add", "w d", "e"),
        node("Relu", "e", "f"),
        node("Add", "f p", "y"),
    ]
    norm = {"gain": 4, "bias": 10, "mean": 1, "variance": 4}
    weights = [tensor(name, [1], [value]) for name, value in norm.items()]
    weights += [tensor("k", [1, 1, 1, 1], [3]), tensor("m", [2, 2], [1, 2, 3, -4]), W]
    weights += [tensor("low", [], [0]), tensor("high", [], [6])]
    shape = [1, 1, 2, 2]
    fused = example(shape, [-2, 5, -1, -0.5], shape, [28, 6, 25.5, 8.5])
    write("fused", model(nodes, *weights, shape=["batch", *shape[1:]]), fused)


def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


def gelu(x: float) -> float:
    return x / 2 * (1 + math.erf(x / 2**0.5))


def gelu_tanh(x: float, cubic: float = 0.044715) -> float:
    return x / 2 * (1 + math.tanh((2 / math.pi) ** 0.5 * (x + cubic * x**3)))


NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "three": 3, "six": 6, "root": 2**0.5}
NUMBERS |= {"cubic": 0.044715, "other": 0.4, "slope": (2 / math.pi) ** 0.5}
TANH_FORM = "Pow a three,Mul . {},Add a .,Mul . slope,Tanh .,Add . one,Mul a half,Mul . 5"
# Steps from `a`, which is 3 x + 1, where a dot is the step before. Then the kernels that they add
# to a Conv's and to a MatMul's.
CHAINS: dict[str, tuple[str, Callable[[float, float], float], int, int]] = {
    "relu": ("Relu a", lambda a, _: max(a, 0), 0, 0),
    "clip": ("Clip a zero six", lambda a, _: min(max(a, 0), 6), 0, 1),
    "silu": ("Sigmoid a,Mul a .", lambda a, _: a * sigmoid(a), 0, 0),
    "gelu": ("Div a root,Erf .,Add one .,Mul a .,Mul . half", lambda a, _: gelu(a), 0, 1),
    "tanh-gelu": (TANH_FORM.format("cubic"), lambda a, _: gelu_tanh(a), 0, 0),
    "add-relu": ("Add x a,Relu .", lambda a, x: max(a + x, 0), 0, 1),
    "silu-add": ("Sigmoid a,Mul . a,Add . x", lambda a, x: a * sigmoid(a) + x, 0, 0),
    "not-gelu": (TANH_FORM.format("other"), lambda a, _: gelu_tanh(a, 0.4), 8, 8),
    "not-silu": ("Sigmoid a,Mul x .", lambda a, x: x * sigmoid(a), 1, 2),
    "shared-gate": ("Sigmoid a,Mul a .,Add 0 .", lambda a, _: (a + 1) * sigmoid(a), 3, 3),
    "read-twice": ("Relu a,Add a .", lambda a, _: max(a, 0) + a, 2, 2),
}


def write_fused() -> None:
    """A folder's name ends with the number of kernels that its model should take."""
    size = 8
    eye = [float(i == j) for i in range(size) for j in range(size)]
    weights = [tensor(name, [], [value]) for name, value in NUMBERS.items()]
    weights += [tensor("k", [size, size, 1, 1], eye), tensor("m", [size, size], eye)]
    norm = {"gain": 6, "bias": 4, "mean": 1, "variance": 4, "ones": 1}
    weights += [tensor(name, [size], [value] * size) for name, value in norm.items()]
    conv = [node("Conv", "x k", "c"), node("BatchNormalization", "c gain bias mean variance", "a")]
    # The factor is a constant that has to be folded first.
    matmul = [node("Mul", "m three", "f"), node("MatMul", "x f", "p"), node("Add", "ones p", "a")]
    for name, (chain, function, *more) in CHAINS.items():
        nodes = []
        for i, step in enumerate(chain.split(",")):
            operator, inputs = step.replace(".", str(i - 1)).split(" ", 1)
            nodes.append(node(operator, inputs, "y" if i == chain.count(",") else str(i)))
        x = [i * 0.7 - 2.5 for i in range(size)]
        y = [function(3 * value + 1, value) for value in x]
        for kind, first, shape in ("conv", conv, [1, size, 1, 1]), ("matmul", matmul, [1, size]):
            contents = model(first + nodes, *weights, shape=shape)
            write(
                f"{kind}-{name}-{1 + more[kind == 'matmul']}", contents, example(shape, x, shape, y)
            )

    # Between two convolutions, nothing should be copied to another layout.
    nodes = [*conv, node("Mul", "a a", "b"), node("Tanh", "b", "t")]
    nodes += [node("BatchNormalization", "t gain bias mean variance", "n"), node("Relu", "n", "r")]
    nodes += [node("Concat", "r a", "j", axis=1), node("GlobalAveragePool", "j", "y")]
    x = [(i % 11 - 7) / 9 for i in range(size * 4)]
    planes = [[3 * value + 1 for value in x[i : i + 4]] for i in range(0, len(x), 4)]
    planes = [[3 * math.tanh(a * a) + 1 for a in plane] for plane in planes] + planes
    pooled = example([1, size, 2, 2], x, [1, 2 * size, 1, 1], [sum(plane) / 4 for plane in planes])
    write("images-7", model(nodes, *weights, shape=[1, size, 2, 2]), pooled)


def write_large() -> None:
    """Models of one weight, which takes many turns of the staging buffer."""
    height, width = 2047, 3001
    row = struct.pack(f"<{width}f", *range(width))
    data = b"".join(struct.pack("<f", -i) + row[4:] for i in range(height))
    nodes, shape = [node("MatMul", "x w", "y")], [height, width]
    x = [0] * (height - 2) + [2, 1]
    y = [5 - 3 * height, *range(3, 3 * width, 3)]
    product = example([1, height], x, [1, width], y)
    for name, number in ("raw", 9), ("typed", 4):
        write(
            name, model(nodes, head("w", shape) + field(number, data), shape=[1, height]), product
        )
    where = field(13, field(1, "location") + field(2, "data")) + field(14, 1)
    write("external", model(nodes, head("w", shape) + where, shape=[1, height]), product)
    Path("external/data").write_bytes(data)
    nodes, table = [node("Gather", "w x", "r"), node("Cast", "r", "y", to=I64)], head("w", shape)
    last = (
        tensor("x", [], [height - 1], I64),
        tensor("y", [width], [1 - height, *range(1, width)], I64),
    )
    write("table", model(nodes, table + field(9, data), shape=[], kind=I64), last)

    # Tensors of many sizes and lifetimes. Each is a slice of two earlier ones, joined.
    draw = random.Random(1)
    values, nodes, weights = {"x": list(range(400))}, [], []
    for i in range(60):
        parts = draw.choices([*values][-draw.choice([2, 4, 20]) :], k=2)
        joined = values[parts[0]] + values[parts[1]]
        start = draw.randrange(len(joined) // 2)
        weights += [tensor(f"s{i}", [1], [start], I64), tensor(f"e{i}", [1], [start + 900], I64)]
        nodes.append(node("Concat", " ".join(parts), f"j{i}", axis=0))
        nodes.append(node("Slice", f"j{i} s{i} e{i}", f"p{i}"))
        nodes.append(node("Neg", f"p{i}", f"v{i}"))
        values[f"v{i}"] = [-value for value in joined[start : start + 900]]
    nodes.append(node("Concat", " ".join([*values][-5:]), "y", axis=0))
    y = [value for name in [*values][-5:] for value in values[name]]
    write("tangle", model(nodes, *weights, shape=[400]), example([400], values["x"], [len(y)], y))


def write_language() -> None:
    """Each next letter is numbered by the sum of all the bytes so far, with a cache or without."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    vocabulary = {chr(byte): byte for byte in shown} | {"<>": 256}
    vocabulary |= {chr(256 + i): byte for i, byte in enumerate(hidden)}
    numbers = {"letters": 26, "first": ord("a"), "depth": 256}
    weights = [tensor(name, [], [value], I64) for name, value in numbers.items()]
    weights += [tensor("shape", [4], [1, 1, -1, 1], I64), tensor("one", [2], [1, 1], I64), W]
    for name, parts in ("cached", "past_key_values.0 new"), ("plain", "new"):
        nodes = [
            node("Reshape", "input_ids shape", "new"),
            node("Concat", parts, "present.0", axis=2),
        ]
        nodes += [node("ReduceSum", "present.0", "sum"), node("Mod", "sum letters", "n")]
        nodes += [node("Add", "n first", "byte"), node("Reshape", "byte one", "token")]
        nodes.append(node("OneHot", "token depth w", "logits"))
        inputs = [
            port("input_ids", I64, [1, "new"]),
            port("past_key_values.0", I64, [1, 1, "past", 1]),
        ]
        ports = field(11, *inputs[: len(parts.split())])
        ports += field(12, port("logits", F32), port("present.0", I64))
        graph = field(1, *nodes) + field(5, *weights) + ports
        write(name, field(8, field(2, 13)) + field(7, graph))
        Path(name, "vocab.json").write_text(json.dumps(vocabulary))
        Path(name, "merges.txt").write_text("#version: 0.2\n< >\n")


def write_broken() -> None:
    nested = b""
    for _ in range(100):
        nested = field(1, field(5, field(6, nested)))
    nine, zero = tensor("w", [], [9], I64), tensor("w", [], [0], I64)
    cases = {
        "(Frobnicate): the operator is not": model([node("Frobnicate", "x", "y")]),
        "(Relu): the attribute 'slope'": model([node("Relu", "x", "y", slope=1)]),
        "'axes' is not supported in opset 13": model([node("Squeeze", "x", "y", axes=[0])]),
        "'mode' is mirror": model([node("Pad", "x w", "y", mode="mirror")], W),
        "'axis' should be of the kind int": model([node("Softmax", "x", "y", axis="0")]),
        "has opset 99": model(ADD, W, opset=99),
        "reads 'w', which nothing": model(ADD),
        "'w' is defined twice": model(ADD, W, W),
        "is the download complete": model(ADD, W)[:-3],
        "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
        "nest more than 32 deep": field(7, nested),
        "has its 'graph' twice": model(ADD, W) + field(7, b""),
        "has 4 bytes of data": model(ADD, tensor("w", [2], [1])),
        "impossible shape": model(ADD, head("w", [1 << 62, 8])),
        "in '../0/data', outside": model(ADD, external("../0/data")),
        "in 'link', outside": model(ADD, external("link")),
        "ends at byte 16": model(ADD, external("data", "8")),
        "(Gather): an index is out of range": model([node("Gather", "x w", "y")], nine),
        "an integer is divided by 0": model([node("Div", "x w", "y")], zero, kind=I64),
        "do not broadcast": model(ADD, W, shape=[3]),
        "(Conv): Conv2d": model(
            [node("Conv", "x w", "y")], tensor("w", [1, 1, 1, 1], [1]), shape=[1, 1, 1, 1 << 25]
        ),
        "needs unsigned integers": model(
            [node("BitShift", "x w", "y", direction="RIGHT")], nine, kind=I64
        ),
        "is declared as f32": model([node("Shape", "x", "y")]),
    }
    for i, (message, contents) in enumerate(cases.items()):
        write(str(i), contents)
        Path(str(i), "message").write_text(message)
        Path(str(i), "link").symlink_to("../0/data")


if __name__ == "__main__":
    globals()[f"write_{sys.argv[1]}"]()
