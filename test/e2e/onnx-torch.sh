#!/usr/bin/env bash
# Models that PyTorch exports, against ONNX Runtime.
# USES: nn
# TIMEOUT: 300
command -v python3 >/dev/null || { echo "there is no python3" && exit 77; }
exec python3 -B "$WA_E2E/onnx-torch.py" "$@"
