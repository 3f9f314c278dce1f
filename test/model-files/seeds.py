"""Writes sound folders of each kind into a directory, in the form that fuzz.c reads."""

import json
import math
import sys
from pathlib import Path

Shapes = dict[str, tuple[str, list[int]]]


def seed(name: str, files: dict[int, object]) -> None:
    with Path(sys.argv[1], name).open("wb") as out:
        for index, content in files.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            out.write(b"\xfe\xfe%c%b" % (ord("0") + index, data))


def tensors(shapes: Shapes, metadata: dict[str, str]) -> bytes:
    header: dict[str, object] = {"__metadata__": metadata}
    end = 0
    for name, (dtype, shape) in shapes.items():
        start, end = end, end + math.prod(shape) * {"F32": 4, "U8": 1}.get(dtype, 2)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    return json.dumps(header, separators=(",", ":")).encode() + b"\n" + b"3" * end


def gpt2(name: str, width: int, int4: bool) -> None:
    shapes: Shapes = {"wpe.weight": ("F32", [2, width])}

    def matrix(name: str, rows: int, columns: int, stored: list[int]) -> None:
        if int4:
            shapes[f"{name}.weight.nibbles"] = ("U8", [rows, columns // 2])
            shapes[f"{name}.weight.scales"] = ("F16", [rows, columns // 32])
        else:
            shapes[f"{name}.weight"] = ("BF16", stored)

    matrix("wte", 3, width, [3, width])
    for norm in "h.0.ln_1", "h.0.ln_2", "ln_f":
        shapes[f"{norm}.weight"] = shapes[f"{norm}.bias"] = ("F16", [width])
    for linear in "attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj":
        rows = 3 * width if linear == "attn.c_attn" else width
        matrix(f"h.0.{linear}", rows, width, [width, rows])
        shapes[f"h.0.{linear}.bias"] = ("F16", [rows])
    sizes = {"n_layer": 1, "n_head": 1, "n_embd": width, "n_inner": width, "n_positions": 2}
    config = {**sizes, "vocab_size": 3, "eos_token_id": [2], "layer_norm_epsilon": 1e-5}
    metadata = {"warpasync.int4.version": "1", "warpasync.int4.group": "32"} if int4 else {}
    stem = "base_model.model.transformer.h.0.mlp.c_fc.lora_"
    pair: Shapes = {f"{stem}A.weight": ("F32", [2, width]), f"{stem}B.weight": ("F16", [width, 2])}
    lora = {"r": 2, "lora_alpha": 4, "use_rslora": True}
    seed(name, {3: config, 0: tensors(shapes, metadata), 10: lora, 11: tensors(pair, {})})


gpt2("narrow", 2, False)
gpt2("wide", 32, False)
gpt2("int4", 32, True)
small = tensors({"a": ("F32", []), "b": ("U8", [0, 3]), "c": ("F16", [2, 2])}, {"k": "v"})
seed("sized", {0: (small.index(b"\n") + 1).to_bytes(8, "little") + small})
seed("shards", {2: {"weight_map": {"a": "shard", "c": "shard"}}, 1: small})
vocab = {token: i for i, token in enumerate(["a", "b", "Ġ", "Ã", "©", "ab", "Ġab", "Ã©"])}
text = "ab  abé<x>a".encode()
whole = {
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True},
    "added_tokens": [{"id": 8, "content": "<x>", "normalized": False}],
    "model": {"type": "BPE", "vocab": vocab, "merges": ["a b", ["Ġ", "ab"], "Ã ©"]},
}
seed("tokenizer", {4: whole, 9: text})
merges = "#version: 0.2\r\na b\nĠ ab\nÃ ©".encode()
settings = {"added_tokens_decoder": {"9": {"content": "<y>"}}}
seed("merges", {5: vocab, 6: merges, 7: {"<x>": 8}, 8: settings, 9: text})
