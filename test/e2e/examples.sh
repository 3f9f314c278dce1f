#!/usr/bin/env bash
# The first examples agree with answers worked out by other tools.
#
# Starting a process on a GPU takes most of a second, so there the sweeps of small cases are left out.
# shellcheck disable=SC2317 # check calls the functions
set -u
export LC_ALL=C
status=0

# check NAME COMMAND...
check() {
  if "${@:2}" >log 2>&1; then
    echo "ok $1"
  else
    head -c 2000 log
    echo "FAIL $1"
    status=1
  fi
}

run() { timeout 60 "$WA_BIN/$1" "${@:2}"; }

# exits STATUS MESSAGE EXAMPLE ARGUMENT...
exits() {
  run "${@:3}" 2>errors
  local got=$?
  cat errors >&2
  [[ $got == "$1" ]] && { [[ -z $2 ]] || grep -qF -- "$2" errors; }
}

upcases() { run upcase "$1" >got && tr '[:lower:]' '[:upper:]' <"$1" | cmp - got; }

rot13() { tr 'A-Za-z' 'N-ZA-Mn-za-m'; }
rotates() { run async-pipeline "$1" got && rot13 <"$1" | cmp - got; }
rotates_pipe() { run async-pipeline - < <(cat "$1") >got && rot13 <"$1" | cmp - got; }

# searches ARGUMENT...: with small.txt on standard input, through a pipe.
searches() {
  run parallel-search "$@" < <(cat "${input:-small.txt}") >got
  local got=$?
  grep -aF "$@" <"${input:-small.txt}" >want
  local want=$?
  echo "exit status $got, and grep's is $want"
  [[ $got == "$want" ]] && cmp want got
}

greets() {
  TMPDIR=$PWD run hello-gpu >got && diff - got <<END && ! ls hello-gpu-*
Hello from warpasync!
8192 lanes added 1048576 pairs; the last is 1048575 + 2097150 = 3145725
wrote 4194304 bytes to a file and read 4194304 back
0 sums are wrong
END
}

computes() {
  run vector-math "$1" | tee /dev/stderr | awk -v n="$1" '
    BEGIN {
      for (i = 0; i < n; i++) {
        x = (i * 37 % 101 + 1) / 10; y = (i * 53 % 89 + 1) / 7
        dot += x * y; total += exp(x)
      }
      want[1] = 2.5 * x + y; want[2] = dot; want[3] = exp(x) / total
    }
    $NF == "ok" && $3 > 0.9999 * want[NR] && $3 < 1.0001 * want[NR] { right++ }
    END { exit right != 3 }'
}

cooperates() {
  run warp-cooperative >got && awk '
    function show(place, value,   n) {
      for (n = 1; n <= 32; n++) printf "%s", here[n] ? "#" : "."
      print "  " place ": " value
    }
    function keep(least,   n) { for (n = 1; n <= 32; n++) here[n] = steps[n] >= least }
    BEGIN {
      for (n = 1; n <= 32; n++) {
        for (v = n; v != 1; steps[n]++) v = v % 2 ? 3 * v + 1 : v / 2
        if (steps[n] > most) { most = steps[n]; slowest = n }
        if (steps[n] < 8) quick = quick " " n
      }
      keep(0); show("sum of 1 to 32", 32 * 33 / 2)
      for (n = 1; n <= 32; n++) here[n] = n % 3 == 0
      show("sum of multiples of 3", 3 * 10 * 11 / 2)
      for (s = 0; s <= 25; s += 5) { keep(s + 1); show("still looping at step", s) }
      keep(0); show("most Collatz steps", most)
      keep(most); show("taken by", slowest)
      print "under 8 steps:" quick
    }' | diff - got
}

# matches COUNT: async-mlp succeeds, having checked that many ways of running its batches.
matches() { run async-mlp >got && cat got && [[ $(grep -c 'outputs match the CPU' got) -ge $1 ]]; }

each_example() {
  check "upcase$1" upcases "$2"
  check "async-pipeline$1" rotates "$2"
  check "parallel-search$1" searches 77 "$2"
  check "hello-gpu$1" greets
  check "vector-math$1" computes 4099
  check "warp-cooperative$1" cooperates
  check "async-mlp$1" matches 2
}

