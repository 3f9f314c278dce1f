# Installs what is missing. Part of tools/dev.

build_packages=(ccache clang-22 cmake libc6-dev libclang-22-dev libclang-rt-22-dev libclc-22
  libjansson-dev libjpeg-dev libpng-dev libstb-dev zlib1g-dev
  libonnx-dev libprotobuf-c-dev protobuf-c-compiler
  libpcre2-dev libuv1-dev lld-22 llvm-22-dev lowdown ninja-build)
package_packages=(dpkg-dev file)
test_packages=("${package_packages[@]}" clangd-22 git pkgconf
  csmith curl dataset-fashion-mnist g++ gcc gdb libcmocka-dev
  libcsmith-dev libonnx-testdata llvm-22-tools make mpich python3 spin uthash-dev wrk xz-utils)
lint_packages=(clang-format-22 clang-tidy-22 python3-venv shellcheck)
python_packages=(mypy==1.18.2 ruff==0.14.0)
venv=${build:?}/venv

explain_clang() {
  die "warpasync needs Clang and LLVM 22, which this system's packages lack.
Debian 12 has them in bookworm-security: add that to apt's sources.
On another Debian or on Ubuntu, add LLVM's own repository for version 22, as https://apt.llvm.org describes.
Elsewhere, install them with their headers, lld and libclc, and put llvm-config on the path.
Then run this command again."
}

# Elsewhere than on Debian and its kin, CMake names what else it cannot find.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    command -v llvm-config-22 >/dev/null || [[ $(llvm-config --version 2>&1) == 22.* ]] || explain_clang
    return 0
  fi
  local installed package missing=() as_root=() updated=true
  installed=$(dpkg-query -W -f ' ${db:Status-Status}:${Package} ' "$@" 2>/dev/null || true)
  for package; do
    [[ $installed == *" installed:$package "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "tools/dev: installing with apt-get: ${missing[*]}" >&2
  if ((EUID != 0)); then
    as_root=(sudo)
    { command -v sudo >/dev/null && sudo true; } ||
      die "that needs root. Have an administrator run this, and then try again:
  apt-get update && apt-get install --no-install-recommends ${missing[*]}"
  fi
  # One broken source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq >&2 </dev/null || updated=false
  if [[ " ${missing[*]} " == *" clang-22 "* ]] && ! apt-cache show clang-22 &>/dev/null; then
    $updated || die "apt-get could not update its lists of packages, and they lack clang-22"
    explain_clang
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends -o Dpkg::Use-Pty=0 "${missing[@]}" >&2 </dev/null ||
    die "apt-get could not install those packages"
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
