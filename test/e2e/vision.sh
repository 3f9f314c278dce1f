#!/usr/bin/env bash
# yolo-detect and resnet-cifar on real weights, and what the vision examples say to bad input.
# USES: nn
# TIMEOUT: 240
# shellcheck disable=SC2317 # run_cases calls the functions
set -u
export LC_ALL=C
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"
data=${WA_TEST_DATA:-}

need() {
  local folder
  for folder; do
    [[ $data && -d $data/$folder ]] || skip "WA_TEST_DATA has no $folder"
  done
}

detect() { "$WA_BIN/yolo-detect" --weights "$data/yolov8n/yolov8n.safetensors" "$@"; }
count() { "$WA_BIN/resnet-cifar" --weights "$data/resnet20/resnet20.safetensors" --data "$1"; }

case_decoding_and_suppression() {
  "$WA_E2E/yolo-select"
}

# The objects are from independent code. Scores may differ by 0.03, and so come in another order.
finds_the_bus() {
  detect "$data/photos/bus.jpg" "$@" | tee found
  sed 's/stop sign/stop-sign/' found | sort -k1,1 -k3,3n -k4,4n >sorted
  paste -d ' ' sorted - <<'END' | awk '
    function far(a, b, slack) { return a - b > slack || b - a > slack }
    NF != 12 || $1 != $7 || far($2, $8, 0.03) { exit 1 }
    { for (i = 3; i <= 6; i++) if (far($i, $(i + 6), 4)) exit 1 }'
bus 0.871 17 231 801 768
person 0.301 0 551 67 874
person 0.869 49 399 245 903
person 0.820 221 406 345 857
person 0.854 670 381 810 876
stop-sign 0.340 0 255 32 325
END
}

case_bus() {
  need yolov8n photos
  finds_the_bus --out drawn
  same "$(od -An -tu4 --endian=big -j16 -N8 drawn/bus.png | xargs)" '810 1080'
}

case_bus_in_f16() {
  need yolov8n photos
  [[ $WA_BACKEND == cuda || ${WA_TEST_FULL:-} ]] || skip 'it is slow on the CPU; set WA_TEST_FULL=1'
  finds_the_bus --dtype f16
}

case_goes_on_after_a_bad_image() {
  need yolov8n photos
  head -c 50000 "$data/photos/bus.jpg" >cut.jpg
  cp "$data/photos/bus.jpg" '%s.jpg'
  refuses 'cut.jpg is cut off' detect cut.jpg '%s.jpg' --size 128 --dtype f16 --out drawn >found
  occurs 1 '# %s.jpg' found
  grep -q '^bus ' found
  same "$(ls drawn)" '%s.png'
}

case_drawings_replace_nothing() {
  mkdir a b
  echo kept | tee a/x.png >b/x.jpg
  refuses 'would replace a/x.png' detect a/x.png --out b/../a
  refuses 'would both be drawn' detect a/x.png b/x.jpg --out runs/detect/
  test -d runs/detect
  refuses 'want a folder' detect b/x.jpg --out a/x.png
  same "$(cat a/x.png)" kept
}

case_cifar() {
  need resnet20 cifar10
  head -c $((3073 * 20)) "$data/cifar10/test_first1000.bin" >first.bin
  same "$(count first.bin)" 'correct 20 of 20'
  head -c 5000 first.bin >cut.bin
  refuses 'cut.bin ends within image 1' count cut.bin
  refuses 'is this the binary version' count "$data/resnet20/resnet20.safetensors"
}

case_cifar_in_full() {
  need resnet20 cifar10
  [[ $WA_BACKEND == cuda || ${WA_TEST_FULL:-} ]] || skip 'it is slow on the CPU; set WA_TEST_FULL=1'
  same "$(count "$data/cifar10/test_first1000.bin")" 'correct 915 of 1000'
}

case_other_weights_and_bad_options() {
  printf '\2\0\0\0\0\0\0\0{}' >none
  refuses 'not the weights of a YOLOv8' "$WA_BIN/yolo-detect" --weights none a.jpg
  refuses 'the weights have no tensor' "$WA_BIN/resnet-cifar" --weights none --data a.bin
  refuses "no tensor 'conv1.weight'" "$WA_BIN/image-classify" --weights none a.jpg
  refuses 'want a multiple of 32' detect a.jpg --size 100
  refuses 'want a number from 0 to 1' detect a.jpg --score nan
  refuses 'usage: image-classify' "$WA_BIN/image-classify" a.jpg
  refuses 'usage: resnet-cifar' "$WA_BIN/resnet-cifar" --weights none
}

run_cases "$@"
