"""PyTorch's side of onnx.c: torchvision's networks with seeded weights, in f16 and channels last,
in a CUDA graph.

Usage: onnx.peer.py ROW...

The folder ROW gets the exported network, an input, and the scores that it has in f32.
"""

# mypy: disable-error-code="import-not-found"
import sys
import warnings
from pathlib import Path

import onnx
import torch
import torchvision
from cuda_timing import capture, median_us
from torch import Tensor, nn

REPLAYS = 50
TOLERANCE = 0.01  # The scores have a deviation of 1, and come after up to 150 roundings in a row.
NETWORKS = {"resnet18": torchvision.models.resnet18, "mobilenetv2": torchvision.models.mobilenet_v2}


def draw(row: str) -> tuple[nn.Module, Tensor, Tensor]:
    """The network in f16, an image and its scores. Each batch norm has that image's statistics."""
    torch.manual_seed(1)
    network, image = NETWORKS[row]().eval(), torch.randn(1, 3, 224, 224).half()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1.0
            layer.weight.uniform_(0.4, 0.6)
            layer.bias.normal_(0.8, 0.2)  # Mostly on ReLU's slope, where errors grow least.
    spread = network(image.float()).std()
    for parameter in list(network.parameters())[-2:]:
        parameter /= spread
    scores = network.eval().half().float()(image.float())
    return network.half(), image, scores


def export(folder: Path, network: nn.Module, image: Tensor, scores: Tensor) -> None:
    folder.mkdir()
    warnings.simplefilter("ignore", DeprecationWarning)  # The newer exporter takes far longer.
    torch.onnx.export(network, (image,), folder / "model.onnx", input_names=["image"], dynamo=False)
    for name, x in ("image", image), ("scores", scores):
        onnx.save_tensor(onnx.numpy_helper.from_array(x.cpu().numpy(), name), folder / f"{name}.pb")


def measure(row: str, network: nn.Module, image: Tensor, scores: Tensor) -> None:
    network = network.to(memory_format=torch.channels_last)
    image = image.to(memory_format=torch.channels_last)
    torch.backends.cudnn.benchmark = True
    network(image)
    replay, got = capture(lambda: network(image))
    time_us = median_us(replay, REPLAYS)
    if not (got.cpu() - scores).abs().max() <= TOLERANCE:
        sys.exit(f"the peer's {row} is wrong")
    print(f"peer {row} {time_us:.2f} us PyTorch")


def main() -> None:
    torch.set_grad_enabled(False)
    for row in sys.argv[1:]:
        network, image, scores = draw(row)
        network, image = network.cuda(), image.cuda()
        export(Path(row), network, image, scores)
        measure(row, network, image, scores)


if __name__ == "__main__":
    main()