# Every byte value, then lines of every length up to 300: about 9 MB, which is several chunks.
for ((byte = 0; byte < 256; byte++)); do printf '%b' "\\0$(printf %o "$byte")"; done >bytes.txt
awk 'BEGIN { for (i = 0; i < 60000; i++) printf "%d The quick brown fox%" i % 300 "s\n", i, "Z" }' |
  cat bytes.txt - >large.txt
head -c 300000 large.txt >small.txt
: >empty.txt
printf 'a fox\nno newline after this fox' >unended.txt
printf '\357\273\277fox first\r\nhound\r\n\r\nlast fox\r\n' >windows.txt
printf 'nul\0fox\0\n\0\n\n\nfo\0x\nf\nox\n' >nul.txt
{
  echo 'short fox'
  head -c 5000000 /dev/zero | tr '\0' f
  printf 'ox at the end of a long line\nfox after it\n'
} >long.txt
mkdir folder

if [[ ${WA_TEST_LIGHT:-} ]]; then
  each_example "" small.txt
  echo "skipped large, awkward and constrained: each start takes seconds under the sanitizer"
  exit "$status"
fi

each_example "" large.txt
check parallel-search/awkward-files searches fox empty.txt unended.txt windows.txt - missing.txt \
  nul.txt folder long.txt

# A kernel that needs another to run beside it, a second block or an unbroken run would hang here.
CUDA_LAUNCH_BLOCKING=1 CUDA_DEVICE_MAX_CONNECTIONS=1 WA_BLOCKS=1 WA_SLICE_MS=1 \
  each_example /constrained small.txt

if [[ ${WA_BACKEND:-} != cpu ]]; then
  exit "$status"
fi

for file in empty unended windows; do
  check "upcase/$file" upcases "$file.txt"
  check "async-pipeline/$file" rotates "$file.txt"
  check "parallel-search/$file" searches fox "$file.txt"
done
check upcase/missing exits 1 "missing.txt: No such file" upcase missing.txt
check upcase/folder exits 1 "folder: Is a directory" upcase folder
check upcase/no-argument exits 2 usage: upcase

check async-pipeline/pipe rotates_pipe small.txt
check async-pipeline/usage exits 2 usage: async-pipeline
check async-pipeline/missing exits 1 "missing.txt: No such file" async-pipeline missing.txt got
check async-pipeline/folder exits 1 "folder: Is a directory" async-pipeline folder got
check async-pipeline/bad-output exits 1 "none/got: No such file" async-pipeline small.txt none/got
check async-pipeline/full exits 1 "No space left" async-pipeline small.txt /dev/full
check async-pipeline/same-file exits 1 "also the output" async-pipeline small.txt ./small.txt
check async-pipeline/same-file-is-kept test -s small.txt

check parallel-search/no-match searches wolf small.txt
check parallel-search/standard-input searches 123
input=long.txt check parallel-search/long-line-in-a-pipe searches fox
check parallel-search/empty-pattern searches "" nul.txt empty.txt unended.txt
check parallel-search/empty-pattern-and-file searches "" empty.txt
check parallel-search/output-larger-than-input searches "" large.txt nul.txt
check parallel-search/several-patterns searches $'hound\nnul\n599 The' windows.txt nul.txt small.txt
check parallel-search/carriage-return searches $'fox\r' windows.txt unended.txt
check parallel-search/byte-order-mark searches $'\357\273\277' windows.txt
check parallel-search/not-a-regex searches '[\]^' bytes.txt small.txt
check parallel-search/dash searches -- -./ bytes.txt
check parallel-search/usage exits 2 usage: parallel-search
check parallel-search/option exits 2 usage: parallel-search -i fox small.txt

search_into() { exits 2 "$2" parallel-search fox unended.txt >>"$1"; }
check parallel-search/full search_into /dev/full "No space left"
check parallel-search/same-file search_into unended.txt "also the output"

WA_BACKEND=cpu WA_CPU_DEVICES=2 check async-mlp/two-cpu-devices matches 3

check vector-math/1 computes 1
check vector-math/33 computes 33
check vector-math/usage exits 2 usage: vector-math 12x
TMPDIR=none check hello-gpu/no-folder exits 1 "No such file" hello-gpu
exit "$status"
