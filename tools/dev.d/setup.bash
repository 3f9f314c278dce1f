# Installs what is missing. Part of tools/dev.

build_packages=(ccache clang-22 cmake libc6-dev libclang-22-dev libclc-22 libjansson-dev
  libjpeg62-turbo-dev libpng-dev libstb-dev zlib1g-dev
  libonnx-dev libprotobuf-c-dev protobuf-c-compiler
  libpcre2-dev libuv1-dev lld-22 llvm-22-dev lowdown ninja-build)
package_packages=(dpkg-dev file)
test_packages=("${package_packages[@]}" clangd-22 git pkgconf
  csmith curl dataset-fashion-mnist g++ gcc gdb libclang-rt-22-dev libcmocka-dev
  libcsmith-dev libonnx-testdata llvm-22-tools make mpich python3 spin uthash-dev xz-utils)
lint_packages=(clang-format-22 clang-tidy-22 python3-venv shellcheck)
python_packages=(mypy==1.18.2 ruff==0.14.0)
venv=${build:?}/venv

explain_clang() {
  die "warpasync needs Clang and LLVM 22, which this system's packages lack.
On Debian or Ubuntu, add LLVM's own repository for version 22 as https://apt.llvm.org describes.
Elsewhere, install them with their headers, lld and libclc, and put llvm-config on the path.
Then run this command again."
}

# Elsewhere than on Debian and its kin, CMake names what else it cannot find.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    command -v llvm-config-22 >/dev/null || [[ $(llvm-config --version 2>&1) == 22.* ]] || explain_clang
    return 0
  fi
  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f ' ${db:Status-Status}:${Package} ' "$@" 2>/dev/null || true)
  for package; do
    [[ $installed == *" installed:$package "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "tools/dev: installing with apt-get: ${missing[*]}" >&2
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "that needs root, and there is no sudo"
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2 </dev/null
  [[ " ${missing[*]} " != *" clang-22 "* ]] || apt-cache show clang-22 &>/dev/null || explain_clang
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
  rm -f "$build/build.ninja" # so that CMake looks again
}

need_build_tools() {
  need_packages "${build_packages[@]}"
}

need_test_tools() {
  need_packages "${build_packages[@]}" "${test_packages[@]}"
}

need_lint_tools() {
  need_packages "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
}

need_python_tools() {
  [[ $(cat "$venv/installed" 2>/dev/null) != "${python_packages[*]}" ]] || return 0
  echo "tools/dev: installing with pip, into $venv: ${python_packages[*]}" >&2
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check "${python_packages[@]}" >&2
  echo "${python_packages[*]}" >"$venv/installed"
}
