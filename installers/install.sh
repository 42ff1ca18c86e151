#!/bin/sh
# Installs Ralph on Linux or macOS, for one user, or uninstalls it. `--help` has the options.
set -eu

# `installers/build` fills this in from RALPH_RELEASE_URL.
built_in_address=''
commands='ralph ralph-loop ralph-setup ralph-import ralph-monitor'
# Lists each installed file with its checksum. A file that does not match is left alone.
receipt=share/ralph/files.sha256
# Each of Ralph's binaries contains this text, which tells it from another tool's.
signature='Runs a coding agent in a loop until a plan is finished, and trusts only what it measures'
mark="# added by Ralph's installer"

usage() {
  cat <<'END'
Usage: install.sh [--from SOURCE] [--prefix FOLDER] [--no-modify-path] [--uninstall]

  --from SOURCE     A release's address or folder, an unpacked archive, a folder of built commands,
                    or a checkout to build. By default RALPH_RELEASE_URL, or else what this script
                    came with
  --prefix FOLDER   The commands go in FOLDER/bin. By default ~/.ralph
  --no-modify-path  Leave the shell's start-up files alone
  --uninstall       Remove what this script installed. Projects, settings and run history stay
END
}

warn() { printf 'warning: %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

misuse() {
  printf 'error: %s\n\n' "$*" >&2
  usage >&2
  exit 2
}

has() { command -v "$1" >/dev/null 2>&1; }

sum_of() {
  if has sha256sum; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi | cut -c 1-64
}

# is_listed FOLDER NAME: checks that the file matches its checksum in the folder's receipt.
is_listed() {
  [ -f "$1/$2" ] && [ -f "$1/$receipt" ] && grep -qxF "$(sum_of "$1/$2")  $2" "$1/$receipt"
}

# is_ours NAME: also checks the signature, since an update that was cut short leaves unlisted commands.
is_ours() {
  is_listed "$prefix" "$1" || { [ "${1%/*}" = bin ] && LC_ALL=C grep -qsaF "$signature" "$prefix/$1"; }
}

listed_in() {
  cut -c 67- "$1/$receipt" | grep -E '^(bin|share)/' | grep -vF ..
}

platform() {
  case $(uname -s) in
    Linux) system=linux ;;
    Darwin) system=darwin ;;
    *) fail "there is no release for $(uname -s). On Windows use install.ps1; elsewhere, a checkout" ;;
  esac
  case $(uname -m) in
    x86_64 | amd64) echo "$system-x86_64" ;;
    aarch64 | arm64) echo "$system-aarch64" ;;
    *) fail "there is no release for $(uname -m). Install from a checkout" ;;
  esac
}

# fetch NAME: copies or downloads a file from the source into the work folder.
fetch() {
  case $from in
    *://*)
      if has curl; then
        curl --fail --silent --show-error --location --proto-redir =https --connect-timeout 30 \
          --speed-limit 100 --speed-time 60 --output "$work/$1" "$from/$1"
      elif has wget; then
        wget --quiet --timeout 60 --tries 1 -O "$work/$1" "$from/$1"
      else
        fail 'neither curl nor wget is installed. Install one, or download the release and give its folder'
      fi
      ;;
    *) cp "$from/$1" "$work/$1" ;;
  esac || fail "cannot get $from/$1. Check the address and your connection. Nothing was installed"
}

take_release() {
  wanted=$(platform)
  fetch SHA256SUMS
  # Sorted by the version's numbers, and then with a final release after its candidates.
  line=$(tr -d '\r' <"$work/SHA256SUMS" |
    grep -E "^[0-9a-fA-F]{64} [ *]ralph-[0-9][0-9A-Za-z.+-]*-$wanted\.tar\.gz\$" |
    awk -F - -v wanted="$wanted" '{ print $2 "." ($3 "-" $4 == wanted ".tar.gz") "." $3, $0 }' |
    sort -V | tail -n 1 | cut -d ' ' -f 2-)
  [ -n "$line" ] || fail "$from/SHA256SUMS has no checksum for $wanted, and nothing unchecked is installed. Check the address"
  archive=$(printf '%s\n' "$line" | cut -c 67-)
  fetch "$archive"
  [ "$(sum_of "$work/$archive")" = "$(printf '%.64s' "$line" | tr A-F a-f)" ] ||
    fail "$archive does not match its checksum: it is damaged, cut off or altered. Nothing was installed"
  tar -xzf "$work/$archive" -C "$work"
  new=$work/${archive%.tar.gz}
}

