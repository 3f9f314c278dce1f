#!/usr/bin/env bash
# wa-onnx on models that onnx-models.py writes: files as users have them, and what must be refused.
# USES: nn
# TIMEOUT: 180
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"
onnx=$WA_BIN/wa-onnx

write() {
  command -v python3 >/dev/null || skip 'there is no Python'
  python3 "$WA_E2E/onnx-models.py" "$1"
}

case_sound_models() {
  write sound
  "$onnx" test ./*/ --atol 1e-5 >log || { cat log && return 1; }
  same "$(cat log)" '23 passed, 0 failed, 0 skipped'
}

# figure NAME [LINE]: a number from what onnx-tool wrote to `report`, by default in its last line.
figure() {
  sed -n "${2:-\$}s/.*\<$1=\([0-9]*\).*/\1/p" report
}

case_folding_and_fusion() {
  write fused
  "$onnx" test ./*/ --atol 2e-5 --rtol 2e-5 >log || { cat log && return 1; }
  same "$(cat log)" '23 passed, 0 failed, 0 skipped'
  local folder
  for folder in *-[0-9]; do
    "$WA_E2E/onnx-tool" "$folder/model.onnx" 1 >report
    same "${folder%-*}-$(figure steps)" "$folder"
  done
}

# A new shape is rehearsed and run, then recorded as a graph, and then only replayed.
case_packing_and_replay() {
  write sound
  "$WA_E2E/onnx-tool" fused/model.onnx 2 2 2 1 2 1 1 >report
  same "$(figure packings 1,\$ | xargs)" '1 2 2 2 2 2 2 2'
  same "$(figure recordings 2,\$ | xargs)" '2 3 3 5 5 6 6'
  same "$(figure graph 2,\$ | xargs)" '0 1 1 0 1 1 1'
  "$WA_E2E/onnx-tool" by-data/model.onnx 1 1 1 >report
  same "$(figure graph)" 0
}

case_memory() {
  write large
  "$onnx" test ./*/ >log || { cat log && return 1; }
  local folder
  for folder in raw typed external table; do
    "$WA_E2E/onnx-tool" $folder/model.onnx | tee report
    (($(figure host) * 2 <= $(cat $folder/{model.onnx,data} | wc -c) * 5))
    (($(figure device) * 4 <= $(cat $folder/{model.onnx,data} | wc -c) * 5))
  done
  "$WA_E2E/onnx-tool" tangle/model.onnx 1 1 1 | tee report
  (($(figure growth) * 2 <= $(figure live) * 3))
}

case_generation() {
  write language
  local folder
  for folder in cached plain; do
    same "$("$WA_BIN/onnx-generate" --model $folder --prompt Hi --tokens 5)" vjlpx
  done
  refuses 'the prompt is empty' "$WA_BIN/onnx-generate" --model plain --prompt ''
}

case_refusals() {
  write broken
  local folder
  for folder in ./*/; do
    refuses "$(cat "$folder/message")" "$onnx" bench --repeat 1 "$folder/model.onnx"
  done
}

case_files_and_verdicts() {
  write sound
  local set=raw/test_data_set_0
  same "$("$onnx" info dynamic/model.onnx)" $'input x f32 [?, ?]\noutput y f32 [...]'
  "$onnx" run raw/model.onnx $set/input_0.pb -o once.npy
  "$onnx" run raw/model.onnx x=once.npy -o y=twice.pb
  "$onnx" run raw/model.onnx $set/output_0.pb -o also.pb
  cmp twice.pb also.pb
  "$onnx" run dynamic/model.onnx dynamic/rows.npy -o rows.npy
  "$onnx" run dynamic/model.onnx dynamic/columns.npy -o columns.npy
  cmp rows.npy columns.npy
  refuses "the input 'x' is missing" "$onnx" run raw/model.onnx
  refuses "is f16 [2]; want f32 [2]" "$onnx" run raw/model.onnx halves/test_data_set_0/input_0.pb
  truncate -s -1 once.npy
  refuses 'does not have the 8 bytes' "$onnx" run raw/model.onnx once.npy
  cp twice.pb $set/output_0.pb
  same "$("$onnx" test raw | tail -n 1)" '0 passed, 1 failed, 0 skipped'
}

run_cases "$@"
