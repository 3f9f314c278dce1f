"""Watches the driver's count of free memory while the examples fill GPT-2 124M's whole context.

    gpt2-memory.py FOLDER [PROGRAM:TYPE...]

FOLDER has a tokenizer of single bytes, and gets weights that are all zero. What a program takes
without a model (its context, code, stacks and heap) is left out. The heap is made too small to hide
anything of note.
"""

import ctypes
import json
import math
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

LAYERS, WIDTH, CONTEXT, VOCABULARY = 12, 768, 1024, 50257
MB = 1e6

driver = ctypes.CDLL("libcuda.so.1")


def write_model(folder: Path) -> int:
    """Returns the number of weights."""
    shapes = {"wte.weight": [VOCABULARY, WIDTH], "wpe.weight": [CONTEXT, WIDTH]}
    parts = {"ln_f": [WIDTH]}
    for i in range(LAYERS):
        parts |= {f"h.{i}.ln_{n}": [WIDTH] for n in (1, 2)}
        parts[f"h.{i}.attn.c_attn"] = [WIDTH, 3 * WIDTH]
        parts[f"h.{i}.attn.c_proj"] = [WIDTH, WIDTH]
        parts[f"h.{i}.mlp.c_fc"] = [WIDTH, 4 * WIDTH]
        parts[f"h.{i}.mlp.c_proj"] = [4 * WIDTH, WIDTH]
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)
    (folder / "config.json").write_text('{"model_type": "gpt2"}')
    return end // 2


def free_bytes() -> int:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value


def peak_bytes(*command: str | Path) -> int:
    """A run counts only if all is as before once it has ended, as others may come or go."""
    environment = {**os.environ, "WA_HEAP": "4M"}
    for _ in range(4):
        before = least = free_bytes()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                least = min(least, free_bytes())
                time.sleep(0.001)
        assert process.returncode == 0, f"{command[0]} failed"
        for _ in range(50):
            if abs(free_bytes() - before) < 3 * MB:
                return before - least
            time.sleep(0.01)
        print(f"the free memory went from {before} to {free_bytes()} bytes", flush=True)
    sys.exit("something else is using the GPU")


def main() -> int:
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == 0 and driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    if len(sys.argv) == 1:  # It stands for a bare context.
        return 0
    folder, programs = Path(sys.argv[1]), Path(os.environ["WA_BIN"])
    count = write_model(folder)
    fixed = {
        "layers": peak_bytes(sys.executable, __file__),
        "inference": peak_bytes(programs / "gpt2-inference", "--model", folder, "--tokenize"),
    }
    print(f"a bare context takes {fixed['layers'] / MB:.0f} MB")
    print(f"gpt2-inference with no weights takes {fixed['inference'] / MB:.0f} MB")
    every = [f"{program}:{dtype}" for program in fixed for dtype in ("f32", "f16", "int4")]
    # On an H100, each KiB of a thread's stack costs half as much as a bare context.
    status = int(fixed["inference"] > 2.5 * fixed["layers"])
    print(f"{'FAIL' if status else 'ok'} fixed_memory")
    for case in sys.argv[2:] or every:
        program, dtype = case.split(":")
        weights = count * {"f32": 4, "f16": 2, "int4": 0.5 + 2 / 32}[dtype]
        cache = 2 * LAYERS * CONTEXT * WIDTH * (4 if dtype == "f32" else 2)
        options = ["--dtype", dtype, "--prompt", "x" * (CONTEXT - 24), "--tokens", "24"]
        used = peak_bytes(programs / f"gpt2-{program}", "--model", folder, *options)
        used -= fixed[program]
        ratio = used / (weights + cache)
        holds = 0.95 < ratio <= 1.15  # Much less would mean that the peak was missed.
        print(f"{'ok' if holds else 'FAIL'} {program}_{dtype}")
        print(f"  {used / MB:.1f} MB, {ratio:.3f} times the weights and the cache", flush=True)
        status |= not holds
    return status


if __name__ == "__main__":
    sys.exit(main())
