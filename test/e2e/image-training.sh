#!/usr/bin/env bash
# mnist-cnn and cifar-train: a few steps anywhere, and on a GPU their accuracy, beside PyTorch's.
# USES: nn
# TIMEOUT: 400
# shellcheck disable=SC2317 # run_cases calls the functions
set -u -o pipefail
export LC_ALL=C
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"
# shellcheck source=test/e2e/pytorch.bash
source "$WA_E2E/pytorch.bash"
data=${WA_TEST_DATA:-WA_TEST_DATA}

repeat() { head -c "$2" /dev/zero | tr '\0' "$1"; }

# Two images of 4 x 4, with a bright upper half or a bright lower one.
make_idx() {
  local split
  mkdir data
  for split in train t10k; do
    {
      printf '\0\0\10\3\0\0\0\2\0\0\0\4\0\0\0\4'
      repeat '\377' 8 && repeat '\0' 16 && repeat '\377' 8
    } | gzip >"data/$split-images-idx3-ubyte.gz"
    printf '\0\0\10\1\0\0\0\2\0\1' >"data/$split-labels-idx1-ubyte"
  done
}

# A red image and a blue one.
make_cifar() {
  mkdir data
  {
    printf '\3' && repeat '\377' 1024 && repeat '\0' 2048
    printf '\7' && repeat '\0' 2048 && repeat '\377' 1024
  } | tee data/data_batch_1.bin >data/test_batch.bin
}

case_mnist_cnn_learns() {
  make_idx
  "$WA_BIN/mnist-cnn" --data data --batch 2 --epochs 8 --rate 0.01 --log losses >out
  same "$(tail -n 1 out)" 'test accuracy 100.0%'
  awk '{ print } END { exit !(NR == 8 && $1 < 0.1) }' losses
}

cifar() { "$WA_BIN/cifar-train" --data data --batch 2 --epochs 2 "$@"; }

loss_falls() {
  make_cifar
  cifar --log losses "$@" | grep '^test accuracy '
  awk '{ print } NR == 1 { first = $1 } END { exit !(NR == 2 && $1 < 0.9 * first) }' losses
}

case_plain_loss_falls() { loss_falls; }
case_resnet_loss_falls() { loss_falls --resnet; }

case_bad_data() {
  make_cifar
  refuses 'want the folder' cifar --data data/test_batch.bin
  truncate -s 5000 data/test_batch.bin
  refuses 'test_batch.bin ends within image 1' cifar
  refuses 'has no train-images-idx3-ubyte' "$WA_BIN/mnist-cnn" --data data
}

need_a_gpu_and() {
  [[ -d $1 ]] || skip "there is no $1"
  [[ $WA_BACKEND == cuda ]] || skip 'it is slow on the CPU'
}

# The checkpoints hold the running statistics too.
case_resumes() {
  need_a_gpu_and "$data/cifar10"
  local options=(--data "$data/cifar10" --batch 64 --resnet)
  cifar "${options[@]}" --checkpoint whole
  cifar "${options[@]}" --checkpoint parts --steps 40
  cifar "${options[@]}" --checkpoint parts --resume
  cmp whole parts
}

# reaches PERCENTAGE EXAMPLE FOLDER [OPTION]
reaches() {
  need_a_gpu_and "$3"
  "$WA_BIN/$2" --data "${@:3}" | tee out
  sed -n 's/^test accuracy //p' out | awk -v least="$1" 'END { exit !($1 + 0 >= least) }'
}

case_mnist() { reaches 98.5 mnist-cnn "$data/mnist"; }
case_fashion_mnist() { reaches 89 mnist-cnn /usr/share/datasets/fashion-mnist; }
case_cifar() { reaches 40.1 cifar-train "$data/cifar10"; }
case_cifar_resnet() { reaches 40.1 cifar-train "$data/cifar10" --resnet; }

against_pytorch() {
  need_a_gpu_and "$data/$3"
  need_pytorch
  "$python" "$WA_E2E/image-training.py" "$1" "$2" "$data/$3"
}

case_mnist_follows_pytorch() { against_pytorch follows mnist mnist; }
case_plain_follows_pytorch() { against_pytorch follows cnn cifar10; }
case_resnet_follows_pytorch() { against_pytorch follows resnet cifar10; }
case_plain_scores_as_pytorch() { against_pytorch scores cnn cifar10; }
case_resnet_scores_as_pytorch() { against_pytorch scores resnet cifar10; }

run_cases "$@"
