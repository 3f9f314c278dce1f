"""Exports seeded models with both of PyTorch's exporters, and compares us with ONNX Runtime.

Usage: onnx-torch.py [CASE...]

The models have their real sizes on a GPU, and are small on the CPU back end.
"""

# mypy: disable-error-code="import-not-found,misc"
import multiprocessing
import os
import subprocess
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

try:
    import numpy as np
    import onnx
    import onnx_export
    import onnx_random
    import onnxruntime
    import onnxscript.optimizer  # noqa: F401 (the newer exporter needs it)
    import PIL.Image
    import tokenizers
    import torch
    import torchvision
    from transformers import (
        BertConfig,
        BertModel,
        GPT2Config,
        GPT2LMHeadModel,
        LlamaConfig,
        LlamaForCausalLM,
    )
except ImportError as error:
    print(f"Python lacks a package: {error}")
    sys.exit(77)

Feed = dict[str, np.ndarray]
Options = dict[str, Any]
ON_GPU = os.environ.get("WA_BACKEND") == "cuda"
BIN, E2E = Path(os.environ["WA_BIN"]), Path(os.environ["WA_E2E"])
MODEL = Path("model.onnx")
EXPORTERS: dict[str, Options] = {
    "traced-14": {"dynamo": False, "opset_version": 14, "do_constant_folding": False},
    "traced-20": {"dynamo": False, "opset_version": 20},
    "dynamo-18": {"dynamo": True, "opset_version": 18},
    "dynamo-23": {"dynamo": True, "opset_version": 23},
}


class SkipError(Exception):
    pass


def call(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    output = done.stdout.decode()
    assert done.returncode == 0, f"{command[0]}: {output[-3000:]}{done.stderr.decode()}"
    return output


def reference(path: Path = MODEL) -> onnxruntime.InferenceSession:
    """It runs the model as written: its optimiser would turn QDQ into integer arithmetic."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 2
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def write_set(folder: Path, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> None:
    folder.mkdir(parents=True)
    for kind, arrays in ("input", inputs), ("output", outputs):
        for i, x in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(x), folder / f"{kind}_{i}.pb")


def compare(session: onnxruntime.InferenceSession, feeds: list[Feed], share: float = 2e-5) -> None:
    """Each number must be within `share` of the first output's largest. f32 sums of thousands of
    terms differ with their order by about 1e-6 of that, and a model has tens in a row."""
    largest = 0.0
    for i, feed in enumerate(feeds):
        outputs = session.run(None, feed)
        write_set(Path(f"test_data_set_{i}"), [feed[x.name] for x in session.get_inputs()], outputs)
        largest = max(largest, float(np.abs(outputs[0]).max()))
    verdict = call(BIN / "wa-onnx", "test", ".", "--rtol", 0, "--atol", share * largest)
    assert verdict == "1 passed, 0 failed, 0 skipped\n", verdict


def largest_live_set(size: int) -> int:
    """The most bytes that the model's nodes need at once, with that size on each dynamic axis."""
    model = onnx.load(MODEL)
    graph, live = model.graph, [x.name for x in model.graph.input]
    feed = {}
    for x in graph.input:
        shape = [dim.dim_value or size for dim in x.type.tensor_type.shape.dim]
        feed[x.name] = np.zeros(
            shape, onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type)
        )
    nodes = []
    for node in graph.node:
        if node.op_type != "Shape" and set(node.input) & set(live):
            nodes.append(node)
            live += node.output
    last = {name: i for i, node in enumerate(nodes) for name in node.input}
    last |= {x.name: len(nodes) for x in graph.output}
    made = live[len(feed) :]
    graph.output.extend(onnx.ValueInfoProto(name=x) for x in made if last.get(x) != len(nodes))
    onnx.save(model, "all.onnx")
    arrays = feed | dict(zip(made, reference(Path("all.onnx")).run(made, feed), strict=True))
    held, most = set(feed), 0
    for i, node in enumerate(nodes):
        held |= set(node.output)
        most = max(most, sum(arrays[name].nbytes for name in held))
        held = {name for name in held if last.get(name, i) > i}
    return most


def check_memory(size: int) -> None:
    load, run = (
        {word.split("=")[0]: int(word.split("=")[1]) for word in line.split()}
        for line in call(E2E / "onnx-tool", MODEL, size).splitlines()
    )
    file_bytes = sum(path.stat().st_size for path in Path().glob("model.onnx*"))
    live = largest_live_set(size)
    print(f"loading {load['host'] / file_bytes:.2f}, activations {run['arena'] / live:.2f}")
    assert 0 < run["arena"] <= 1.5 * min(live, run["live"]), (run, live)
    assert load["host"] <= 2.5 * file_bytes or file_bytes < 10e6, (load, file_bytes)


