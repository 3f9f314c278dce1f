#!/usr/bin/env bash
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
python3 "$WA_BENCH/onnx.peer.py" "$@"
"$WA_BENCH/onnx" "$@"
