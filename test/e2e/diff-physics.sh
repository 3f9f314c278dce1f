#!/usr/bin/env bash
# diff-physics: its two gradients against finite differences, and training through them.
# USES: nn
# shellcheck disable=SC2317 # run_cases calls the functions
set -u -o pipefail
export LC_ALL=C
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

physics() { "$WA_BIN/diff-physics" "$@" | tee out; }

# comes_within TRAINING TEST: the distances from the target have fallen to these shares.
comes_within() {
  tail -n 2 out | awk -v shares="$*" 'BEGIN { split(shares, share); split("training test", name) }
    $1 == name[NR] && $3 ~ /^[0-9]/ && $3 + 0 < share[NR] * $6 { near++ } END { exit near != 2 }'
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
  comes_within 0.5 0.5
  occurs $((4 * 32)) '<circle' diff-physics.svg
  physics --gravity --bodies 6 --epochs 1 --rate 0.2 --batch 2
  occurs 1 'epoch 1/1  step 20 ' out
  comes_within 0.5 0.5
  occurs $((4 * 6)) '<circle' diff-physics.svg
}

# Two bodies start within 1.5 of the origin, and stay near it.
case_a_target_from_a_file() {
  printf '\357\273\277x,y\r\n# far away\r\n\r\n"3000", 4000\r-4e3,3000' >target.txt
  physics --gravity --data . --epochs 0
  occurs 1 'test distance 5e+03, down from 5e+03' out
  printf '1\t1\t0.5\n-1 -1 0\n0 1 0\n' >target.txt
  physics --gravity --data . --epochs 0
  [[ $(cut -d' ' -f3 out | uniq | wc -l) == 2 ]] # The held-out starts are other ones.
  physics --gravity --data . --epochs 1 --rate 0.3 --seed 2
  comes_within 0.4 0.4
  occurs $((4 * 3)) '<circle' diff-physics.svg
  seq 32 | sed 's/.*/0;-2000/' >target.txt
  physics --data . --epochs 0
  grep -E 'test distance (2|1.99)e.03' out
}

case_bad_targets() {
  physics --gravity --bodies 2 --data . --epochs 0 2>errors
  occurs 1 'there is no ./target.txt' errors
  refuses 'none: No such file' physics --data none
  printf '1 2\n3 4\n' >target.txt
  refuses 'the beam wants 32 of 2' physics --data .
  refuses '--bodies is 3, but' physics --data . --gravity --bodies 3
  local row
  for row in '3,5;4' '3 4 5' 'nan 4' '3-4' '#N/A,4'; do
    printf '1 2\r\n%s\r\n' "$row" >target.txt
    refuses 'target.txt:2: want x and y' physics --gravity --data .
  done
}

case_in_full() {
  [[ $WA_BACKEND == cuda ]] || skip 'it is slow on the CPU'
  physics
  comes_within 0.03 0.03
  physics --gravity
  comes_within 0.01 0.03
  occurs $((4 * 4096)) '<circle' diff-physics.svg
}

case_bad_options() {
  refuses '--bodies is 1; want 2 to' physics --gravity --bodies 1
  refuses 'cannot create none/a.svg' physics --steps 1 --out none/a.svg
  same "$(cat out)" ''
  refuses '--checkpoint and --out would both be' physics --checkpoint a --out a
}

run_cases "$@"
