#!/usr/bin/env bash
# gpt2-lora and its adapters, on the small seeded model that the program gpt2 leaves behind.
# USES: nn
# TIMEOUT: 120
# shellcheck disable=SC2317 # run_cases calls the functions
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

"$WA_E2E/gpt2" text >/dev/null || exit
model=$PWD/seeded data=$PWD/data
mkdir "$data"
yes 'the cat sat' | head -n 30 >"$data/valid.txt"
printf 'sat\nthe cat sat\nt' >"$data/test.txt" # One window of 16, and the token after it.

lora() { "$WA_BIN/gpt2-lora" --model "$model" --data "$data" --tokens 16 --batch 1 "$@"; }
score() { "$WA_BIN/gpt2-inference" --model "$model" --prompt-file "$data/test.txt" --perplexity "$@"; }

# learns OPTION...: the perplexity falls by a quarter, and the decoder gives the same two figures.
learns() {
  lora --steps 6 --rate 0.01 "$@" | tail -n 1 | tr -d , >result
  { score && score --adapter gpt2-adapter; } | xargs >>result
  xargs <result | awk '{ print } END { exit !($3 < 0.75 * $5 && ($5 / $12 - 1) ^ 2 < 1e-4 &&
                                              ($3 / $17 - 1) ^ 2 < 1e-4) }'
}

case_learns() { learns; }

case_learns_over_int4() {
  "$WA_BIN/gpt2-convert" "$model" small int4
  model=small
  learns --rank 3
  refuses "would lose the adapter" score --adapter gpt2-adapter --dtype int4
}

case_texts_as_people_save_them() {
  lora --epochs 0 >want
  mkdir other
  gzip <"$data/valid.txt" >other/wiki.valid.tokens.gz
  printf '\xef\xbb\xbfsat\r\nthe cat sat\rt' >other/wiki.test.raw
  lora --epochs 0 --data other | cmp - want
  truncate -s -9 other/wiki.valid.tokens.gz
  refuses "wiki.valid.tokens.gz" lora --data other
  printf 'caf\xe9' >other/valid.txt
  refuses "other/valid.txt: " lora --data other
  echo short >other/valid.txt
  refuses "has 6 tokens; want over 16" lora --data other
}

case_mistakes() {
  refuses "--model is missing" "$WA_BIN/gpt2-lora" --data "$data"
  refuses "has none of valid.txt" lora --data .
  refuses "the model's context, 32" lora --tokens 33
  refuses "--rank: want 1" lora --rank 0
  refuses "--dtype f8" lora --dtype f8
  refuses "Not a directory" lora --adapter "$data/test.txt"
}

case_keeps_a_good_adapter() {
  local brief=(--test-tokens 1 --rank 4)
  lora --epochs 0 --test-tokens 1
  cp -r gpt2-adapter before
  refuses "the adapter is not saved" lora "${brief[@]}" --steps 1 --rate 1e30
  ln -s /dev/full gpt2-adapter/.adapter_config.part
  refuses "No space left on device" lora "${brief[@]}" --epochs 0
  (trap '' XFSZ && ulimit -f 1 && refuses "File too large" lora "${brief[@]}" --epochs 0)
  diff -r gpt2-adapter before
}

case_bad_adapters() {
  lora --epochs 0 --adapter good
  # edited SCRIPT FILE: scores with a copy of the adapter in which sed has changed a file.
  edited() { rm -rf bad && cp -r good bad && LC_ALL=C sed -i "$1" bad/*"$2" && score --adapter bad; }
  refuses "absent/adapter_config.json" score --adapter absent
  refuses "r and the model imply [4, 128]" edited 's/"r": 8/"r": 4/' json
  refuses "use_dora is true" edited 's/"r":/"use_dora": true, &/' json
  refuses "needs a later release" edited 's/\(adapter.version":"\)1/\12/' safetensors
  refuses "lora_alpha is missing" edited 's/lora_alpha/other/' json
  refuses "h.1.attn.c_attn.lora_B.weight' is not one of a pair" \
    edited 's/h.1.attn.c_attn.lora_A/h.7.attn.c_attn.lora_A/' safetensors
}

run_cases "$@"
