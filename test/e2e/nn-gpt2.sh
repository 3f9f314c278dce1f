#!/usr/bin/env bash
# GPT-2 through the layers agrees with the decoder that runs in one launch.
# USES: nn
# TIMEOUT: 120
# shellcheck disable=SC2317 # run_cases calls the functions
set -u
export LC_ALL=C
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

# A seeded model, whose tokens are the 256 bytes and 45 pairs of letters.
"$WA_E2E/nn-layers" gpt2 >/dev/null || exit
model=$PWD/seeded
awk -v merges="$model/merges.txt" 'BEGIN {
  for (byte = 0; byte < 256; byte++) {
    shown = (byte > 32 && byte < 127) || (byte > 160 && byte != 173)
    printf "%s\"\\u%04x\": %d", byte ? ", " : "{", shown ? byte : 256 + hidden++, byte
  }
  for (i = 0; i < 45; i++) {
    printf ", \"%c%c\": %d", 97 + int(i / 9), 97 + i % 9, 256 + i
    printf "%c %c\n", 97 + int(i / 9), 97 + i % 9 > merges
  }
  print "}"
}' >"$model/vocab.json"

layers() { "$WA_BIN/gpt2-layers" --model "$model" "$@"; }
one_launch() { "$WA_BIN/gpt2-inference" --model "$model" "$@"; }

case_same_tokens() {
  local prompt
  for prompt in 'a bad cabbage' "$(seq -s , 1 46)"; do # The second takes several passes.
    layers --prompt "$prompt" --tokens 12 >got
    one_launch --prompt "$prompt" --tokens 12 >want
    cmp got want
    (($(od -An -v -tx1 -w1 got | sort -u | wc -l) > 4)) # It is not one token over and over.
  done
}

case_several_prompts() {
  local program
  for program in layers one_launch; do
    { $program --prompt abc --tokens 3 && $program --prompt xy --tokens 3; } >want
    $program --prompt abc --prompt xy --tokens 3 | cmp - want
    refuses 'leaves room for 142 more' $program --prompt a --prompt xy --tokens 143 >got
    same "$(cat got)" ""
  done
}

# Over more than one context.
case_same_perplexity() {
  seq -s ' ' 1 56 >text
  layers --prompt-file text --perplexity >got
  one_launch --prompt-file text --perplexity >want
  paste got want | awk '{ print } END { exit !($2 > 1 && ($2 / $7 - 1) ^ 2 < 1e-8 && $4 == $9) }'
}

case_mistakes() {
  refuses 'leaves room for 143 more' layers --prompt a --tokens 144
  refuses 'no end token' layers --prompt ''
  refuses 'two tokens or more' layers --prompt a --perplexity
  refuses 'want a count' layers --prompt a --tokens -1
  refuses 'no such type' layers --prompt a --dtype f64
  refuses 'either prompts or a file' layers
  refuses 'missing: No such file' layers --prompt-file missing
}

run_cases "$@"