def classifier(make: Callable[[], torch.nn.Module], options: Options) -> None:
    network, side = make().eval(), 224 if ON_GPU else 64
    images = torch.randn(3, 3, side, side)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = 1.0
            layer.weight.uniform_(0.5, 3)  # ReLU6 then clamps at both ends.
            layer.bias.normal_(1, 1)
    network(images)
    axes: Options = {"dynamic_axes": {"x": {0: "batch"}}}
    if options["dynamo"]:
        axes = {"dynamic_shapes": ({0: "batch"},)}
    torch.onnx.export(network.eval(), (images,), MODEL, input_names=["x"], **axes, **options)
    compare(reference(), [{"x": images[:1].numpy()}, {"x": images[1:].numpy()}], share=2e-4)
    check_memory(1)


class Encoder(torch.nn.Module):
    """Of all-MiniLM-L6-v2's sizes."""

    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
        small = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2}
        self.model = BertModel(BertConfig(**(sizes if ON_GPU else small), initializer_range=0.05))

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(ids, attention_mask=mask).last_hidden_state


def padded_tokens(lengths: list[int]) -> Feed:
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    return {"ids": torch.randint(1000, 20000, mask.shape).numpy() * mask, "mask": mask}


def encoder(options: Options) -> None:
    sample, axis = padded_tokens([5, 3]), {0: "batch", 1: "length"}
    axes: Options = {"dynamic_axes": dict.fromkeys(sample, axis)}
    if options["dynamo"]:
        axes = {"dynamic_shapes": (axis, axis)}
    inputs = tuple(torch.from_numpy(x) for x in sample.values())
    torch.onnx.export(Encoder().eval(), inputs, MODEL, input_names=[*sample], **axes, **options)
    compare(reference(), [padded_tokens(lengths) for lengths in ([1], [7], [33, 2, 20])])
    check_memory(16)


def continue_text(session: onnxruntime.InferenceSession, ids: list[int], count: int) -> list[Feed]:
    """Appends `count` tokens to `ids`, and gives the inputs of each step."""
    names = [x.name for x in session.get_inputs()]
    past = [np.zeros((1, x.shape[1], 0, x.shape[3]), np.float32) for x in session.get_inputs()[3:]]
    feeds = []
    for _ in range(count):
        first = past[0].shape[2]
        rows = ids[first:], [1] * len(ids), range(first, len(ids))
        feeds.append(dict(zip(names, [*(np.array([x]) for x in rows), *past], strict=True)))
        logits, *past = session.run(None, feeds[-1])
        ids.append(int(logits[0, -1].argmax()))
    return feeds


def language_model(kind: str, options: Options) -> None:
    # Larger weights than at the start of training, with which a model just repeats its last token.
    if kind == "llama":
        sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
        model = LlamaForCausalLM(LlamaConfig(**sizes, **heads, initializer_range=0.1))
    elif kind == "gpt2" and ON_GPU:
        model = GPT2LMHeadModel(GPT2Config(initializer_range=0.04))
        model.transformer.wpe.weight *= 10
    else:
        model = GPT2LMHeadModel(GPT2Config(n_embd=48, n_layer=2, initializer_range=0.2))
    onnx_export.export(model, MODEL, **options)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    words = alphabet + [f"[{i}]" for i in range(len(alphabet), model.config.vocab_size)]
    pieces = {word: i for i, word in enumerate(words)} | {"ab": len(words)}
    tokenizer = tokenizers.ByteLevelBPETokenizer(pieces, [("a", "b")])
    tokenizer.save("tokenizer.json")
    prompt, count, session = "The moon is", 12, reference()
    ids = tokenizer.encode(prompt).ids
    compare(session, continue_text(session, ids, count)[:3])
    text = call(BIN / "onnx-generate", "--model", ".", "--prompt", prompt, "--tokens", count)
    assert len(set(ids[-count:])) > 3, ids
    assert text == tokenizer.decode(ids[-count:]) + "\n", (text, ids)


def photo(path: Path) -> np.ndarray:
    steps = torchvision.models.MobileNet_V2_Weights.IMAGENET1K_V1.transforms()
    return steps(PIL.Image.open(path))[None].numpy()


