#!/usr/bin/env bash
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for model in mlp cnn; do
  [[ $# == 0 || $* == *train.$model* ]] || continue
  "$WA_BENCH/train-epoch" $model "$work/start.safetensors" "$work/losses" >"$work/figures"
  python3 "$WA_BENCH/train-epoch.peer.py" $model "$work/start.safetensors" "$work/losses"
  cat "$work/figures"
done
