# For scripts that compare with PyTorch. WA_TEST_PYTHON names a Python that has it.
python=${WA_TEST_PYTHON:-python3}

need_python() {
  command -v "$python" >/dev/null || { echo "there is no $python" && exit 77; }
}

need_pytorch() {
  "$python" -c 'from importlib.util import find_spec as has
exit(not (has("torch") and has("safetensors")))' 2>/dev/null && return
  echo "$python lacks PyTorch or safetensors"
  exit 77
}
