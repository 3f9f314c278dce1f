"""Exports a causal language model of transformers, such as GPT-2, for onnx-generate.

Usage: export_gpt2.py MODEL FOLDER

MODEL is a folder, or a name on Hugging Face such as openai-community/gpt2. FOLDER gets model.onnx
and the tokenizer. It needs torch, transformers 5, onnx and onnxscript.
"""

# mypy: disable-error-code="import-not-found,misc"
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor


class Step(torch.nn.Module):
    """From new tokens and the earlier keys and values, to logits and all keys and values."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: Tensor, mask: Tensor, places: Tensor, past: list[Tensor]
    ) -> list[Tensor]:
        cache = transformers.DynamicCache()
        for i in range(len(past) // 2):
            cache.update(past[2 * i], past[2 * i + 1], i)
        result = self.model(ids, attention_mask=mask, position_ids=places, past_key_values=cache)
        return [result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))]


def export(model: transformers.PreTrainedModel, path: Path, **options: Any) -> None:
    """`options` are those of torch.onnx.export()."""
    with torch.no_grad():
        layers = model.eval()(torch.tensor([[1, 2]] * 2), use_cache=True).past_key_values.layers
    past = [x.contiguous() for layer in layers for x in (layer.keys, layer.values)]
    names = [f"{i}.{part}" for i in range(len(layers)) for part in ("key", "value")]
    inputs = ["input_ids", "attention_mask", "position_ids"]
    inputs += [f"past_key_values.{name}" for name in names]
    axes = [{0: "batch", 1: "new"}, {0: "batch", 1: "all"}, {0: "batch", 1: "new"}]
    past_axes = [{0: "batch", 2: "past"}] * len(past)
    if options.get("dynamo", True):
        options["dynamic_shapes"] = (*axes, past_axes)
    else:
        options["dynamic_axes"] = dict(zip(inputs, axes + past_axes, strict=True))
    ids, places = torch.tensor([[3, 4, 5]] * 2), torch.tensor([[2, 3, 4]] * 2)
    torch.onnx.export(
        Step(model).eval(),
        (ids, torch.ones(2, 5, dtype=torch.int64), places, past),
        path,
        input_names=inputs,
        output_names=["logits", *(f"present.{name}" for name in names)],
        **options,
    )


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    source, folder = sys.argv[1], Path(sys.argv[2])
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    export(model, folder / "model.onnx", dynamo=True)


if __name__ == "__main__":
    main()
