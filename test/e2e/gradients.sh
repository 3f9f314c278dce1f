#!/usr/bin/env bash
# The cases of every gradients-*.c, against PyTorch.
# USES: nn
# TIMEOUT: 240
set -eu
# shellcheck source=test/e2e/pytorch.bash
source "$WA_E2E/pytorch.bash"
need_pytorch
for program in "$WA_E2E"/gradients-*; do
  mkdir "${program##*/}"
  WA_GRADIENT_CASES=${program##*/} "$program" >log || { sed 's/^/  /' log && exit 1; }
done
exec "$python" "$WA_E2E/gradients.py" gradients-*
