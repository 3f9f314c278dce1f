#!/usr/bin/env bash
# The training examples' loop, through mnist-train: reports, checkpoints, NaN, and two ranks.
# USES: nn
# TIMEOUT: 180
# shellcheck disable=SC2317 # run_cases calls the functions
set -u -o pipefail
export LC_ALL=C
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"
# shellcheck source=test/e2e/pytorch.bash
source "$WA_E2E/pytorch.bash"
fashion=/usr/share/datasets/fashion-mnist

# Images of 2 x 3 pixels, of which the one at the label is bright. An epoch is 6 steps of 8.
make_data() {
  local split count i k octal
  mkdir data
  for split in train:50 t10k:20; do
    count=${split#*:}
    printf -v octal '\\0%o' "$count"
    {
      printf '%b' '\0\0\010\03\0\0\0' "$octal" '\0\0\0\02\0\0\0\03'
      for ((i = 0; i < count; i++)); do
        for k in {0..5}; do
          printf -v octal '\\0%o' $(((i * i + 31 * k) % 61 + (k == i % 5 ? 190 : 0)))
          printf '%b' "$octal"
        done
      done
    } >"data/${split%:*}-images-idx3-ubyte"
    printf -v octal '\\0%o' "$count"
    {
      printf '%b' '\0\0\010\01\0\0\0' "$octal"
      for ((i = 0; i < count; i++)); do printf '%b' "\\0$((i % 5))"; done
    } >"data/${split%:*}-labels-idx1-ubyte"
  done
}

options=(--data data --batch 8 --epochs 2)
train() { "$WA_BIN/mnist-train" "${options[@]}" "$@"; }

# agree SLACK FILE FILE: lists of numbers.
agree() {
  paste "$2" "$3" | awk -v slack="$1" '
    NF != 2 || !($1 - $2 <= slack && $2 - $1 <= slack) || /n/ { print "line", NR ":", $0; bad = 1 }
    END { exit bad || !NR }'
}

numbers_of() { od -An -v -tf4 -w4 -j $((8 + $(od -An -tu8 -N8 "$1"))) "$1"; }

at_least() { awk -v least="$1" '{ print } END { exit !(/^test accuracy / && $3 + 0 >= least) }'; }

case_learns() {
  make_data
  train --rate 0.01 --log losses --curve curve.svg >out 2>err
  same "$(tail -n 1 out)" 'test accuracy 100.0%'
  occurs 1 'epoch 2/2  step 12  loss 0.' out
  same "$(cat err)" ''
  same "$(wc -l <losses)" 12
  # The loss falls, which in an image is towards a greater y.
  sed -n "s/.*points='\(.*\) '.*/\1/p" curve.svg | tr ' ,' '\n ' |
    awk 'NR == 1 { first = $2 } END { exit !(NR == 12 && $2 > first + 150) }'
  same "$(tail -n 1 curve.svg)" '</svg>'
  train --rate 0.01 --seed 2 --steps 1 --log other >/dev/null
  [[ $(cat other) != "$(head -n 1 losses)" ]]
}

case_bar_on_a_terminal() {
  command -v script >/dev/null || skip 'there is no script command'
  make_data
  PATH=$WA_BIN:$PATH script -qec "mnist-train ${options[*]}" /dev/null </dev/null >seen
  grep -qF 'epoch 1/2 [####                    ]  16%  loss ' seen
  grep -qF 'epoch 2/2 [########################] 100%' seen
}

case_resumes() {
  make_data
  train --checkpoint whole --log all >/dev/null
  train --checkpoint parts --resume --steps 4 --log first >/dev/null
  refuses 'parts exists; go on from it with --resume' train --checkpoint parts
  refuses "its order is 'seed 1', but this run's is 'seed 2'" train --checkpoint parts --resume --seed 2
  refuses 'would both be written to' train --checkpoint parts --resume --log ./parts
  train --checkpoint parts --resume --log second >out
  occurs 1 'resumed after step 4' out
  cat first second | cmp - all
  cmp parts whole
}

case_resumes_its_reports() {
  make_data
  local same_line=(--checkpoint saved --resume --log losses --curve curve.svg)
  train --log all --curve all.svg >/dev/null
  train "${same_line[@]}" --steps 4 >/dev/null
  printf '1.5\n1.' >>losses # As a run that was killed before its next checkpoint leaves it.
  for _ in ends 'has nothing to do'; do
    train "${same_line[@]}" >/dev/null
    cmp losses all
    cmp curve.svg all.svg
  done
  train --checkpoint saved --resume --curve curve.svg >/dev/null
  cmp curve.svg all.svg
  echo notes >losses
  refuses 'losses: line 1 is not a loss' train "${same_line[@]}" >/dev/null
  same "$(cat losses)" notes
}

# With its signal ignored, the limit on a file's size fails a write as a full disk does.
case_no_room_to_save() {
  make_data
  train --checkpoint saved --steps 2 >/dev/null
  cp saved before
  (trap '' XFSZ && ulimit -f 20 && refuses 'cannot write saved' train --checkpoint saved --resume >out)
  occurs 1 'saved keeps step 2' refusal
  cmp saved before
  same "$(find . -name '*.part')" ''
  truncate -s -1 saved
  refuses 'saved: ' train --checkpoint saved --resume
  refuses 'out is not a safetensors file' train --checkpoint out --resume
}

# The limit on a file's size kills the program in the middle of writing.
case_killed_while_saving() {
  local status=0
  make_data
  train --checkpoint saved --steps 2 >/dev/null
  cp saved before
  (ulimit -c 0 -f 20 && train --checkpoint saved --resume >/dev/null) || status=$?
  same "$(kill -l "$status")" XFSZ
  same "$(stat -c %s .*.part)" 20480
  cmp saved before
  train --checkpoint saved --resume >/dev/null
}

case_stops_at_nan() {
  make_data
  train --checkpoint saved --epochs 1 >/dev/null
  cp saved before
  refuses 'the loss of step 8 is NaN' train --checkpoint saved --resume --rate 1e30 --log losses >out
  occurs 1 'saved keeps step 6' refusal
  same "$(cat out) $(wc -l <losses)" 'resumed after step 6 1'
  cmp saved before
}

case_bad_options() {
  make_data
  refuses 'usage: mnist-train' "$WA_BIN/mnist-train"
  refuses "--epochs is '-1'; want a whole number" train --epochs -1
  refuses "--batch is '0'" train --batch 0
  refuses "--rate is 'nan'" train --rate nan
  refuses 'a batch of 51 needs more than the 50 examples' train --batch 51
  refuses 'would both be written to' train --checkpoint new --curve ./new
  refuses '--resume needs --checkpoint' train --resume
  refuses 'cannot write no/%s.svg' train --curve no/%s.svg
  refuses 'cannot create no/saved' train --checkpoint no/saved >out
  same "$(cat out)" ''
  refuses 'is one of 2 ranks, but ./none.so cannot be loaded' \
    env PMI_SIZE=2 WA_MPI_LIBRARY=./none.so "$WA_BIN/mnist-train" --data data
}

# Both launchers are kept to this machine: loopback for themselves, and shared memory for the ranks.
two_ranks() {
  local launcher=(mpirun.mpich -launcher fork -iface lo -hosts 127.0.0.1 -genv UCX_TLS 'self,sm')
  [[ $1 == mpich ]] ||
    launcher=(mpirun.openmpi --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl 'self,vader'
      --mca oob_tcp_if_include lo)
  timeout 60 "${launcher[@]}" -n 2 "$WA_BIN/mnist-train" "${options[@]}" --batch 4 "${@:2}" </dev/null
}

ranks_match_one() {
  command -v "mpirun.$1" >/dev/null || skip "there is no mpirun.$1"
  make_data
  train --checkpoint one --log one.log >one.out
  two_ranks "$1" --checkpoint two --log first --steps 5 >/dev/null
  two_ranks "$1" --checkpoint two --log second --resume >two.out
  agree 1e-6 one.log <(cat first second)
  agree 1e-5 <(numbers_of one) <(numbers_of two)
  occurs 1 "$(tail -n 1 one.out)" two.out
  if two_ranks "$1" --rate 1e30 2>err; then return 1; fi
  occurs 1 'the loss of step 2 is NaN' err
}

case_two_ranks_of_mpich() { ranks_match_one mpich; }
case_two_ranks_of_open_mpi() { ranks_match_one openmpi; }

case_pytorch_resumes() {
  need_pytorch
  make_data
  train --in-order --checkpoint later --steps 3 >/dev/null
  cp later earlier
  train --in-order --checkpoint later --resume --log losses >/dev/null
  "$python" "$WA_E2E/training.py" data earlier later losses
}

# reaches FOLDER EPOCHS PERCENTAGE
reaches() {
  [[ -d $1 ]] || skip "there is no $1"
  [[ $WA_BACKEND == cuda || ${WA_TEST_FULL:-} ]] || skip 'it is slow on the CPU; set WA_TEST_FULL=1'
  "$WA_BIN/mnist-train" --data "$1" --epochs "$2" | at_least "$3"
}

case_mnist() { reaches "${WA_TEST_DATA:-WA_TEST_DATA}/mnist" 5 97; }
case_fashion_mnist() { reaches "$fashion" 1 80; }

case_fashion_mnist_briefly() {
  [[ -d $fashion ]] || skip "there is no $fashion"
  "$WA_BIN/mnist-train" --data "$fashion" --steps 8 | at_least 45
}

run_cases "$@"
