"""PyTorch's side of train-mlp.c, eager and in a CUDA graph, with its fused Adam.

Usage: train-mlp.peer.py CHECKPOINT LOSSES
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

EXAMPLES, PIXELS, HIDDEN, CLASSES, BATCH = 60000, 784, 256, 10, 64
EPOCH_STEPS, EPOCHS = EXAMPLES // BATCH, 3


def make_data() -> tuple[Tensor, Tensor]:
    i, j = torch.arange(EXAMPLES)[:, None], torch.arange(PIXELS)
    labels = i * 7 // 3 % CLASSES
    levels = (i + 1) * (j + 1009) * (i + j + 7) % 1000003 % 128 + 16 * (j % CLASSES == labels)
    return levels.float() / 256, labels.flatten()


def make_step(data: tuple[Tensor, Tensor], capturable: bool) -> Callable[[Tensor], Tensor]:
    model = nn.Sequential(nn.Linear(PIXELS, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, CLASSES)).cuda()
    weights = load_file(sys.argv[1])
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
    for i, line in enumerate(Path(sys.argv[2]).read_text().split()):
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
    torch.manual_seed(1)
    with torch.device("cuda"):
        data = make_data()
    torch.cuda.reset_peak_memory_stats()
    print(f"peer train.mlp {eager(data):.2f} ms PyTorch, eager")
    print(f"peer train.mlp.memory {torch.cuda.max_memory_allocated() / 2**20:.1f} MiB its peak")
    print(f"peer train.mlp.graph {graphed(data):.2f} ms PyTorch, in a CUDA graph")


if __name__ == "__main__":
    main()
