#!/usr/bin/env bash
# Models that PyTorch exports, against ONNX Runtime.
# USES: nn
# TIMEOUT: 300
# shellcheck source=test/e2e/pytorch.bash
source "$WA_E2E/pytorch.bash"
need_python
exec "$python" -B "$WA_E2E/onnx-torch.py" "$@"
