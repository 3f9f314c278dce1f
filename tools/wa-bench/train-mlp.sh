#!/usr/bin/env bash
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$WA_BENCH/train-mlp" "$work/start.safetensors" "$work/losses" >"$work/figures"
python3 "$WA_BENCH/train-mlp.peer.py" "$work/start.safetensors" "$work/losses"
cat "$work/figures"
