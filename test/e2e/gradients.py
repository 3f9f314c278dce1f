"""Repeats in PyTorch, in double precision, the cases that host/gradients.h has written.

Usage: gradients.py FOLDER...
"""

# mypy: disable-error-code="import-not-found"
import sys
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional


def mismatch(what: str, got: Tensor, want: Tensor, tolerance: float) -> list[str]:
    if got.shape != want.shape:
        return [f"{what} has the shape {list(got.shape)}; PyTorch's has {list(want.shape)}"]
    if not want.numel():
        return []
    largest = want.nan_to_num(0, 0, 0).abs().max().item()
    if torch.allclose(got, want, rtol=0, atol=tolerance * largest + 1e-7):
        return []
    error = (got - want).abs().max().item()
    return [f"{what} is off by {error:.3g}, where the largest is {largest:.3g}"]


def check(path: Path) -> list[str]:
    """Input -1 stands for the result."""
    with safe_open(path, "pt") as file:
        facts = file.metadata()
        names = file.keys()
        ours = {name: file.get_tensor(name) for name in names}
    x: list[Tensor] = []
    while f"value{len(x)}" in ours or f"index{len(x)}" in ours:
        i = len(x)
        if f"index{i}" in ours:
            x.append(ours[f"index{i}"].long())
        else:
            x.append(ours[f"value{i}"].requires_grad_(f"gradient{i}" in ours))
    y = eval(facts["torch"], {"x": x, "torch": torch, "F": functional})
    tolerance = float(facts["tolerance"])
    faults = mismatch("the result", ours["value-1"], y.detach(), tolerance)
    if not faults:
        y.backward(ours["gradient-1"])
        for i, each in enumerate(x):
            if each.requires_grad:
                faults += mismatch(f"gradient {i}", ours[f"gradient{i}"], each.grad, tolerance)
    return [f"  {facts['name']}: {fault}" for fault in faults]


def main() -> None:
    failed = False
    for folder in map(Path, sys.argv[1:]):
        paths = sorted(folder.iterdir())
        faults = [fault for path in paths for fault in check(path)] if paths else ["  no cases"]
        print("FAIL" if faults else "ok", folder.name, flush=True)
        print(*faults, f"  {len(paths)} cases", sep="\n")
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