take_commands() {
  new=$work/built
  mkdir -p "$new/bin" "$new/${receipt%/*}"
  for name in $commands; do
    cp "$1/$name" "$new/bin/" || fail "$1 lacks $name. Build all five with \`cargo build --release\`"
  done
  "$new/bin/ralph" __manuals "$new/share"
  (cd "$new" && find bin share -type f | while read -r name; do echo "$(sum_of "$name")  $name"; done) >"$work/receipt"
  mv "$work/receipt" "$new/$receipt"
}

take_checkout() {
  has cargo || fail 'a checkout is built with Rust, and cargo is not on PATH. Install Rust, or give a release with --from'
  target=${CARGO_TARGET_DIR:-$from/target}
  cargo build --release --locked --manifest-path "$from/Cargo.toml" --target-dir "$target"
  take_commands "$target/release"
}

choose_source() {
  [ -z "$from" ] || return 0
  # Read from a pipe, this script has no folder.
  if [ -f "$0" ]; then
    here=$(cd "$(dirname "$0")" && pwd)
    if [ -f "$here/SHA256SUMS" ] || [ -f "$here/$receipt" ]; then
      from=$here
    elif [ -f "$here/../src/bin/ralph-loop.rs" ]; then
      from=${here%/*}
    fi
  fi
  from=${from:-$built_in_address}
  [ -n "$from" ] || fail 'this script has no release address. Give one, or a folder or a checkout, with --from'
}

# Sets `new` to a folder with bin, share and a receipt.
take_source() {
  case $from in
    https://*) take_release ;;
    *://*)
      printf '%s\n' "$from" | grep -qE '^http://(localhost|127(\.[0-9]+){3}|\[::1\])(:[0-9]+)?(/|$)' ||
        fail "$from is not an https address, so anyone on the way could change both the release and its checksum"
      take_release
      ;;
    *)
      if [ -f "$from/SHA256SUMS" ]; then take_release
      elif [ -f "$from/$receipt" ]; then new=$from
      elif [ -f "$from/src/bin/ralph-loop.rs" ]; then take_checkout
      elif [ -f "$from/ralph-loop" ]; then
        warn "$from has no checksums, so its commands are taken on trust"
        take_commands "$from"
      else
        fail "$from is not a folder with a release (SHA256SUMS and its archives), built commands or a checkout"
      fi
      ;;
  esac
}

is_foreign() {
  { [ -e "$prefix/$1" ] || [ -L "$prefix/$1" ]; } && ! is_ours "$1" && ! cmp -s "$prefix/$1" "$new/$1"
}

check_new_files() {
  [ ! -f "$prefix/share/ralph/managed-by" ] ||
    fail "Ralph in $prefix was installed by $(cat "$prefix/share/ralph/managed-by"). Or choose another --prefix"
  for name in $(listed_in "$new"); do
    is_listed "$new" "$name" || fail "$new/$name is missing or does not match its checksum. Nothing was installed"
  done
  for name in $commands; do
    is_listed "$new" "bin/$name" || fail "the release lacks $name. Nothing was installed"
    ! is_foreign "bin/$name" ||
      fail "$prefix/bin/$name was not installed by this script. Move it away, or choose another --prefix. Nothing was installed"
  done
}

# remove_file NAME: also removes any of Ralph's folders that this leaves empty.
remove_file() {
  rm -f "$prefix/$1"
  folder=$1
  while folder=$(dirname "$folder") && [ "$folder" != . ]; do
    case $folder in */ralph | */ralph/*) ;; *) [ "$prefix" = "$HOME/.ralph" ] || break ;; esac
    rmdir "$prefix/$folder" 2>/dev/null || break
  done
}

# can_hold NAME: creates the file's folder, and checks that it is writable.
can_hold() {
  mkdir -p "$prefix/${1%/*}" 2>/dev/null && [ -w "$prefix/${1%/*}" ]
}

put_in_place() {
  # The files are first copied next to their targets, so that a full disk leaves the old install whole.
  staging=$(mkdir -p "$prefix/bin" 2>/dev/null && mktemp -d "$prefix/bin/.ralph-update-XXXXXX" 2>/dev/null) ||
    fail "cannot write in $prefix. Choose another --prefix"
  cp -R "$new/bin" "$new/share" "$staging/"
  version=$("$staging/bin/ralph" --version) || fail 'these commands do not run on this machine. Install from a checkout'
  can_hold "$receipt" || fail "cannot write in $prefix/${receipt%/*}. Choose another --prefix. Nothing was installed"
  was=$(! is_ours bin/ralph || "$prefix/bin/ralph" --version 2>/dev/null) || true
  trap '' HUP INT TERM
  # Until the last move both releases are listed, so that either can be uninstalled.
  { cat "$prefix/$receipt" 2>/dev/null || true; cat "$new/$receipt"; } >"$staging/both"
  mv -f "$staging/both" "$prefix/$receipt"
  for name in $(listed_in "$prefix"); do
    if [ ! -e "$staging/$name" ] && is_ours "$name"; then remove_file "$name" || true; fi
  done
  for name in $(listed_in "$new"); do
    if is_foreign "$name"; then
      warn "$prefix/$name is not ours, and stays"
    elif can_hold "$name"; then
      mv -f "$staging/$name" "$prefix/$name"
    else
      warn "cannot write in $prefix/${name%/*}, so ${name##*/} is left out"
    fi
  done
  mv -f "$staging/$receipt" "$prefix/$receipt"
}

