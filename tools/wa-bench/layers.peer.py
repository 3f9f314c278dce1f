"""PyTorch's side of layers.c: the same shapes in f16, with ten calls in each CUDA graph.

Usage: layers.peer.py [attention] [attention.cudnn] [layernorm] [add] [conv]
"""

# mypy: disable-error-code="import-not-found"
import statistics
import sys
from collections.abc import Callable

import torch
from cuda_timing import capture, median_us
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

CALLS, REPLAYS = 10, 5


def draw(*shape: int) -> Tensor:
    """Of either sign, and from 1/8 to 2 in size."""
    signs = torch.randint(2, shape, dtype=torch.int8) * 2 - 1
    return (signs * torch.exp2(4 * torch.rand(shape) - 3)).half()


def measure(work: Callable[[], Tensor], want: Tensor, slack: float = 2**-9) -> float:
    def calls() -> Tensor:
        for _ in range(CALLS - 1):
            work()
        return work()

    work()
    replay, result = capture(calls)
    time_us = median_us(replay, REPLAYS) / CALLS
    if not torch.allclose(result.float(), want, rtol=2**-10, atol=slack):
        sys.exit("the peer's result is wrong")
    return time_us


def attention(backend: SDPBackend) -> float:
    q, k, v = (draw(8, 12, 1024, 64) for _ in range(3))
    with sdpa_kernel(SDPBackend.MATH):
        want = functional.scaled_dot_product_attention(
            q.float(), k.float(), v.float(), is_causal=True
        )
    with sdpa_kernel(backend):
        return measure(
            lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True), want
        )


def layer_norm() -> float:
    x, gain, bias = draw(131072, 768), draw(768), draw(768)
    want = functional.layer_norm(x.float(), (768,), gain.float(), bias.float())
    return measure(lambda: functional.layer_norm(x, (768,), gain, bias), want)


def add() -> float:
    a, b = draw(1 << 26), draw(1 << 26)
    return measure(lambda: a + b, a.float() + b.float())


def convolution(inputs: int, outputs: int, side: int, stride: int) -> float:
    x = draw(32, inputs, side, side).to(memory_format=torch.channels_last)
    weight = draw(outputs, inputs, 3, 3).to(memory_format=torch.channels_last)
    with torch.backends.cudnn.flags(enabled=False):
        want = functional.conv2d(x.float(), weight.float(), None, stride, 1)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        # The slack allows for a kernel that rounds partial sums, which reach 200, to f16.
        return measure(lambda: functional.conv2d(x, weight, None, stride, 1), want, 0.5)


def conv() -> float:
    times = [convolution(64, 64, 56, 1)]
    for channels, side in (128, 28), (256, 14), (512, 7):
        times.append(convolution(channels // 2, channels, 2 * side, 2))
        times.append(convolution(channels, channels, side, 1))
    return statistics.geometric_mean(times)


def main() -> None:
    rows: dict[str, tuple[Callable[[], float], str]] = {
        "attention": (lambda: attention(SDPBackend.FLASH_ATTENTION), "PyTorch's FlashAttention-2"),
        "attention.cudnn": (lambda: attention(SDPBackend.CUDNN_ATTENTION), "cuDNN"),
        "layernorm": (layer_norm, "PyTorch"),
        "add": (add, "PyTorch"),
        "conv": (conv, "cuDNN"),
    }
    if not set(sys.argv[1:]) <= set(rows):
        sys.exit(__doc__)
    torch.set_grad_enabled(False)
    torch.set_default_device("cuda")
    torch.manual_seed(1)
    for row in sys.argv[1:] or rows:
        timer, name = rows[row]
        print(f"peer {row} {timer():.2f} us {name}", flush=True)


if __name__ == "__main__":
    main()
