"""The recipes of mnist-cnn and cifar-train in PyTorch, against which it checks those examples.

Usage: image-training.py follows|scores mnist|cnn|resnet FOLDER

follows: from the example's own first weights, the losses of a few steps must be the same, and so
         must the running statistics after them.
scores:  over several seeds, the example's mean accuracy must be within 3 points of PyTorch's.
"""

# mypy: disable-error-code="import-not-found,misc"
import gzip
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

BATCH, SEEDS = 64, 5
DEVICE = "cuda"


class MnistCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 32, 3, padding=1), nn.Conv2d(32, 64, 3, padding=1)
        self.hidden, self.head = nn.Linear(64 * 7 * 7, 128), nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Tensor:
        for conv in self.conv1, self.conv2:
            x = functional.max_pool2d(conv(x).relu(), 2)
        return self.head(self.hidden(x.flatten(1)).relu())


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class CifarCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.ModuleList(convolution(*each) for each in ((3, 32), (32, 64), (64, 128)))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in (32, 64, 128))
        self.head = nn.Linear(128 * 4 * 4, 10)

    def forward(self, x: Tensor) -> Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = functional.max_pool2d(norm(conv(x)).relu(), 2)
        return self.head(x.flatten(1))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.norm1, self.conv1 = nn.BatchNorm2d(inputs), convolution(inputs, outputs, 3, stride)
        self.norm2, self.conv2 = nn.BatchNorm2d(outputs), convolution(outputs, outputs)
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.conv1(self.norm1(x).relu())
        return self.conv2(self.norm2(hidden).relu()) + self.shortcut(x)


class CifarResnet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(3, 32)
        self.blocks = nn.Sequential(Block(32, 32), Block(32, 64), Block(64, 128))
        self.norm, self.head = nn.BatchNorm2d(128), nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.stem(x))).relu().mean((2, 3)))


def read_bytes(path: Path) -> Tensor:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).to(DEVICE)


def read_mnist(folder: Path, is_test: bool) -> tuple[Tensor, Tensor]:
    stem = "t10k" if is_test else "train"
    images = read_bytes(next(folder.glob(f"{stem}-images*")))[16:]
    labels = read_bytes(next(folder.glob(f"{stem}-labels*")))[8:]
    return images.view(-1, 1, 28, 28) / 255, labels.long()


def read_cifar(folder: Path, is_test: bool) -> tuple[Tensor, Tensor]:
    records = read_bytes(next(folder.glob("test*.bin" if is_test else "train*.bin"))).view(-1, 3073)
    return records[:, 1:].view(-1, 3, 32, 32) / 63.75 - 2, records[:, 0].long()


@dataclass
class Recipe:
    command: list[str]
    model: Callable[[], nn.Module]
    read: Callable[[Path, bool], tuple[Tensor, Tensor]]
    epochs: int
    rate: float
    weight_decay: float


RECIPES = {
    "mnist": Recipe(["mnist-cnn"], MnistCnn, read_mnist, 5, 1e-3, 0),
    "cnn": Recipe(["cifar-train"], CifarCnn, read_cifar, 15, 2e-3, 0.05),
    "resnet": Recipe(["cifar-train", "--resnet"], CifarResnet, read_cifar, 15, 2e-3, 0.05),
}


def train(recipe: Recipe, model: nn.Module, folder: Path, in_order: bool) -> Iterator[Tensor]:
    """Gives the loss of each step, once that has been taken."""
    images, labels = recipe.read(folder, False)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=recipe.weight_decay)
    steps = len(images) // BATCH
    for epoch in range(recipe.epochs):
        order = (torch.arange if in_order else torch.randperm)(len(images), device=DEVICE)
        for step in range(steps):
            done = (epoch * steps + step) / (recipe.epochs * steps)
            optimizer.param_groups[0]["lr"] = recipe.rate * (1 + math.cos(math.pi * done)) / 2
            chosen = order[step * BATCH : (step + 1) * BATCH]
            loss = functional.cross_entropy(model(images[chosen]), labels[chosen])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.detach()


def run_example(recipe: Recipe, folder: Path, *options: object) -> float:
    """Gives its accuracy."""
    program = Path(os.environ["WA_BIN"], recipe.command[0])
    words = [str(word) for word in (program, *recipe.command[1:], "--data", folder, *options)]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(output.split("test accuracy ")[-1].split("%")[0])


def follows(recipe: Recipe, folder: Path) -> bool:
    # Adam turns the rounding of a gradient that is near 0 into a whole step, so runs soon part.
    steps = 4
    with tempfile.TemporaryDirectory() as name:
        first, last, log = (Path(name, each) for each in ("first", "last", "log"))
        options = ["--in-order", "--checkpoint"]
        run_example(recipe, folder, *options, first, "--epochs", 0)
        run_example(recipe, folder, *options, last, "--steps", steps, "--log", log)
        start, end = load_file(first), load_file(last, DEVICE)
        ours = [float(line.split()[-1]) for line in log.read_text().splitlines()]
    model = recipe.model().to(DEVICE)
    state = {key: value for key, value in model.state_dict().items() if "batches" not in key}
    for key, value in state.items():
        value.copy_(start[key])
    losses = train(recipe, model, folder, in_order=True)
    theirs = [next(losses).item() for _ in range(steps)]
    print("losses", ours, "and PyTorch's", theirs)
    running = [key for key in state if "running" in key]
    return all(
        math.isclose(*pair, rel_tol=3e-3) for pair in zip(ours, theirs, strict=True)
    ) and all(torch.allclose(end[key], state[key], rtol=5e-3, atol=5e-3) for key in running)


def score(recipe: Recipe, folder: Path, seed: int) -> float:
    torch.manual_seed(seed)
    model = recipe.model().to(DEVICE)
    for _ in train(recipe, model, folder, in_order=False):
        pass
    images, labels = recipe.read(folder, True)
    with torch.no_grad():
        return 100 * int((model.eval()(images).argmax(1) == labels).sum()) / len(labels)


def scores(recipe: Recipe, folder: Path) -> bool:
    ours = [run_example(recipe, folder, "--seed", seed) for seed in range(SEEDS)]
    theirs = [score(recipe, folder, seed) for seed in range(SEEDS)]
    means = statistics.mean(ours), statistics.mean(theirs)
    print(f"accuracy {means[0]:.2f}% of {ours}, and PyTorch's {means[1]:.2f}% of {theirs}")
    return min(ours) > 40 and abs(means[0] - means[1]) <= 3


def main() -> None:
    checks = {"follows": follows, "scores": scores}
    if len(sys.argv) != 4 or sys.argv[1] not in checks or sys.argv[2] not in RECIPES:
        sys.exit(__doc__)
    torch.backends.cudnn.allow_tf32 = False
    sys.exit(not checks[sys.argv[1]](RECIPES[sys.argv[2]], Path(sys.argv[3])))


if __name__ == "__main__":
    main()
