#!/usr/bin/env bash
# gpt2-inference as a command, on the small seeded model that the program gpt2 leaves behind.
# shellcheck disable=SC2317 # run_cases calls the functions
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

"$WA_E2E/gpt2" text >/dev/null || exit
model=$PWD/seeded

infer() {
  timeout 50 "$WA_BIN/gpt2-inference" --model "$model" "$@"
}

case_tokenize() {
  same "$(infer --tokenize --prompt 'cab %s')" "99 256 32 37 115"
  same "$(printf 'a\0b' | infer --tokenize --prompt-file -)" "97 0 98"
  same "$(infer --tokenize --prompt '')" ""
}

case_streams() {
  infer --prompt abc --tokens 9 --logits logits >text 2>timings
  same "$(stat -c %s logits)" $((9 * 258 * 4))
  occurs 1 "9 tokens in one launch" timings
  occurs 0 "token" text
  iconv -f UTF-8 -t UTF-8 text >/dev/null
  infer --prompt abc --tokens 0 >text
  same "$(wc -c <text)" 1
  # With no --tokens it fills the context, and an empty prompt is the end of a text.
  infer --prompt '' 2>timings >text
  occurs 1 "from a prompt of 1" timings
}

case_sampling() {
  infer --prompt abc --tokens 20 >greedy
  infer --prompt abc --tokens 20 --top-k 1 --seed 3 | cmp - greedy
  infer --prompt abc --tokens 20 --temperature 2 --top-p 0.95 --seed 3 >drawn
  infer --prompt abc --tokens 20 --temperature 2 --top-p 0.95 --seed 3 | cmp - drawn
  infer --prompt abc --tokens 20 --temperature 2 --top-p 0.95 --seed 4 >other
  same "$(cksum greedy drawn other | cut -d' ' -f1 | sort -u | wc -l)" 3
}

# 70 tokens are three windows, whose first tokens are not scored. Each type gives nearly the same.
case_perplexity() {
  for dtype in f32 f16 bf16 int4; do
    infer --perplexity --dtype $dtype --prompt "$(seq -s '' 10 44)"
  done >scores
  occurs 4 "over 67 tokens" scores
  awk 'NR == 1 { first = $2 } !($2 > 0.7 * first && $2 < 1.4 * first && $2 > 1) { exit 1 }' scores
}

case_int4_folder_stays_int4() {
  "$WA_BIN/gpt2-convert" "$model" small int4
  for program in gpt2-inference gpt2-layers; do
    "$WA_BIN/$program" --model small --prompt abc --tokens 2 --logits plain
    "$WA_BIN/$program" --model small --prompt abc --tokens 2 --logits int4 --dtype int4
    "$WA_BIN/$program" --model small --prompt abc --tokens 2 --logits f32 --dtype f32
    cmp plain int4
    same "$(cmp -s plain f32 || echo differ)" differ
  done
}

# The weights are larger than the heap, so the host finds room for them.
case_small_heap() {
  infer --prompt abc --tokens 9 >text
  WA_HEAP=1M infer --prompt abc --tokens 9 | cmp - text
}

case_refusals() {
  refuses "the prompt has 2 tokens and the model's context is 32" infer --prompt abc --tokens 31
  refuses "the prompt has 40 tokens" infer --prompt "$(seq -s '' 10 29)"
  echo kept >logits
  refuses "leaves room" infer --tokens 5000 --logits logits
  same "$(cat logits)" kept
  refuses "UTF-8" infer --prompt $'\xff'
  refuses "absent: No such file" infer --prompt-file absent
  refuses "absent" "$WA_BIN/gpt2-inference" --model absent
  refuses "--model is missing" "$WA_BIN/gpt2-inference"
  refuses "--tokens -1: want" infer --tokens -1
  refuses "--top-p 0: want" infer --top-p 0
  refuses "--temperature nan: want" infer --temperature nan
  refuses "--dtype f8: want" infer --dtype f8
  refuses "quote a prompt" infer --prompt two words
  refuses "two tokens or more" infer --perplexity --prompt a
  refuses "the write failed" infer --prompt abc >/dev/full
}

run_cases "$@"
