#!/usr/bin/env bash
# The host API in a shared library, in one process with PyTorch.
# TIMEOUT: 120
# shellcheck source=test/e2e/pytorch.bash
source "$WA_E2E/pytorch.bash"
need_python
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$WA_E2E # for libuv
exec "$python" "$WA_E2E/ops-torch.py" "$WA_E2E/ops-library"
