#!/usr/bin/env bash
set -eu
"$WA_BENCH/train-lora"
python3 "$WA_BENCH/train-lora.peer.py" seeded-gpt2
rm -r seeded-gpt2
