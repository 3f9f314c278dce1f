#!/usr/bin/env bash
# Matrix products, with each kernel.
# USES: nn
# TIMEOUT: 120
exec "$WA_E2E/gemm" "$@"
