"""How the peers in PyTorch capture and time their work. host/replay.h does the same on our side."""

# mypy: disable-error-code="import-not-found"
import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def capture(work: Callable[[], Result]) -> tuple[Callable[[], None], Result]:
    """A function that replays the work, which has run before, and what each replay fills."""
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    return graph.replay, result


def median_us(work: Callable[[], object], count: int, rounds: int = 7) -> float:
    """The median time of a call, over rounds of `count` in a row."""
    times: list[float] = []
    for _ in range(rounds):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6 / count)
    return statistics.median(times)
