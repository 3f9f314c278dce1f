#!/usr/bin/env bash
# Runs the concurrency tests under other schedules, the stress scenarios, the programs that must be
# reported as bugs, and the examples of tasks.
# TIMEOUT: 360
# shellcheck disable=SC2317 # run_cases calls the functions
set -u
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

on_gpu() { [[ $WA_BACKEND == cuda ]]; }

# scale GPU CPU
scale() { if on_gpu; then echo "$1"; else echo "$2"; fi; }

# The same for a count of steps, which is the CPU's under the sanitizer too.
steps() { if [[ ${WA_TEST_LIGHT:-} ]]; then echo "$2"; else scale "$@"; fi; }

run() { timeout $(($(scale 90 30) * ${WA_TEST_SLOWDOWN:-1})) "$@"; }

case_shuffled_schedules() {
  for ((seed = 1; seed <= ${WA_TEST_SEEDS:-$(scale 1 8)}; seed++)); do
    # With more workers some are idle, and waits spin instead of suspending.
    on_gpu || export WA_BLOCKS=$((seed % 4 * 2 + 2))
    echo "WA_SEED=$seed WA_BLOCKS=${WA_BLOCKS:-}"
    for program in tasks sync; do
      WA_SEED=$seed WA_POISON=$((seed % 2)) run "$WA_E2E/$program" >log || { cat log && false; }
    done
    on_gpu && continue
    # Without a seed the executor takes its short path.
    for shuffle in "$seed" 0; do WA_SEED=$shuffle run "$WA_E2E/stress" cancels 1000; done
    run "$WA_E2E/tasks" >log || { cat log && false; }
  done
}

# Each heap is too small for its scenario to leak a block for each step.
stress() { WA_HEAP=$1 run "$WA_E2E/stress" "$2" "$3"; }

case_many_live_tasks() { stress "$(scale 8G 128M)" live "$(steps 1000000 10000)"; }
case_many_wakes() { stress "$(scale 1G 16M)" wakes "$(steps 100000000 200000)"; }
case_many_spawns() { stress "$(scale 1G 8M)" spawns "$(steps 1000000000 30000)"; }
case_random_cancellation() { stress "$(scale 1G 16M)" cancels "$(steps 10000000 30000)"; }

stress_lightly() {
  stress "$(scale 2G 64M)" live "$(scale 20000 1000)"
  stress "$(scale 2G 64M)" wakes "$(scale "$1" 20000)"
  stress "$(scale 2G 64M)" cancels "$(scale "$(($1 / 5))" 3000)"
}

case_one_block() { WA_BLOCKS=1 stress_lightly 200000; }
case_parking() { WA_SLICE_MS=1 stress_lightly 2000000; }
case_freed_frames_are_left_alone() {
  WA_POISON=1 stress_lightly 1000000
  WA_POISON=1 stress "$(scale 1G 8M)" spawns "$(scale 1000000 3000)"
}

case_heap_fills_and_coalesces() {
  stress "$(scale 1G 16M)" fill 64
  stress "$(scale 1G 16M)" fill 4000
  stress "$(scale 1G 16M)" fill 500000
}

case_tasks_without_memory() { stress "$(scale 64M 16M)" starve "$(scale 50000 20000)"; }

# Where the last run of task-bugs said that this statement stands.
place() { sed -n "s/^$1 at //p" output | grep . || echo "nowhere"; }

says() { grep -qiE -- "$1" errors || { echo "no '$1' in:" && cat errors && false; }; }

# reports BUG PATTERN...: it fails by itself, after its earlier output, and says all of these.
reports() {
  local status=0 pattern
  WA_HEAP=64M run "$WA_E2E/task-bugs" "$1" >output 2>errors || status=$?
  ((status != 0 && status != 124)) || { echo "$1: exit status $status" && false; }
  same "$(head -n 1 output)" "before the bug"
  for pattern in "${@:2}"; do says "$pattern"; done
}

# reports_here BUG CAUSE
reports_here() {
  reports "$1"
  says "$(place "$1")\b.*$2"
}

case_no_bug_no_report() { WA_POISON=1 run "$WA_E2E/task-bugs" none; }

case_lanes_that_disagree() {
  for bug in join detach cancel; do reports_here "$bug" "task"; done
  for bug in lock blocking operand pointer unlock; do reports_here "$bug" "different mutexes"; done
  reports_here acquire "different semaphores"
  reports_here group "different wait groups"
}

case_misuse() {
  reports_here assert "wa_lane\(\) != 7"
  reports_here unlocked "not locked"
  reports_here negative "below zero"
  reports destroy "wa_chan_destroy.*waits"
  reports_here frames "memory"
  reports_here blocked "main awaits wa_recv"
  reports kernel "a kernel waits"
}

case_heap_misuse() {
  for bug in twice large-twice inside static; do reports "free-$bug" "freed already"; done
  WA_POISON=1 reports write-after-free "written to after it was freed"
}

# The 37 tasks that wait alike are counted, not repeated.
shows_waiting_tasks() {
  says '\b37 tasks'
  says "receive.*$(place inner-wait)\b|$(place inner-wait)\b.*receive"
  says "$(place outer-wait)\b"
  says "$(place mutex-wait)\b"
  says wa_recv
  says wa_lock
  occurs 1 "$(place inner-wait)" errors
}

case_deadlock() {
  reports deadlock deadlock
  says "$(place join-wait)\b"
  shows_waiting_tasks
}

case_interrupt() {
  local status=0
  timeout --foreground -k 1 20 "$WA_E2E/task-bugs" interrupt >output 2>errors &
  until grep -q waiting output; do
    kill -0 $!
    sleep 0.05
  done
  sleep 0.1
  kill -INT $! # timeout passes it on.
  wait $! || status=$?
  same "$status" 130
  says "$(place sleep-wait)\b"
  shows_waiting_tasks
}

# sorted_numbers COUNT: the example's numbers, sorted by another tool.
sorted_numbers() {
  for ((i = 0; i < $1; i++)); do
    echo $(((i * i * 2654435761 >> 7 & 0xffffffff) % 1000000))
  done | sort -n | awk '{ v[NR - 1] = $1 } END {
    printf "sorted %d numbers: least %d, median %d, greatest %d\n", NR, v[0], v[int(NR / 2)], v[NR - 1] }'
}

case_fork_join_example() {
  local count queens ways
  while read -r count queens ways; do
    same "$(run "$WA_BIN/fork-join" "$count" "$queens")" \
      "$(sorted_numbers "$count" && echo "$queens queens: $ways ways")"
    on_gpu && break
  done <<<$'20011 9 352\n1 1 1\n33 3 0\n513 4 2'
  refuses usage "$WA_BIN/fork-join" 10 17
}

case_channels_example() {
  run "$WA_BIN/channels" >got
  diff - got <<END
1229 primes below 10000 add up to 5736396
replica 0 says that 1 squared is 1
replica 0 says that 2 squared is 4
replica 1 says that 3 squared is 9
END
}

case_custom_executor_example() {
  same "$(run "$WA_BIN/custom-executor" | sed 's/tick //; s/: //' | xargs)" \
    "1A 2A 2B 3A 3C 4A 4B 5A 6A 6B 6C A stops B stops C stops"
}

case_constrained_examples() {
  constrained fork_join_example channels_example custom_executor_example
}

run_cases "$@"
