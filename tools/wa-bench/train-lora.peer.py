"""A step of LoRA on GPT-2 124M with transformers and peft, on the files that train-lora.c leaves.

Usage: train-lora.peer.py FOLDER

The model is in bf16, with scaled_dot_product_attention, no dropout and the fused AdamW. Peft keeps
an adapter in f32, as we do, but then multiplies in f32 too. So it also runs with one in bf16, and
each row has the better of the two.
"""

# mypy: disable-error-code="import-not-found"
import gc
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from cuda_timing import capture, median_us
from peft import PeftModel
from safetensors.torch import load_file
from torch import Tensor
from transformers import GPT2LMHeadModel

BATCH, LENGTH, VOCABULARY = 8, 256, 50257


def median_ms(step: Callable[[], object]) -> float:
    return median_us(step, 5, rounds=5) / 1000


def check(ours: Tensor, theirs: Tensor) -> None:
    """The losses must agree to a small part of what the training gains."""
    gain, error = float(theirs[0] - theirs[-1]), float((ours - theirs).abs().max())
    report = f"the loss falls by {gain:.3f} from {theirs[0]:.3f}; ours is within {error:.4f}"
    print(f"train.lora: {report}", file=sys.stderr)
    if not error < 0.03 * gain:
        sys.exit(1)


def measure(folder: Path, in_f32: bool) -> tuple[float, float, float]:
    """The times of an eager step and of a replayed one, and the first's peak of memory."""
    gc.collect()
    base = GPT2LMHeadModel.from_pretrained(folder, dtype=torch.bfloat16).cuda()
    options = {"is_trainable": True, "autocast_adapter_dtype": in_f32}
    model = PeftModel.from_pretrained(base, folder / "adapter", **options).eval()
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, 1e-3, weight_decay=0, fused=True, capturable=True)
    ids = torch.arange(2 * BATCH * LENGTH + 1, device="cuda") % 300 * 7919 % VOCABULARY
    batches = ids.unfold(0, LENGTH + 1, LENGTH).split(BATCH)

    def step(index: int = 0) -> Tensor:
        optimizer.zero_grad()
        batch = batches[index % 2]
        logits = model(batch[:, :-1], use_cache=False).logits.flatten(0, 1)
        loss = torch.nn.functional.cross_entropy(logits, batch[:, 1:].flatten())
        del logits
        loss.backward()
        optimizer.step()
        return loss.detach()

    def exact_loss(index: int) -> Tensor:
        """A step's own is rounded to bf16."""
        with torch.no_grad():
            batch = batches[index % 2]
            logits = model(batch[:, :-1], use_cache=False).logits.flatten(0, 1).float()
            loss = torch.nn.functional.cross_entropy(logits, batch[:, 1:].flatten())
        step(index)
        return loss

    if in_f32:
        ours = load_file(folder / "losses.safetensors")["losses"]
        check(ours, torch.stack([exact_loss(i) for i in range(len(ours))]).cpu())
    step()
    torch.cuda.reset_peak_memory_stats()
    eager_ms = median_ms(step)
    peak_mb = torch.cuda.max_memory_allocated() / 1e6
    replay, _ = capture(step)
    return eager_ms, median_ms(replay), peak_mb


def main() -> None:
    with torch.cuda.stream(torch.cuda.Stream()):  # A graph cannot follow work on the default one.
        both = [measure(Path(sys.argv[1]), in_f32) for in_f32 in (True, False)]
    eager_ms, graph_ms, peak_mb = (min(pair) for pair in zip(*both, strict=True))
    print(f"peer train.lora {eager_ms:.2f} ms PyTorch with peft")
    print(f"peer train.lora.graph {graph_ms:.2f} ms PyTorch with peft, in a CUDA graph")
    print(f"peer train.lora.memory {peak_mb:.0f} MB the peak of PyTorch's tensors")


if __name__ == "__main__":
    main()
