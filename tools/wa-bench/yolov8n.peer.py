"""PyTorch's side of yolov8n.c: the same network with seeded weights, in f16 and channels last,
with its batch norms folded, in a CUDA graph.

Usage: yolov8n.peer.py FILE

FILE gets the weights, an input and the f32 network's results, for our side to run and to match.
"""

# mypy: disable-error-code="import-not-found"
import sys

import safetensors.torch
import torch
from cuda_timing import capture, median_us
from torch import Tensor
from torch.nn import functional

REPLAYS = 20


class Network:
    """Draws each layer's weights on its first use, with the statistics of that use."""

    def __init__(self) -> None:
        self.saved = {"model.22.dfl.conv.weight": torch.arange(16.0).view(1, 16, 1, 1)}
        self.folded: dict[str, tuple[Tensor, Tensor]] = {}

    def draw(self, name: str, x: Tensor, width: int, size: int, has_norm: bool) -> None:
        inputs = x.shape[1]
        weight = torch.randn(width, inputs, size, size) / (inputs * size * size) ** 0.5
        bias = 1 + torch.randn(width) / 4  # Mostly on SiLU's slope, where errors grow least.
        parts = {"weight": weight, "bias": bias}
        if has_norm:
            y = functional.conv2d(x, weight, padding=size // 2)
            variance, mean = torch.var_mean(y, (0, 2, 3))
            gain = 0.4 + torch.rand(width) / 4
            parts = {"conv.weight": weight, "bn.weight": gain, "bn.bias": bias}
            parts |= {"bn.running_mean": mean, "bn.running_var": variance}
            scale = gain / (variance + 1e-3).sqrt()
            weight, bias = weight * scale.view(-1, 1, 1, 1), bias - mean * scale
        self.saved |= {f"model.{name}.{part}": value for part, value in parts.items()}
        self.folded[name] = weight, bias

    def unit(self, name: str, x: Tensor, width: int, size: int = 3, stride: int = 1) -> Tensor:
        if name not in self.folded:
            self.draw(name, x, width, size, has_norm=True)
        y = functional.conv2d(x, *self.folded[name], stride, size // 2)
        return functional.silu(y, inplace=True)

    def c2f(self, block: int, x: Tensor, width: int, depth: int = 1) -> Tensor:
        steps = list(self.unit(f"{block}.cv1", x, width, 1).chunk(2, 1))
        for i in range(depth):
            y = self.unit(f"{block}.m.{i}.cv1", steps[-1], width // 2)
            y = self.unit(f"{block}.m.{i}.cv2", y, width // 2)
            steps.append(y + steps[-1] if block <= 8 else y)
        return self.unit(f"{block}.cv2", torch.cat(steps, 1), width, 1)

    def head(self, name: str, x: Tensor, width: int) -> Tensor:
        x = self.unit(f"{name}.1", self.unit(f"{name}.0", x, width), width)
        if f"{name}.2" not in self.folded:
            self.draw(f"{name}.2", x, width, 1, has_norm=False)
        return functional.conv2d(x, *self.folded[f"{name}.2"])

    def __call__(self, x: Tensor) -> dict[str, Tensor]:
        def join(coarse: Tensor, fine: Tensor) -> Tensor:
            return torch.cat([functional.interpolate(coarse, scale_factor=2.0), fine], 1)

        x = self.c2f(2, self.unit("1", self.unit("0", x, 16, stride=2), 32, stride=2), 32)
        x4 = self.c2f(4, self.unit("3", x, 64, stride=2), 64, depth=2)
        x6 = self.c2f(6, self.unit("5", x4, 128, stride=2), 128, depth=2)
        pools = [self.unit("9.cv1", self.c2f(8, self.unit("7", x6, 256, stride=2), 256), 128, 1)]
        for _ in range(3):
            pools.append(functional.max_pool2d(pools[-1], 5, 1, 2))
        x9 = self.unit("9.cv2", torch.cat(pools, 1), 256, 1)
        x12 = self.c2f(12, join(x9, x6), 128)
        x15 = self.c2f(15, join(x12, x4), 64)
        x18 = self.c2f(18, torch.cat([self.unit("16", x15, 64, stride=2), x12], 1), 128)
        x21 = self.c2f(21, torch.cat([self.unit("19", x18, 128, stride=2), x9], 1), 256)
        results = {}
        for i, features in enumerate((x15, x18, x21)):
            results[f"boxes.{i}"] = self.head(f"22.cv2.{i}", features, 64)
            results[f"classes.{i}"] = self.head(f"22.cv3.{i}", features, 80)
        return results


def prepare(path: str, side: int) -> tuple[Network, Tensor, dict[str, Tensor]]:
    torch.manual_seed(1)
    network, image = Network(), torch.rand(1, 3, side, side).half()
    want = network(image.float())
    tensors = network.saved | want | {"image": image}
    safetensors.torch.save_file({name: x.contiguous() for name, x in tensors.items()}, path)
    return network, image, want


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    torch.set_grad_enabled(False)
    network, image, want = prepare(sys.argv[1], 640)
    how = {"device": "cuda", "dtype": torch.half, "memory_format": torch.channels_last}
    image = image.to(**how)
    for name, (weight, bias) in network.folded.items():
        network.folded[name] = weight.to(**how), bias.cuda().half()
    torch.backends.cudnn.benchmark = True
    network(image)
    replay, got = capture(lambda: network(image))
    time_us = median_us(replay, REPLAYS)
    for name, x in want.items():
        if not (got[name].cpu() - x).abs().max() <= 0.1:
            sys.exit(f"the peer's {name} is wrong")
    print(f"peer yolov8n {time_us:.2f} us PyTorch")


if __name__ == "__main__":
    main()
