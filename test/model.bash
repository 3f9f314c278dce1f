# Checks a Promela model with spin, for the `run` script that lies beside it.

# start_model FILE [DEFINE...]: moves to a scratch directory. Given any DEFINE, it checks just those
# bounds, prints spin's report and exits.
start_model() {
  model=$(realpath "$1")
  status=0
  command -v spin >/dev/null || { echo "it needs spin" && exit 77; }
  work=$(mktemp -d) || exit
  trap 'rm -rf "$work"' EXIT
  cd "$work" || exit
  (($# > 1)) || return 0
  verify -O2 "${@:2}"
  cat report
  is_proved
  exit
}

# verify OPTIMISATION DEFINE...: leaves spin's report in `report`.
verify() {
  { spin -a "${@:2}" "$model" && clang-22 "$1" -w -DSAFETY -DMEMLIM=4096 pan.c -o pan &&
    ./pan -E -n -m100000 -w24; } >report 2>&1
}

is_proved() { grep -q 'errors: 0' report && ! grep -qi 'too small\|not completed\|out of memory' report; }

verdict() {
  if (($1 == 0)); then echo "ok $2"; else cat report && echo "FAIL $2" && status=1; fi
}

# holds CASE DEFINE...: a complete search finds no error. A long one repays a `search_level` of -O1.
holds() {
  verify "${search_level:--O0}" "${@:2}" && is_proved
  verdict $? "$1"
}

# breaks NUMBER [DEFINE...]: that broken variant violates an assertion.
breaks() {
  verify -O0 "-DBUG=$1" "${@:2}"
  grep -q 'assertion violated' report
  verdict $? "broken_variant_$1"
}

finish_model() { exit "$status"; }
