# Runs each of a script's functions named case_* as a test, in a directory of its own, under
# `set -e`. The script's arguments may choose some. A case that returns 77 is skipped.

run_cases() {
  local name names=("$@") work status warning failed=0
  # In a condition, or before && or ||, bash ignores `set -e`, and only a last command could fail.
  warning=$(set -e; false; echo "FAIL run_cases: its caller's context disables set -e")
  [[ -z $warning ]] || { echo "$warning" && exit 1; }
  (($#)) || mapfile -t names < <(compgen -A function case_ | cut -c6-)
  work=$(mktemp -d) || exit
  for name in "${names[@]}"; do
    mkdir "$work/$name"
    (
      set -eE
      trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR
      cd "$work/$name"
      "case_$name"
    ) >"$work/log" 2>&1
    status=$?
    case $status in
    0) echo "ok $name" ;;
    77) echo "skipped $name: $(tail -n 1 "$work/log")" ;;
    *) echo "FAIL $name" && sed 's/^/  /' "$work/log" && failed=1 ;;
    esac
  done
  rm -rf "$work"
  return "$failed"
}

# constrained NAME...: those cases again, where a kernel that needs another to run beside it, a
# second block or an unbroken run would hang.
constrained() {
  export CUDA_LAUNCH_BLOCKING=1 CUDA_DEVICE_MAX_CONNECTIONS=1 WA_BLOCKS=1 WA_SLICE_MS=1
  local name
  for name; do
    mkdir "$name"
    (cd "$name" && "case_$name")
  done
}

skip() {
  echo "$1"
  exit 77
}

# same GOT WANT
same() {
  [[ $1 == "$2" ]] || { printf 'got:  %s\nwant: %s\n' "$1" "$2" && return 1; }
}

# occurs COUNT TEXT FILE: that many lines of the file hold the text.
occurs() {
  same "$(grep -cF -- "$2" "$3")" "$1" || { echo "lines with '$2' in:" && cat "$3" && return 1; }
}

# refuses TEXT COMMAND...: the command fails, and says TEXT once on standard error.
refuses() {
  local status=0
  "${@:2}" 2>refusal || status=$?
  ((status == 1 || status == 2)) || { echo "exit status $status from: ${*:2}" && return 1; }
  occurs 1 "$1" refusal
}
