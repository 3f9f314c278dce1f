#!/usr/bin/env bash
# diff-physics: its two gradients against finite differences, and training through them.
# USES: nn
# shellcheck disable=SC2317 # run_cases calls the functions
set -u -o pipefail
export LC_ALL=C
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

physics() { "$WA_BIN/diff-physics" "$@" | tee out; }

# The distance from the target must have fallen to this share of what it was.
comes_within() {
  awk -v share="$1" 'END { exit !(/^distance from the target [0-9]/ && $5 + 0 < share * $8) }' out
  same "$(tail -n 1 diff-physics.svg)" '</svg>'
}

case_gradients() {
  physics --check
  occurs 2 'the gradient is right' out
  physics --check --gravity --bodies "$([[ $WA_BACKEND == cuda ]] && echo 4096 || echo 41)"
  occurs 2 'the gradient is right' out
}

case_a_few_steps() {
  physics --epochs 1
  comes_within 0.5
  occurs $((4 * 32)) '<circle' diff-physics.svg
  physics --gravity --bodies 6 --epochs 1 --rate 0.2 --batch 2
  occurs 1 'epoch 1/1  step 20 ' out
  comes_within 0.5
  occurs $((4 * 6)) '<circle' diff-physics.svg
}

case_in_full() {
  [[ $WA_BACKEND == cuda ]] || skip 'it is slow on the CPU'
  physics
  comes_within 0.03
  physics --gravity
  comes_within 0.01
  occurs $((4 * 4096)) '<circle' diff-physics.svg
}

case_bad_options() {
  refuses '--bodies is 1; want 2 to' physics --gravity --bodies 1
  refuses 'cannot create none/a.svg' physics --steps 1 --out none/a.svg
  same "$(cat out)" ''
  refuses '--checkpoint and --out would both be' physics --checkpoint a --out a
}

run_cases "$@"
