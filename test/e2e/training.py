"""Resumes a checkpoint of mnist-train in PyTorch, and compares the steps that follow with ours.

Usage: training.py DATA EARLIER LATER LOSSES, where our run took the examples in order.
"""

# mypy: disable-error-code="import-not-found"
import sys
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

MOMENTS = "exp_avg", "exp_avg_sq"


def read_bytes(path: Path, header_bytes: int) -> Tensor:
    return torch.tensor(list(path.read_bytes()[header_bytes:]))


def main() -> None:
    data, earlier, later, losses = map(Path, sys.argv[1:])
    labels = read_bytes(data / "train-labels-idx1-ubyte", 8)
    images = read_bytes(data / "train-images-idx3-ubyte", 16).view(len(labels), -1) / 255
    with safe_open(earlier, "pt") as file:
        steps, batch = (int(file.metadata()[key]) for key in ("steps", "batch"))
    saved = load_file(earlier)
    hidden, output = (saved[f"{name}.weight"].shape[::-1] for name in ("hidden", "output"))
    model = nn.ModuleDict({"hidden": nn.Linear(*hidden), "output": nn.Linear(*output)})
    model.load_state_dict({name: saved[name] for name in model.state_dict()})
    optimizer = torch.optim.Adam(model.parameters())
    for name, parameter in model.named_parameters():
        optimizer.state[parameter] = {key: saved[f"optimizer.{name}.{key}"] for key in MOMENTS}
        optimizer.state[parameter]["step"] = torch.tensor(float(steps))

    for step, line in enumerate(losses.read_text().split(), steps):
        first = step % (len(labels) // batch) * batch
        logits = model["output"](model["hidden"](images[first : first + batch]).relu())
        loss = functional.cross_entropy(logits, labels[first : first + batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        torch.testing.assert_close(float(line), loss.item(), rtol=1e-5, atol=0)

    ours = load_file(later)
    for name, parameter in model.named_parameters():
        torch.testing.assert_close(ours[name], parameter.detach(), rtol=0, atol=1e-5)
        for key in MOMENTS:
            want = optimizer.state[parameter][key]
            slack = 1e-4 * want.abs().max().item()
            torch.testing.assert_close(ours[f"optimizer.{name}.{key}"], want, rtol=0, atol=slack)


if __name__ == "__main__":
    main()
