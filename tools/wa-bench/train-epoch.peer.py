"""PyTorch's side of train-epoch.c, eager and in a CUDA graph, with its fused Adam.

Usage: train-epoch.peer.py mlp|cnn CHECKPOINT LOSSES
"""

# mypy: disable-error-code="import-not-found"
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

EXAMPLES, PIXELS, CLASSES, BATCH = 60000, 784, 10, 64
EPOCH_STEPS, EPOCHS = EXAMPLES // BATCH, 3


def make_data() -> tuple[Tensor, Tensor]:
    i, j = torch.arange(EXAMPLES)[:, None], torch.arange(PIXELS)
    labels = i * 7 // 3 % CLASSES
    levels = (i + 1) * (j + 1009) * (i + j + 7) % 1000003 % 128 + 16 * (j % CLASSES == labels)
    images = levels.float() / 256
    return images if sys.argv[1] == "mlp" else images.view(-1, 1, 28, 28), labels.flatten()


def make_model() -> nn.Module:
    if sys.argv[1] == "mlp":
        return nn.Sequential(nn.Linear(PIXELS, 256), nn.ReLU(), nn.Linear(256, CLASSES))
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(inplace=True), nn.Linear(128, CLASSES)),
    )


def make_step(data: tuple[Tensor, Tensor], capturable: bool) -> Callable[[Tensor], Tensor]:
    model = make_model().cuda()
    weights = load_file(sys.argv[2])
    model.load_state_dict({name: weights[name] for name in model.state_dict()})
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True, capturable=capturable)

    def step(chosen: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(data[0][chosen]), data[1][chosen])
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def shuffled() -> Tensor:
    return torch.randperm(EXAMPLES, device="cuda")[: EPOCH_STEPS * BATCH].view(EPOCH_STEPS, BATCH)


def time_ms(epoch: Callable[[], Tensor]) -> float:
    times: list[float] = []
    for _ in range(EPOCHS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        loss = epoch().item()
        times.append((time.perf_counter() - start) * 1e3)
    if not loss < 0.5:
        sys.exit(f"the peer's loss ends at {loss}")
    return statistics.median(times)


def eager(data: tuple[Tensor, Tensor]) -> float:
    step = make_step(data, capturable=False)
    for i, line in enumerate(Path(sys.argv[3]).read_text().split()):
        loss = step(torch.arange(i * BATCH, (i + 1) * BATCH).cuda()).item()
        if not abs(loss - float(line)) < 1e-3:
            sys.exit(f"at step {i + 1} our loss is {line}, and PyTorch's {loss}")

    def epoch() -> Tensor:
        for chosen in shuffled():
            loss = step(chosen)
        return loss

    return time_ms(epoch)


def graphed(data: tuple[Tensor, Tensor]) -> float:
    step = make_step(data, capturable=True)
    order, place = shuffled(), torch.zeros(1, dtype=torch.long).cuda()
    step(order[0])
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(order[place].flatten())
        place += 1

    def epoch() -> Tensor:
        order.copy_(shuffled())
        place.zero_()
        for _ in range(EPOCH_STEPS):
            graph.replay()
        return loss

    return time_ms(epoch)


def main() -> None:
    row = f"train.{sys.argv[1]}"
    torch.manual_seed(1)
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.device("cuda"):
        data = make_data()
    # cuDNN's trials of its algorithms take memory that training does not.
    make_step(data, capturable=False)(shuffled()[0])
    torch.cuda.reset_peak_memory_stats()
    print(f"peer {row} {eager(data):.2f} ms PyTorch, eager")
    print(f"peer {row}.memory {torch.cuda.max_memory_allocated() / 2**20:.1f} MiB its peak")
    print(f"peer {row}.graph {graphed(data):.2f} ms PyTorch, in a CUDA graph")


if __name__ == "__main__":
    main()
