#!/usr/bin/env bash
# The GPT-2 examples against transformers, on weights that it draws and saves.
# USES: nn
# TIMEOUT: 300
python=${WA_TEST_PYTHON:-python3}
"$python" -c 'import importlib.util as u; assert u.find_spec("transformers") and u.find_spec("torch")' \
  2>/dev/null || { echo "$python lacks transformers; WA_TEST_PYTHON names another" && exit 77; }
exec "$python" "$WA_E2E/gpt2-transformers.py" "$@"
