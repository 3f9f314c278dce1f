#!/usr/bin/env bash
# Every example that takes arguments, and wa-onnx, answers --help on standard output.
# shellcheck disable=SC2317 # run_cases calls the functions
set -u
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

# No device is needed for that, and starting one takes most of a second.
export WA_BACKEND=cpu

case_help() {
  local path name count=0
  for path in "$WA_BIN"/*; do
    name=${path##*/}
    case $name in
    wacc | wa-bindgen | async-mlp | channels | custom-executor) continue ;;
    esac
    echo "$name"
    timeout 20 "$path" --help >usage 2>errors
    same "$(head -n 1 usage | cut -d' ' -f1,2)$(cat errors)" "usage: $name"
    count=$((count + 1))
  done
  ((count > 25))
}

run_cases "$@"