# Prints the commands' folder for a shell's start-up file, with $HOME for the home folder.
written_folder() {
  case $prefix in
    "$HOME"/*) printf '$%s' HOME && rest=${prefix#"$HOME"} ;;
    *) rest=$prefix ;;
  esac
  printf '%s/bin\n' "$rest" | sed 's/[\\"$`]/\\&/g'
}

path_line() {
  folder=$(written_folder)
  # shellcheck disable=SC2016 # $PATH is for the start-up file to expand.
  case $1 in
    *.fish) printf 'contains "%s" $PATH; or set -gx PATH "%s" $PATH %s\n' "$folder" "$folder" "$mark" ;;
    *) printf 'case ":$PATH:" in *":%s:"*) ;; *) export PATH="%s:$PATH" ;; esac %s\n' "$folder" "$folder" "$mark" ;;
  esac
}

add_line() {
  line=$(path_line "$1")
  if grep -qsxF -- "$line" "$1"; then return; fi
  if mkdir -p "${1%/*}" && { [ -z "$(tail -c 1 "$1" 2>/dev/null)" ] || echo >>"$1"; } && printf '%s\n' "$line" >>"$1"; then
    echo "Added it to PATH in $1."
  else
    warn "cannot write $1. Add $prefix/bin to PATH yourself"
    is_added=false
  fi
}

remove_line() {
  line=$(path_line "$1")
  grep -qsxF -- "$line" "$1" || return 0
  grep -avxF -- "$line" "$1" >"$work/start-up" || [ $? = 1 ]
  # Written in place, since the file may be a link into the user's own repository.
  cat "$work/start-up" >"$1" || warn "cannot write $1. Take Ralph's line out of it yourself"
  case $1 in *.fish) [ -s "$1" ] || rm -f "$1" ;; esac
}

add_to_path() {
  case ${SHELL:-sh} in
    *zsh) add_line "$zsh_file" ;;
    *fish) add_line "$fish_file" ;;
    *bash)
      add_line "$HOME/.bashrc"
      # A login shell, which macOS's Terminal starts, reads only the first of these.
      for file in "$HOME/.bash_profile" "$HOME/.bash_login" "$HOME/.profile"; do [ ! -f "$file" ] || break; done
      add_line "$file"
      ;;
    *) add_line "$HOME/.profile" ;;
  esac
}

warn_of_namesakes() {
  for name in $commands; do
    first=$(command -v "$name") || continue
    if cmp -s "$first" "$prefix/bin/$name"; then continue; fi
    if $is_added; then
      warn "another \`$name\` comes first on PATH in this terminal: $first. In a new one, ours hides it"
    else
      warn "another \`$name\` comes first on PATH: $first. Put $prefix/bin before it"
    fi
  done
}

install() {
  has sha256sum || has shasum || fail 'neither sha256sum nor shasum is installed, so nothing can be checked. Install one'
  choose_source
  from=${from%/}
  take_source
  check_new_files
  put_in_place
  echo "Installed $version in $prefix/bin${was:+, in place of $was}."
  "$prefix/bin/ralph" templates || warn 'the templates were not copied. Ralph works without them'
  is_added=false next='Add it to PATH, then try'
  case :$PATH: in
    *":$prefix/bin:"*) next='Try' ;;
    *) if $modify_path; then is_added=true && add_to_path; fi ;;
  esac
  if $is_added; then next='Open a new terminal, then try'; fi
  warn_of_namesakes
  echo "$next: ralph demo"
}

uninstall() {
  [ -f "$prefix/$receipt" ] || fail "this script has installed nothing in $prefix. If you chose a --prefix, give it again"
  rm -rf "$prefix"/bin/.ralph-update-*
  # An earlier release has no such command, and copied no templates.
  if is_ours bin/ralph; then "$prefix/bin/ralph" templates --remove 2>/dev/null || true; fi
  for name in $(listed_in "$prefix"); do
    if is_ours "$name"; then
      remove_file "$name"
    elif [ -e "$prefix/$name" ]; then
      warn "$prefix/$name is not as it was installed, and stays"
    fi
  done
  remove_file "$receipt"
  [ "$prefix" != "$HOME/.ralph" ] || rmdir "$prefix" 2>/dev/null || true
  if $modify_path; then
    for file in "$HOME/.bashrc" "$HOME/.bash_profile" "$HOME/.bash_login" "$HOME/.profile" "$zsh_file" "$fish_file"; do
      remove_line "$file"
    done
  fi
  echo "Removed Ralph from $prefix. Your projects, settings and run history are as they were."
}

# Called on the last line, so that a download which is cut off does nothing.
main() {
  [ -n "${HOME:-}" ] || fail 'HOME is not set. Set it to your home folder'
  from=${RALPH_RELEASE_URL:-} prefix=$HOME/.ralph modify_path=true action=install staging=
  zsh_file=${ZDOTDIR:-$HOME}/.zshrc fish_file=${XDG_CONFIG_HOME:-$HOME/.config}/fish/conf.d/ralph-path.fish
  while [ $# -gt 0 ]; do
    case $1 in
      --from=?*) from=${1#*=} ;;
      --prefix=?*) prefix=${1#*=} ;;
      --from | --prefix)
        [ -n "${2:-}" ] || misuse "$1 needs a value"
        if [ "$1" = --from ]; then from=$2; else prefix=$2; fi
        shift
        ;;
      --no-modify-path) modify_path=false ;;
      --uninstall) action=uninstall ;;
      -h | --help) usage && return ;;
      *) misuse "unknown option $1" ;;
    esac
    shift
  done
  case $prefix in
    *:*) misuse 'a folder with a colon in its name cannot be on PATH' ;;
    /*) ;;
    \~/*) prefix=$HOME${prefix#\~} ;;
    *) prefix=$PWD/${prefix#./} ;;
  esac
  prefix=${prefix%/}
  work=$(mktemp -d)
  trap 'rm -rf "$work" "$staging"' EXIT
  trap 'exit 130' HUP INT TERM
  if [ "$action" = install ]; then install; else uninstall; fi
}

main "$@"
