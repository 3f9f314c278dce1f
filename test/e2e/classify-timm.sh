#!/usr/bin/env bash
# image-classify against timm's ResNet-18. WA_TEST_RESNET18 may name a file of real weights.
# USES: nn
# TIMEOUT: 180
python=${WA_TEST_PYTHON:-python3}
command -v "$python" >/dev/null || { echo "there is no $python" && exit 77; }
exec "$python" "$WA_E2E/classify-timm.py" "$WA_BIN/image-classify" ${WA_TEST_RESNET18:+"$WA_TEST_RESNET18"}
