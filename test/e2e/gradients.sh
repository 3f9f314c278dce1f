#!/usr/bin/env bash
# The cases of every gradients-*.c, against PyTorch. WA_PYTHON names a Python that has it.
# TIMEOUT: 240
set -eu
python=${WA_PYTHON:-python3}
"$python" -c 'from importlib.util import find_spec as f; exit(not (f("torch") and f("safetensors")))' \
  2>/dev/null || { echo "$python lacks PyTorch or safetensors" && exit 77; }
for program in "$WA_E2E"/gradients-*; do
  mkdir "${program##*/}"
  WA_GRADIENT_CASES=${program##*/} "$program" >log || { sed 's/^/  /' log && exit 1; }
done
exec "$python" "$WA_E2E/gradients.py" gradients-*
