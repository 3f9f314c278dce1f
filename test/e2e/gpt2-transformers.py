"""Compares the GPT-2 examples with transformers, and prints a line for each case.

    gpt2-transformers.py [CASE...]

The examples are in WA_BIN. The cases real_* run only when named, on the folder WA_TEST_MODEL.
real_perplexity scores WA_TEST_TOKENS tokens of WikiText-2's test text.
"""

# mypy: disable-error-code="import-not-found"
import importlib.util
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor
from transformers import GPT2Config, GPT2LMHeadModel
from transformers.utils import logging

PROMPTS = [
    "The capital of France is",
    "Once upon a time, in a village by the sea,",
    "def fibonacci(n):\n    ",
    "1, 1, 2, 3, 5, 8,",
    "Q: Why is the sky blue?\nA:",
    "Der schnelle Fuchs läuft über",
    "東京は日本の",
    "I love pizza 🍕🍕 and",
    "A",
    "<|endoftext|>In 1905,   Einstein didn't",
]
TOKENS = 50

ON_GPU = os.getenv("WA_BACKEND") == "cuda"
DEVICE = "cuda" if ON_GPU and torch.cuda.is_available() else "cpu"


def run(program: str, *arguments: object) -> str:
    path = Path(os.environ["WA_BIN"], program)
    done = subprocess.run([path, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def load(path: Path) -> GPT2LMHeadModel:
    return GPT2LMHeadModel.from_pretrained(path, dtype=torch.float32).eval()


def seeded_model(layers: int, heads: int, width: int, vocabulary: int) -> GPT2LMHeadModel:
    """With transformers' own small weights, a model would repeat its last token for ever."""
    sizes = {"n_layer": layers, "n_head": heads, "n_embd": width, "vocab_size": vocabulary}
    with torch.device(DEVICE):
        model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=None, eos_token_id=None))
    for name, parameter in model.named_parameters():
        if parameter.dim() == 1:
            parameter.normal_(float(name.endswith("weight")), 0.1)
        elif ".h." in name:
            parameter.normal_(0, (1.5 if "c_attn" in name else 1) / math.sqrt(len(parameter)))
        else:
            parameter.normal_(0, 2 / math.sqrt(width))
    return model.eval()


def save_tokenizer(folder: Path, size: int, words: dict[int, str] | None = None) -> Tokenizer:
    """Text becomes single bytes, or "ab". Each later id reads as itself, unless it is a word."""
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab"]
    pieces += [(words or {}).get(i, f" {i}").replace(" ", "Ġ") for i in range(257, size)]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def read_floats(path: Path) -> Tensor:
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.float32)


def logits_after(model: GPT2LMHeadModel, ids: list[int]) -> Tensor:
    return model(torch.tensor([ids], device=model.device), use_cache=False).logits[0].cpu()


def files(work: Path) -> str:
    """Shards that transformers saved, converted by us, and opened by it again."""
    for tied in True, False:
        sizes = {"n_layer": 2, "n_head": 2, "n_embd": 64, "n_inner": 96, "n_positions": 9}
        config = GPT2Config(**sizes, vocab_size=51, tie_word_embeddings=tied)
        model = GPT2LMHeadModel(config)
        for parameter in model.parameters():
            parameter.normal_()
        source = work / f"tied-{tied}"
        model.to(torch.bfloat16).save_pretrained(source, max_shard_size="20KB")
        assert (source / "model.safetensors.index.json").exists()
        want = {name: tensor.float() for name, tensor in model.state_dict().items()}
        for dtype in "f32", "f16", "bf16", "int4":
            run("gpt2-convert", source, source / dtype, dtype)
        for dtype, tolerance in ("f32", 0), ("bf16", 0), ("f16", 2**-25):
            got = load(source / dtype).state_dict()
            torch.testing.assert_close(dict(got), want, rtol=0, atol=tolerance)
        stored = load_file(source / "int4/model.safetensors")
        name = "transformer.h.1.mlp.c_fc.weight"
        nibbles, scales = stored[f"{name}.nibbles"], stored[f"{name}.scales"]
        levels = torch.stack([nibbles & 15, nibbles >> 4], -1).flatten(1).float() - 8
        error = (levels * scales.repeat_interleave(32, 1) - want[name].T).norm() / want[name].norm()
        assert error < 0.1, f"int4 is off by {error}"
    return ""