def compare_layers(feed: Feed) -> None:
    """Cuts the model after each QuantizeLinear, and gives each piece the reference's input."""
    model = onnx.load(MODEL)
    graph = model.graph
    cuts = [node.output[0] for node in graph.node if node.op_type == "QuantizeLinear"]
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    onnx.save(model, "all.onnx")
    wanted = reference(Path("all.onnx")).run(None, feed)
    del graph.output[:]
    for name, x in zip(cuts, wanted, strict=True):
        kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        graph.output.append(onnx.helper.make_tensor_value_info(name, kind, x.shape))
        graph.input.append(onnx.helper.make_tensor_value_info(f"given{name}", kind, x.shape))
    for node in graph.node:
        node.input[:] = [f"given{name}" if name in cuts else name for name in node.input]
    onnx.save(model, "cut.onnx")
    write_set(Path("cut"), [*feed.values(), *wanted], [])
    inputs = [f"cut/input_{i}.pb" for i in range(len(feed) + len(cuts))]
    call(BIN / "wa-onnx", "run", "cut.onnx", *inputs, *(f"-o{i}.npy" for i in range(len(cuts))))
    errors = [np.abs(np.load(f"{i}.npy").astype(int) - x) for i, x in enumerate(wanted)]
    print(f"{sum(map(np.count_nonzero, errors))} of {sum(x.size for x in errors)} numbers differ")
    for name, x in zip(cuts, errors, strict=True):
        assert x.max() <= 1, name
        assert np.count_nonzero(x) <= 1 + x.size / 10000, name


def quantised_mobilenet() -> None:
    """A sum within a rounding of a tie may go either way, and later layers magnify that: ONNX
    Runtime's own scores move by 2 with its optimiser. So only single layers can agree closely."""
    data = Path(os.environ.get("WA_TEST_DATA", ""))
    model, dog = data / "mobilenetv2/mobilenet_v2_uint8.onnx", data / "photos/dog.jpg"
    if not (model.exists() and dog.exists()):
        raise SkipError("WA_TEST_DATA has no mobilenetv2 or photos")
    MODEL.symlink_to(model)
    session, x = reference(), photo(dog)
    np.save("dog.npy", x)
    call(BIN / "wa-onnx", "run", MODEL, "dog.npy", "-o", "scores.npy")
    feed = {session.get_inputs()[0].name: x}
    got, want = np.load("scores.npy"), session.run(None, feed)[0]
    print(f"scores up to {want.max():.3f} differ by {np.abs(got - want).max():.2g}")
    assert got.argmax() == want.argmax() == 258
    assert np.abs(got - want).mean() <= 1
    compare_layers(feed)


def random_graphs(kind: type, tolerance: float) -> None:
    """The reference is in f32. Numbers stay near 1, through up to 40 roundings."""
    folders = [Path(f"seed-{seed}") for seed in range(500 if ON_GPU else 100)]
    for seed, folder in enumerate(folders):
        wide, graph = onnx_random.Graph(seed, np.float32), onnx_random.Graph(seed, kind)
        onnx.save(wide.model(), MODEL)
        outputs = reference().run(None, {"x": wide.input})
        write_set(folder / "test_data_set_0", [graph.input], [x.astype(kind) for x in outputs])
        onnx.save(graph.model(), folder / MODEL)
    verdict = call(BIN / "wa-onnx", "test", *folders, "--rtol", tolerance, "--atol", tolerance)
    assert verdict == f"{len(folders)} passed, 0 failed, 0 skipped\n", verdict


CASES: dict[str, Callable[[], None]] = {"quantised-mobilenetv2": quantised_mobilenet}
for exporter, how in EXPORTERS.items():
    whole = how["opset_version"] >= 20
    CASES[f"gpt2-{exporter}"] = partial(language_model, "gpt2" if whole else "small", how)
    CASES[f"minilm-{exporter}"] = partial(encoder, how)
    CASES[f"resnet18-{exporter}"] = partial(classifier, torchvision.models.resnet18, how)
    CASES[f"mobilenetv2-{exporter}"] = partial(classifier, torchvision.models.mobilenet_v2, how)
CASES["random-f32"] = partial(random_graphs, np.float32, 5e-6)
CASES["random-f16"] = partial(random_graphs, np.float16, 5e-3)
CASES["llama-dynamo-23"] = partial(language_model, "llama", EXPORTERS["dynamo-23"])


def run_case(name: str) -> str:
    """In a process of its own, with the exporters' chatter in a file."""
    Path(name).mkdir()
    os.chdir(name)
    os.dup2(os.open("errors", os.O_CREAT | os.O_WRONLY), 2)
    os.dup2(os.open("output", os.O_CREAT | os.O_WRONLY), 1)
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    try:
        CASES[name]()
    except SkipError as reason:
        return f"skipped {name}: {reason}"
    except Exception:
        return f"FAIL {name}\n  " + traceback.format_exc()[-4000:].replace("\n", "\n  ")
    sys.stdout.flush()
    notes = [line for line in Path("output").read_text().splitlines() if line[:1].isalnum()]
    return "\n  ".join([f"ok {name}", *notes])


def main() -> int:
    names, status = sys.argv[1:] or [*CASES], 0
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(
        min(8, len(os.sched_getaffinity(0))), maxtasksperchild=1
    ) as pool:
        for verdict in pool.imap_unordered(run_case, names):
            print(verdict, flush=True)
            status |= verdict.startswith("FAIL")
    return status


if __name__ == "__main__":
    sys.exit(main())
