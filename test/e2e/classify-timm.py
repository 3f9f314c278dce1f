"""Checks that image-classify gives the top five of timm's resnet18.a1_in1k, with timm's own
preparation of the picture. Without WEIGHTS, they are seeded.

Usage: classify-timm.py PROGRAM [WEIGHTS]
"""

# mypy: disable-error-code="import-not-found"
import os
import subprocess
import sys
from pathlib import Path

try:
    import safetensors.torch
    import timm
    import torch
    from PIL import Image
except ImportError as error:
    print(f"it needs {error.name}")
    sys.exit(77)

# Of a probability. Some pixels of the resized picture round the other way; and in f16, so do the
# results of twenty layers.
SLACK = {"f32": 0.02, "f16": 0.04}


def draw_picture(path: Path, width: int, height: int) -> Path:
    coarse = torch.rand(1, 3, 12, 12) * 255
    fine = torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")
    Image.fromarray(fine[0].permute(1, 2, 0).byte().contiguous().numpy()).save(path)
    return path


def seed_weights(model: torch.nn.Module, path: str) -> str:
    """Gives every normalisation a gain, a bias and statistics that matter."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.uniform_(0.4, 0.8)
            layer.bias.normal_(0, 0.2)
            layer.momentum = 1
    model.train()(torch.nn.functional.interpolate(torch.randn(4, 3, 12, 12), 224, mode="bilinear"))
    model.state_dict()["fc.weight"].mul_(4)
    safetensors.torch.save_file(model.state_dict(), path)
    return path


def agrees(printed: str, odds: torch.Tensor, slack: float) -> bool:
    """Classes may change places only if their odds are within the slack of each other."""
    found = [(int(index), float(value)) for index, value in map(str.split, printed.splitlines())]
    return len({index for index, _ in found}) == 5 and all(
        abs(value - odds[index]) <= slack * best + 1e-4 and abs(odds[index] - best) <= slack * best
        for (index, value), best in zip(found, odds.topk(5).values, strict=True)
    )


def main() -> int:
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    model = timm.create_model("resnet18.a1_in1k")
    weights = sys.argv[2] if len(sys.argv) > 2 else seed_weights(model, "seeded.safetensors")
    model.load_state_dict(safetensors.torch.load_file(weights))
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pictures = [draw_picture(Path("wide.png"), 500, 333), draw_picture(Path("tall.jpg"), 301, 410)]
    if data := os.environ.get("WA_TEST_DATA"):
        pictures += sorted(Path(data, "photos").glob("*.jpg"))
    wanted = [
        model.eval()(prepare(Image.open(picture).convert("RGB"))[None])[0].softmax(0)
        for picture in pictures
    ]
    failures = 0
    for dtype, slack in SLACK.items():
        command = [sys.argv[1], "--weights", weights, "--dtype", dtype, *map(str, pictures)]
        output = (
            "\n" + subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        )
        for picture, odds, part in zip(pictures, wanted, output.split("\n# ")[1:], strict=True):
            printed = part.split("\n", 1)[1]
            is_right = agrees(printed, odds, slack)
            failures += not is_right
            print("ok" if is_right else "FAIL", f"{picture.stem}-{dtype}")
            best = [f"{i} {odds[i]:.4f}" for i in odds.topk(5).indices.tolist()]
            print("  got: ", ", ".join(printed.splitlines()), "\n  want:", ", ".join(best))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
