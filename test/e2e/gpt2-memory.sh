#!/usr/bin/env bash
# The device memory of GPT-2 124M, as the driver counts it.
# ALONE: the driver's figure covers every process
# TIMEOUT: 120
[[ $WA_BACKEND == cuda ]] || { echo "it needs a GPU" && exit 77; }
command -v python3 >/dev/null || { echo "there is no python3" && exit 77; }
"$WA_E2E/gpt2" text >/dev/null || exit # It leaves a tokenizer.
exec python3 "$WA_E2E/gpt2-memory.py" seeded "$@"