def check_greedy(work: Path, folder: Path, model: GPT2LMHeadModel, prompts: list[str]) -> str:
    """One pass over our tokens serves: if it chooses each of them, it would generate them all."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    options = ["--model", folder, "--dtype", "f32", "--tokens", TOKENS, "--logits", work / "logits"]
    options += [word for prompt in prompts for word in ("--prompt", prompt)]
    worst = {"gpt2-inference": 0.0, "gpt2-layers": 0.0}
    seen: set[int] = set()
    for program in worst:
        output, texts = run(program, *options), ""
        rows = read_floats(work / "logits").view(-1, model.config.vocab_size)
        for prompt in prompts:
            ours = rows[:TOKENS].argmax(1).tolist()
            count = ours.index(end) + 1 if (end := model.config.eos_token_id) in ours else TOKENS
            ours, got, rows = ours[:count], rows[:count], rows[count:]
            want = logits_after(model, tokenizer.encode(prompt).ids + ours[:-1])[-count:]
            error = float(((got - want).abs().amax(1) / want.abs().amax(1)).max())
            assert error < 1e-3, f"{program}, {prompt!r}: the logits are off by {error}"
            assert ours == want.argmax(1).tolist(), f"{program}, {prompt!r}: the tokens differ"
            texts += tokenizer.decode(ours) + "\n"
            worst[program] = max(worst[program], error)
            seen.update(ours)
        assert output == texts, f"{program} wrote {output!r}, not {texts!r}"
    assert len(seen) > 4 * len(prompts), f"the model chose only {len(seen)} different tokens"
    errors = ", ".join(f"{program} {error:.1e}" for program, error in worst.items())
    return f"{len(seen)} different tokens; the worst logit over its row's largest: {errors}"


def check_seeded(work: Path, model: GPT2LMHeadModel, prompts: list[str]) -> str:
    model.save_pretrained(work)
    save_tokenizer(work, model.config.vocab_size)
    return check_greedy(work, work, model, prompts)


def greedy(work: Path) -> str:
    """On a GPU it is GPT-2 124M."""
    model = seeded_model(12, 12, 768, 50257) if ON_GPU else seeded_model(2, 2, 32, 1000)
    return check_seeded(work, model, PROMPTS if ON_GPU else PROMPTS[:2])


def larger_sizes(work: Path) -> str:
    """All of gpt2-medium, and three layers of gpt2-xl."""
    sizes = [(24, 16, 1024), (3, 25, 1600)]
    return "\n  ".join(check_seeded(work, seeded_model(*s, 50257), PROMPTS[:2]) for s in sizes)


def extend(model: GPT2LMHeadModel, ids: list[int], count: int) -> list[int]:
    made: list[int] = []
    for _ in range(count):
        made.append(int(logits_after(model, ids + made)[-1].argmax()))
    return made


def extend_hastily(model: GPT2LMHeadModel, ids: list[int], count: int) -> list[tuple[int, bool]]:
    """Tokens, and whether each left before the last layer. The keys and values of that layer depend
    only on its input, so leaving changes nothing for later tokens."""
    made: list[tuple[int, bool]] = []
    for _ in range(count):
        inputs = torch.tensor([ids + [token for token, _ in made]], device=model.device)
        result = model(inputs, output_hidden_states=True, use_cache=False)
        early = model.lm_head(model.transformer.ln_f(result.hidden_states[-2][0, -1]))
        is_sure = bool(early.softmax(0).max() >= 0.9)
        made.append((int((early if is_sure else result.logits[0, -1]).argmax()), is_sure))
    return made


def dynamic_control(work: Path) -> str:
    """The tokens that the model will choose are given the texts that the example looks for."""
    size = 50257 if ON_GPU else 5000
    model = seeded_model(4, 12, 768, size) if ON_GPU else seeded_model(4, 2, 32, size)
    model.transformer.ln_f.weight.mul_(5)  # It is now 90% sure of about half its tokens.
    model.save_pretrained(work)
    tokenizer = save_tokenizer(work, size)
    prompts = ["Thank you very", "The quickest way to learn a language is"]
    prompts += ["The capital of France is", "Monday, Tuesday, Wednesday,"]
    ids = [tokenizer.encode(prompt).ids for prompt in prompts]
    made = [extend(model, prompt, 40) for prompt in ids[:3]]
    words = {made[0][4]: " end.", made[1][9]: " end?"}
    at = next(i for i in range(3, 37) if len({t for t in made[2][i : i + 3] if t > 256}) == 3)
    words |= dict(zip(made[2][at : at + 3], (" lilic", ", a", "ndante"), strict=True))
    tokenizer = save_tokenizer(work, size, words)

    def until(prompt: int, ends: tuple[str, ...]) -> tuple[str, int]:
        texts = ((tokenizer.decode(made[prompt][:count]), count) for count in range(1, 40))
        return next((text, count) for text, count in texts if any(end in text for end in ends))

    want = []
    for i in 0, 1:
        text, count = until(i, (".", "!", "?", "\n"))
        want.append(f"  {prompts[i]}{text} [{count} tokens]")
    text, count = until(2, ("lic, and",))
    want.append(f"  {prompts[2]}{text.partition('lic, and')[0]} [{count} tokens]")
    hasty = extend_hastily(model, ids[3], 12)
    exits = sum(is_sure for _, is_sure in hasty)
    assert 0 < exits < 12, f"{exits} of 12 tokens leave early, which shows little"
    text = "".join(tokenizer.decode([token]) + "*" * is_sure for token, is_sure in hasty)
    want.append(f"  {prompts[3]}{text} [{48 - exits} layers in place of 48]")
    got = run("dynamic-control", "--model", work)
    for line in want:
        assert f"\n{line}\n" in got, f"the output lacks {line!r}:\n{got}"
    return "\n".join(want).strip()


def check_inference(work: Path, folder: Path, model: GPT2LMHeadModel, adapter: Path) -> float:
    """`model` has the adapter, and gpt2-inference is to give its logits."""
    options = ["--dtype", "f32", "--prompt", PROMPTS[1], "--tokens", 1, "--logits", work / "logits"]
    run("gpt2-inference", "--model", folder, "--adapter", adapter, *options)
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROMPTS[1]).ids
    want = logits_after(model, ids)[-1]
    error = float((read_floats(work / "logits") - want).abs().max() / want.abs().max())
    assert error < 1e-3, f"with the adapter, the logits are off by {error}"
    return error


def peft_adapter(work: Path) -> str:
    """One that peft saves, for every kind of matrix."""
    from peft import LoraConfig, get_peft_model

    model = seeded_model(2, 2, 64, 300)
    model.save_pretrained(work)
    save_tokenizer(work, 300)
    options = {"fan_in_fan_out": True, "use_rslora": True, "init_lora_weights": False}
    config = LoraConfig(r=5, lora_alpha=3, target_modules=["c_attn", "c_proj", "c_fc"], **options)
    model = get_peft_model(model, config).eval()
    model.save_pretrained(work / "adapter")
    return f"the logits are off by {check_inference(work, work, model, work / 'adapter'):.1e}"


def check_lora(work: Path, folder: Path, data: Path, dtype: str, *sizes: int) -> str:
    """Trains with gpt2-lora and then with peft in f32, from the same start on the same batches."""
    from peft import PeftModel

    batch, length, steps = sizes
    options = ["--model", folder, "--data", data, "--dtype", dtype, "--in-order"]
    options += ["--batch", batch, "--tokens", length, "--test-tokens", 2 * length + 5]
    run("gpt2-lora", *options, "--epochs", 0, "--adapter", work / "start")
    options += ["--steps", steps, "--log", work / "log", "--adapter", work / "end"]
    perplexity = float(run("gpt2-lora", *options).split("test perplexity ")[1].split(",")[0])
    ours = torch.tensor([float(loss) for loss in (work / "log").read_text().split()])

    rounded, wide = work / f"rounded-{dtype}", work / f"wide-{dtype}"
    run("gpt2-convert", folder, rounded, dtype)
    run("gpt2-convert", rounded, wide, "f32")
    model = PeftModel.from_pretrained(load(wide).to(DEVICE), work / "start", is_trainable=True)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    train, test = (
        torch.tensor(tokenizer.encode((data / part).read_text("utf-8")).ids, device=DEVICE)
        for part in ("valid.txt", "test.txt")
    )

    def loss_of(windows: Tensor) -> Tensor:
        logits = model.eval()(windows[:, :-1], use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())

    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=0)
    losses = []
    for windows in train.unfold(0, length + 1, length).split(batch)[:steps]:
        optimizer.zero_grad()
        with torch.enable_grad():
            losses.append(loss_of(windows))
        losses[-1].backward()
        optimizer.step()
    theirs = torch.stack(losses).cpu()
    gain, error = float(theirs[0] - theirs[-3:].mean()), float((ours - theirs).abs().max())
    report = f"{dtype}: the loss falls by {gain:.3f}, and ours is within {error:.1e} of it"
    assert error < gain * (1e-3 if dtype == "f32" else 0.03), report

    model = PeftModel.from_pretrained(load(wide).to(DEVICE), work / "end")
    windows = [test[at : min(at + length, 2 * length + 5) + 1] for at in (0, length, 2 * length)]
    want = math.exp(sum(loss_of(w[None]) * (len(w) - 1) for w in windows) / (2 * length + 5))
    assert abs(perplexity / want - 1) < 0.01, f"the perplexity is {perplexity}, not {want}"
    check_inference(work, wide, model, work / "end")
    return report


def peft_training(work: Path) -> str:
    model = seeded_model(3, 12, 768, 5001) if ON_GPU else seeded_model(2, 2, 32, 301)
    model.save_pretrained(work)
    save_tokenizer(work, model.config.vocab_size)
    for part, count in ("valid.txt", 30_000), ("test.txt", 500):
        (work / part).write_text(" ".join(str(i * i % 97) for i in range(count)))
    sizes = (8, 256, 30) if ON_GPU else (2, 16, 12)
    return "\n  ".join(check_lora(work, work, work, t, *sizes) for t in ("f32", "f16", "int4"))


def real_lora(work: Path) -> str:
    folder, data = Path(os.environ["WA_TEST_MODEL"]), Path(os.environ["WA_TEST_DATA"], "wikitext2")
    dtype = "int4" if b".nibbles" in (folder / "model.safetensors").read_bytes()[:9999] else "f16"
    return check_lora(work, folder, data, dtype, 8, 256, 60)


def real_greedy(work: Path) -> str:
    folder = Path(os.environ["WA_TEST_MODEL"])
    return check_greedy(work, folder, load(folder), PROMPTS)


def real_perplexity(work: Path) -> str:
    folder = Path(os.environ["WA_TEST_MODEL"])
    model, tokenizer = load(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    text = Path(os.environ["WA_TEST_DATA"], "wikitext2/test.txt").read_text("utf-8")
    text = tokenizer.decode(tokenizer.encode(text).ids[: int(os.getenv("WA_TEST_TOKENS", "256"))])
    (work / "text").write_text(text, "utf-8")
    windows = torch.tensor(tokenizer.encode(text).ids).split(model.config.n_positions)
    windows = [window[None] for window in windows if len(window) > 1]
    loss = sum(float(model(ids, labels=ids).loss) * (ids.numel() - 1) for ids in windows)
    want = math.exp(loss / sum(ids.numel() - 1 for ids in windows))
    report = f"transformers {want:.3f}"
    for dtype, tolerance in ("f32", 1e-3), ("f16", 0.01), ("bf16", 0.05), ("int4", 0.25):
        options = ["--dtype", dtype, "--prompt-file", work / "text", "--perplexity"]
        got = float(run("gpt2-inference", "--model", folder, *options).split()[1])
        report += f", {dtype} {got:.3f}"
        assert abs(got / want - 1) < tolerance, report
    return report


def main() -> int:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    torch.set_float32_matmul_precision("highest")
    seeded = [files, greedy, dynamic_control, larger_sizes, peft_adapter, peft_training]
    cases = {case.__name__: case for case in (*seeded, real_greedy, real_perplexity, real_lora)}
    status = 0
    for name in sys.argv[1:] or [case.__name__ for case in seeded]:
        if name in ("real_perplexity", "real_lora") and "WA_TEST_DATA" not in os.environ:
            print(f"skipped {name}: WA_TEST_DATA is not set")
            continue
        if name == "larger_sizes" and not ON_GPU:
            print(f"skipped {name}: it would take minutes without a GPU")
            continue
        if name.startswith("peft") and not importlib.util.find_spec("peft"):
            print(f"skipped {name}: this Python lacks peft")
            continue
        torch.manual_seed(1)
        try:
            with tempfile.TemporaryDirectory() as work:
                print(f"ok {name}\n  {cases[name](Path(work))}".rstrip(), flush=True)
        except AssertionError as error:
            print(f"FAIL {name}\n  {error}", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
