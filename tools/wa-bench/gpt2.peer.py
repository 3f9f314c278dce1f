"""GPT-2 124M in f16 at batch 1, through torch.compile and replayed as a CUDA graph.

Usage: gpt2.peer.py [gpt2.decode] [gpt2.prefill]

A layer is compiled once and used twelve times, which takes seconds instead of a minute. It hands
its last residual sum to the next, so that this still fuses with the LayerNorm that follows.
"""

# mypy: disable-error-code="import-not-found"
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch
from cuda_timing import capture
from torch import Tensor
from torch.nn import functional

LAYERS, HEADS, WIDTH, VOCABULARY = 12, 12, 768, 50257
PROMPT, STEPS = 128, 128
PEER = "torch.compile in a CUDA graph"

Affine = tuple[Tensor, Tensor]


def norm(x: Tensor, weights: Affine) -> Tensor:
    return functional.layer_norm(x, (WIDTH,), *weights)


def embed(tokens: Tensor, places: Tensor, wte: Tensor, wpe: Tensor) -> tuple[Tensor, Tensor]:
    return wte[tokens], wpe[places]


def layer(
    x: Tensor, delta: Tensor, weights: list[Affine], keys: Tensor, values: Tensor, places: Tensor
) -> tuple[Tensor, Tensor]:
    """Takes one token at any place, or several from the first place on."""
    x = x + delta
    qkv = functional.linear(norm(x, weights[0]), *weights[1])
    q, k, v = qkv.view(1, len(x), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
    keys[:, :, places], values[:, :, places] = k, v
    if len(x) == 1:
        seen = (torch.arange(keys.shape[2], device=x.device) <= places).view(1, 1, 1, -1)
        mixed = functional.scaled_dot_product_attention(q, keys, values, attn_mask=seen)
    else:
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + functional.linear(mixed.transpose(1, 2).reshape(x.shape), *weights[2])
    hidden = functional.linear(norm(x, weights[3]), *weights[4])
    return x, functional.linear(functional.gelu(hidden, approximate="tanh"), *weights[5])


def head(x: Tensor, delta: Tensor, weights: Affine, wte: Tensor) -> tuple[Tensor, Tensor]:
    logits = functional.linear(norm(x[-1:] + delta[-1:], weights), wte)
    # As on our side, a prefill ends with its logits.
    return logits, logits.argmax(-1) if len(x) == 1 else logits


Stage = Callable[..., tuple[Tensor, Tensor]]


@dataclass
class Model:
    wte: Tensor
    wpe: Tensor
    layers: list[list[Affine]]
    final: Affine
    caches: list[tuple[Tensor, Tensor]]
    stages: list[Stage]

    def run(self, tokens: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """The last token's logits and, if it is the only one, the greedy choice of the next."""
        x, delta = self.stages[0](tokens, places, self.wte, self.wpe)
        for weights, cache in zip(self.layers, self.caches, strict=True):
            x, delta = self.stages[1](x, delta, weights, *cache, places)
        return self.stages[2](x, delta, self.final, self.wte)


def seeded_model(dtype: torch.dtype, stages: list[Stage]) -> Model:
    torch.manual_seed(1)

    def draw(*shape: int, mean: float = 0) -> Tensor:
        return (mean + 0.02 * torch.randn(shape)).half().to(dtype)

    def linear(rows: int, columns: int) -> Affine:
        return draw(rows * WIDTH, columns * WIDTH), draw(rows * WIDTH)

    def gains() -> Affine:
        return draw(WIDTH, mean=1), draw(WIDTH)

    def cache() -> Tensor:
        return torch.zeros(1, HEADS, PROMPT + STEPS, WIDTH // HEADS, dtype=dtype)

    layers = [
        [gains(), linear(3, 1), linear(1, 1), gains(), linear(4, 1), linear(1, 4)]
        for _ in range(LAYERS)
    ]
    caches = [(cache(), cache()) for _ in range(LAYERS)]
    return Model(draw(VOCABULARY, WIDTH), draw(1024, WIDTH), layers, gains(), caches, stages)


def warm_and_capture(work: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
    """A function that replays the work, and the tensor that each replay fills."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
        work()
    return capture(work)


def median_us(prepare: Callable[[], object], replay: Callable[[], None], count: int) -> float:
    times: list[float] = []
    for _ in range(7):
        prepare()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(count):
            replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / count)
    return statistics.median(times)


def check(row: str, logits: Tensor, tokens: Tensor) -> None:
    """Compares with one uncompiled pass over all the tokens, in f32."""
    reference = seeded_model(torch.float32, [embed, layer, head])
    want = reference.run(tokens, torch.arange(len(tokens)))[0]
    error = float((logits.float() - want).norm() / want.norm())
    if not error < 0.01:  # f16 rounds to 5e-4, a hundred times over.
        sys.exit(f"{row}: the peer's logits are off by {error}")


def time_prefill(model: Model, prompt: Tensor) -> float:
    places = torch.arange(PROMPT)
    replay, logits = warm_and_capture(lambda: model.run(prompt, places)[0])
    time_us = median_us(lambda: None, replay, 20)
    check("gpt2.prefill", logits, prompt)
    return time_us


def time_decode(model: Model, prompt: Tensor) -> float:
    plain = Model(**{**vars(model), "stages": [embed, layer, head]})
    first = plain.run(prompt, torch.arange(PROMPT))[0].argmax(-1)
    token, place = first.clone(), torch.tensor([PROMPT])

    def step() -> Tensor:
        logits, choice = model.run(token, place)
        token.copy_(choice)
        place.add_(1)
        return logits

    def rewind() -> None:
        token.copy_(first)
        place.fill_(PROMPT)

    replay, logits = warm_and_capture(step)
    time_us = median_us(rewind, replay, STEPS)
    rewind()
    tokens = [prompt]
    for _ in range(STEPS):
        tokens.append(token.clone())
        replay()
    check("gpt2.decode", logits, torch.cat(tokens))
    return time_us


def main() -> None:
    timers = {"gpt2.decode": time_decode, "gpt2.prefill": time_prefill}
    rows = sys.argv[1:] or list(timers)
    if not set(rows) <= set(timers):
        sys.exit(__doc__)
    torch.set_grad_enabled(False)
    torch.set_default_device("cuda")
    stages = [torch.compile(f, fullgraph=True, dynamic=False) for f in (embed, layer, head)]
    model = seeded_model(torch.float16, stages)
    prompt = torch.randint(VOCABULARY, (PROMPT,))
    for row in rows:
        print(f"peer {row} {timers[row](model, prompt):.1f} us {PEER}", flush=True)


if __name__ == "__main__":
    main()
