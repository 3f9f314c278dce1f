# Runs tests, several at a time, and counts their cases. `check` and `tools/dev test` source it.
#
# A test is a command. It starts in an empty directory with no input, and exits with 0, with 77 if
# it cannot run here, or with anything else if it failed. It counts as one case unless it names
# cases, in lines of the forms `ok NAME`, `FAIL NAME` and `skipped NAME: why`, or in TAP's or lit's.

runner_wrapper=() # A command to run end-to-end tests under. See run_listed_cases().

# unpack ARCHIVE DIRECTORY
unpack() {
  if command -v xz >/dev/null; then
    tar -xJf "$1" -C "$2"
  else
    python3 -m tarfile -e "$1" "$2"
  fi
}

# runner_start JOBS
runner_start() {
  runner_jobs=$1
  runner_work=$(mktemp -d) || exit
  : >"$runner_work/counts"
  trap 'runner_stop; rm -rf "$runner_work"' EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
}

runner_stop() {
  local job
  for job in $(jobs -pr); do
    kill "$job" 2>/dev/null || true
  done
  wait
}

# Prints the verdict on test NAME from its STATUS, SECONDS and LOG, and records its counts.
runner_judge() {
  NAME=$1 STATUS=$2 TIME=$3 COUNTS=$runner_work/counts LC_ALL=C awk '
    /^skipped |^UNSUPPORTED: |^(not )?ok .*# SKIP/ { skipped++; skips = skips "    " $0 "\n"; next }
    /^ok |^PASS: / { passed++; last = $0; next }
    /^FAIL[ :]|^not ok |^(UNRESOLVED|TIMEOUT|XPASS): / { failed++ }
    { lines[++count] = substr($0, 1, 400) }
    END {
      status = ENVIRON["STATUS"] + 0
      if (status == 77 && !skipped) { skipped = 1; skips = "    " lines[count] "\n" }
      if (status != 0 && status != 77 && !failed) failed = 1
      if (!(passed + failed + skipped)) passed = 1
      printf "%-7s %-28s %6s s  %d of %d\n%s", failed ? "FAIL" : passed ? "ok" : "skipped",
             ENVIRON["NAME"], ENVIRON["TIME"], passed, passed + failed + skipped, skips
      for (i = 1; failed && i <= count; i++)
        if (i <= 60 || i > count - 20) print "    " lines[i]
        else if (i == 61) print "    ..."
      if (failed)
        print "    " (status == 124 ? "ran out of time" : "exit status " status) \
              (last ? ", after: " last : "")
      print passed + 0, failed + 0, skipped + 0 >> ENVIRON["COUNTS"]
    }' "$4"
}

runner_execute() {
  local name=$1 limit_s=$2 start=${EPOCHREALTIME//[.,]/} directory process status=0 tenths
  directory=$(mktemp -d "$runner_work/XXXXXX")
  # timeout leads a process group, through which it ends all that the test has started.
  (cd "$directory" && TMPDIR=$directory exec timeout -k 5 "$limit_s" "${@:3}") \
    </dev/null >"$directory.log" 2>&1 &
  process=$!
  trap 'kill "$process"; wait; exit' TERM
  wait "$process" 2>/dev/null || status=$?
  kill -KILL -- "-$process" 2>/dev/null || true
  tenths=$(((${EPOCHREALTIME//[.,]/} - start) / 100000))
  runner_judge "$name" "$status" "$((tenths / 10)).$((tenths % 10))" "$directory.log" \
    >"$directory.verdict"
  flock "$runner_work/counts" cat "$directory.verdict"
  rm -rf "$directory"
}

# run_test NAME SECONDS COMMAND...: starts it once there is room. WA_TEST_SLOWDOWN scales SECONDS.
run_test() {
  while (($(jobs -pr | wc -l) >= runner_jobs)); do
    wait -n || true
  done
  runner_execute "$1" "$(($2 * ${WA_TEST_SLOWDOWN:-1}))" "${@:3}" &
}

# The same, while no other test runs.
run_test_alone() {
  wait
  run_test "$@"
  wait
}

# run_listed_cases SCRIPT SECONDS: those that memcheck.list names, each as a test, under the wrapper.
run_listed_cases() {
  local name listed=() others=()
  read -ra listed < <(awk -v script="$1" '$1 == script { for (i = 2; i <= NF; i++) printf "%s ", $i }
                                          END { print "" }' "$WA_E2E/memcheck.list")
  if [[ ${listed[*]} == all ]]; then
    run_test "$1" "$2" "${runner_wrapper[@]}" bash "$WA_E2E/$1"
    return
  fi
  for name in "${listed[@]}"; do
    run_test "$1:$name" "$2" "${runner_wrapper[@]}" bash "$WA_E2E/$1" "$name"
  done
  while read -r name; do
    [[ " ${listed[*]} " == *" $name "* ]] || others+=("$name")
  done < <(sed -n 's/^case_\([a-z0-9_]*\)().*/\1/p' "$WA_E2E/$1")
  ((${#listed[@]} + ${#others[@]})) || others=("$1")
  ((${#others[@]} == 0)) || run_test "$1" "$2" printf 'skipped %s: not in memcheck.list\n' "${others[@]}"
}

# run_e2e_tests DIRECTORY [NAME...]: the end-to-end tests of a build or a bundle, on $WA_BACKEND.
# A NAME is a pattern, and also stands for the test's variants and its script.
run_e2e_tests() {
  export WA_BIN=$1/bin WA_E2E=$1/e2e
  local names=("${@:2}") chosen=() pattern test limit_s company command
  for pattern in "${names[@]:-*}"; do
    local found=0
    while read -r test limit_s company; do
      # shellcheck disable=SC2053
      [[ $test == $pattern || $test == $pattern-O[0-3]* || $test == $pattern.sh ]] || continue
      chosen+=("$test $limit_s $company")
      found=1
    done <"$WA_E2E/tests.list"
    ((found)) || { echo "no end-to-end test is named '$pattern'" >&2 && exit 2; }
  done
  local before=
  while read -r test limit_s company; do
    # An executor uses up its turn on the GPU, and the nn tests need thousands of short turns.
    if [[ $WA_BACKEND == cuda && $before/$company == shared/nn ]] && ((!${#runner_wrapper[@]})); then
      wait
      runner_jobs=$((2 * runner_jobs))
    fi
    before=$company
    command=("${runner_wrapper[@]}" "$WA_E2E/$test")
    [[ $test != *.sh ]] || command=(bash "${command[@]}")
    if [[ $test == *.sh ]] && ((${#runner_wrapper[@]})); then
      run_listed_cases "$test" "$limit_s"
    elif [[ $company == alone ]]; then
      run_test_alone "$test" "$limit_s" "${command[@]}"
    else
      run_test "$test" "$limit_s" "${command[@]}"
    fi
  done < <(printf '%s\n' "${chosen[@]}" | sort -u -k3,3r -k2,2nr -k1,1)
}

# After `wait`, prints how many cases passed, failed and were skipped.
runner_totals() {
  awk '{ p += $1; f += $2; s += $3 } END { print p + 0, f + 0, s + 0 }' "$runner_work/counts"
}
