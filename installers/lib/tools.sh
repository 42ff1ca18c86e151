# shellcheck shell=bash
# Installs the tools that cross builds and their checks need, on x86-64 Debian or Ubuntu.
# Source it from the repository's root. Each `need_*` does nothing if its tool is there.

tools=$PWD/.tools
# The newest Rust for which conda-forge has the macOS and arm64 standard libraries.
rust_version=1.94.0
windows_target=x86_64-pc-windows-gnu

fail() {
  echo "error: $*" >&2
  exit 1
}

# need_packages PACKAGE...
need_packages() {
  local package missing=() as_root=()
  command -v dpkg-query >/dev/null || fail "this script needs Debian or Ubuntu, for: $*"
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_conda FOLDER PACKAGE...: adds the folder's programs to PATH.
need_conda() {
  local folder=$tools/$1
  shift
  if [[ $(cat "$folder/.wanted" 2>/dev/null) != "$*" ]]; then
    command -v micromamba >/dev/null || fail "micromamba is needed to install $*. Install it, then run this again"
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
    echo "$*" >"$folder/.wanted"
  fi
  PATH=$folder/bin:$PATH
}

# need_python FOLDER REQUIREMENT...: adds the folder's programs to PATH.
need_python() {
  local folder=$tools/$1
  shift
  if [[ $(cat "$folder/.wanted" 2>/dev/null) != "$*" ]]; then
    need_packages python3-venv
    rm -rf "$folder"
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$folder/.wanted"
  fi
  PATH=$folder/bin:$PATH
}

# Switches `cargo` to a Rust with the other systems' standard libraries, and to its own build folder.
need_cross_rust() {
  need_conda rust "rust=$rust_version" "rust-src=$rust_version" \
    rust-std-{aarch64-apple-darwin,x86_64-apple-darwin,aarch64-unknown-linux-gnu}="$rust_version"
  export CARGO_TARGET_DIR=$PWD/target/cross
}

# conda-forge has no standard library for MinGW, so it is built from source, once.
need_windows_rust() {
  need_packages gcc-mingw-w64-x86-64-win32
  need_cross_rust
  local library=$tools/rust/lib/rustlib/$windows_target/lib work=$tools/std-build
  # Link-time optimisation needs the library's bitcode.
  local flags=-Cembed-bitcode=yes
  [[ $(cat "$library/.flags" 2>/dev/null) != "$flags" ]] || return 0
  rm -rf "$work" "$library" "${CARGO_TARGET_DIR:?}/$windows_target"
  mkdir -p "$work/src" "$work/lib" "${library%/*}"
  printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$work/Cargo.toml"
  touch "$work/src/lib.rs"
  RUSTC_BOOTSTRAP=1 RUSTFLAGS=$flags cargo build --release --manifest-path "$work/Cargo.toml" --target-dir "$work/target" \
    --target "$windows_target" -Zbuild-std=std,panic_unwind,test
  find "$work/target/$windows_target/release/deps" -name 'lib*.r*' ! -name 'libempty*' -exec cp -t "$work/lib" {} +
  echo "$flags" >"$work/lib/.flags"
  mv "$work/lib" "$library"
  rm -rf "$work"
}

# Zig links for macOS and for old versions of glibc.
need_zig() {
  need_cross_rust
  need_python zig cargo-zigbuild==0.24.1 ziglang==0.17.1
  export MACOSX_DEPLOYMENT_TARGET=11.0
  # Zig has no Apple frameworks. The stubs name the few symbols that chrono and sysinfo take from them.
  export CARGO_TARGET_{AARCH64,X86_64}_APPLE_DARWIN_RUSTFLAGS="-L framework=$PWD/installers/macos/frameworks"
}
