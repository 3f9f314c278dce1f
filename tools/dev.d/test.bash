# `tools/dev test` and `tools/dev check`. Part of tools/dev.
: "${root:?}" "${build:?}" "${jobs:?}"

# shellcheck source=test/runner.bash
source "$root/test/runner.bash"

test_unit() {
  local source name
  for source in "$root"/test/unit/*.c; do
    name=$(basename "$source" .c)
    run_test "unit/$name" 120 env CMOCKA_MESSAGE_OUTPUT=TAP "$build/unit/$name"
  done
}

test_lit() {
  run_test_alone lit 900 "$(llvm-config-22 --bindir)/lit" -v -j "$jobs" "$build/test"
}

test_e2e() {
  run_e2e_tests "$build"
}

test_scripts() {
  local script run
  for script in "$root"/test/*/run; do
    run=run_test
    ! grep -q '^# ALONE:' "$script" || run=run_test_alone
    "$run" "$(basename "${script%/run}")" 600 "$script"
  done
}

# Only clang-tidy uses every core. The others fill those that the last scripts leave idle.
run_linter_as_test() {
  local run=run_test
  [[ $1 != clang-tidy ]] || run=run_test_alone
  "$run" "$1" 1200 env -C "$root" "${@:2}"
}

test_lint() {
  for_each_linter run_linter_as_test
}

# Builds all that can be built of TARGET...; a failure counts as a failed test.
build_for_tests() {
  local start=$SECONDS status=0
  dev_build -k 0 "$@" || status=$?
  runner_judge build "$status" "$((SECONDS - start))" /dev/null
}

finish_tests() {
  local passed failed skipped
  wait
  read -r passed failed skipped < <(runner_totals)
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0))
}

start_tests() {
  export WA_BUILD=$build WA_BIN=$build/bin WA_E2E=$build/e2e WA_BACKEND=${WA_BACKEND:-cpu}
  if [[ -d ${WA_TEST_DATA:-} ]]; then # Tests run in other directories.
    WA_TEST_DATA=$(realpath "$WA_TEST_DATA")
  fi
  runner_start "$jobs"
}

dev_test() {
  (($#)) || set -- unit lit e2e scripts lint
  local stage targets=() more
  for stage; do
    case $stage in
    unit) targets+=(unit) ;;
    lit) targets+=(toolchain opt-plugin) ;;
    scripts)
      read -ra more < <(sed -n 's/^# TARGETS://p' "$root"/test/*/run | xargs echo toolchain)
      targets+=("${more[@]}")
      ;;
    e2e) targets+=(examples e2e) ;;
    lint) ;;
    *) die "no stage is named '$stage'; there are: unit lit e2e scripts lint" ;;
    esac
  done
  if [[ $* == *lint* ]]; then
    need_lint_tools
    sort_files
    prepare_lint
  else
    need_test_tools
  fi
  start_tests
  ((${#targets[@]} == 0)) || build_for_tests "${targets[@]}"
  for stage; do
    "test_$stage"
  done
  finish_tests
}

dev_check() {
  need_test_tools
  local name targets=()
  for name; do # A program needs only itself, but a script may use anything.
    if [[ -f $root/test/e2e/$name.sh ]] || ! grep -qs '^TEST_MAIN' "$root/test/e2e/$name.c" ||
      grep -q '^// VARIANTS:' "$root/test/e2e/$name.c"; then
      targets+=(examples e2e)
    else
      targets+=("e2e-$name")
    fi
  done
  (($#)) || targets=(examples e2e)
  start_tests
  build_for_tests "${targets[@]}"
  run_e2e_tests "$build" "$@"
  finish_tests
}
