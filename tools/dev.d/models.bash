# `tools/dev model`. Part of tools/dev.
: "${build:?}"

declare -A model_repositories=([gpt2]=openai-community/gpt2 [distilgpt2]=distilbert/distilgpt2
  [resnet18]=timm/resnet18.a1_in1k)
declare -A model_checksums=(
  [gpt2/config.json]=0daed7749b4f02b8f76240d5444551d7b08712dab4d0adb8239c56ba823bb7b4
  [gpt2/tokenizer.json]=8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6
  [gpt2/model.safetensors]=248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707
  [distilgpt2/config.json]=4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a
  [distilgpt2/tokenizer.json]=8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6
  [distilgpt2/model.safetensors]=e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b
  [resnet18/model.safetensors]=80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
)

has_checksum() {
  [[ -f $1 && $(sha256sum <"$1") == "$2 "* ]]
}

# download URL FILE SHA256: FILE appears only once it is whole. Until then it is FILE.part, from
# which the next call goes on.
download() {
  local part=$2.part resumed status
  until has_checksum "$part" "$3"; do
    resumed=0 status=0
    [[ ! -s $part ]] || resumed=1
    echo "tools/dev: downloading $1" >&2
    curl --fail --location --continue-at - --connect-timeout 20 --speed-limit 1 --speed-time 120 \
      --progress-bar --output "$part" --url "$1" >&2 </dev/null || status=$?
    # 33 means that the server cannot resume.
    ((status == 0 || (resumed && status == 33))) ||
      die "the download of $2 stopped; run this again to go on from there"
    ! has_checksum "$part" "$3" || break
    rm -f "$part"
    ((resumed)) || die "$1 is not the file that was expected, whose SHA-256 is $3"
  done
  sync "$part"
  mv "$part" "$2"
}

dev_model() (
  local name=${1:-} files=("${@:2}") file folder
  [[ $name && ${model_repositories[$name]:-} ]] ||
    die "no model is named '$name'; there are: ${!model_repositories[*]}"
  ((${#files[@]})) || for file in config.json tokenizer.json model.safetensors; do
    [[ ! ${model_checksums[$name/$file]:-} ]] || files+=("$file")
  done
  folder=$build/models/$name
  mkdir -p "$folder"
  exec 9<"$folder"
  flock 9 # Tests ask for a model side by side.
  for file in "${files[@]}"; do
    [[ ${model_checksums[$name/$file]:-} ]] || die "the model $name has no file '$file'"
    [[ ! -e $folder/$file ]] || continue
    command -v curl >/dev/null || need_packages ca-certificates curl
    download "${HF_ENDPOINT:-https://huggingface.co}/${model_repositories[$name]}/resolve/main/$file" \
      "$folder/$file" "${model_checksums[$name/$file]}"
  done
)

# Whether EXAMPLE runs GPT-2, and ARGS name no model and do not just ask for help.
needs_default_model() {
  local argument
  case $1 in
  gpt2-inference | gpt2-layers | gpt2-lora | dynamic-control | gpu-rag) ;;
  *) return 1 ;;
  esac
  for argument in "${@:2}"; do
    case $argument in
    --model | --model=* | -h | --help) return 1 ;;
    esac
  done
}
