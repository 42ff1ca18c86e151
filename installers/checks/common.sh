# shellcheck shell=bash disable=SC2034,SC2154
# What the checks of `installers/verify` share.

dist=$PWD/dist
scratch=$(mktemp -d)
passed=0
server=
trap 'stop_wine; [[ -z $server ]] || kill "$server"; rm -rf "$scratch"' EXIT

# check WHAT COMMAND...: the command must succeed. Its output is kept for `said`.
check() { exits 0 "$@"; }

# exits CODE WHAT COMMAND...
exits() {
  local wanted=$1 what=$2 code=0
  shift 2
  "$@" </dev/null >"$scratch/output" 2>&1 || code=$?
  mv "$scratch/output" "$scratch/said"
  if ((code != wanted)); then
    cat "$scratch/said"
    fail "$what: exit code $code, not $wanted, from: $*"
  fi
  passed=$((passed + 1))
  echo "ok  $what"
}

said() {
  grep -qF -- "$1" "$scratch/said" || fail "no '$1' in: $(cat "$scratch/said")"
}

has_no_files() { [[ -z $(find "$@" ! -type d 2>/dev/null | tee /dev/stderr) ]]; }

# as_user HOME COMMAND...: runs the command without the real user's home or variables.
as_user() {
  local home=$1
  shift
  mkdir -p "$home"
  env -i HOME="$home" RALPH_HOME="$scratch/state" TMPDIR="$scratch" PATH=/usr/bin:/bin SHELL=/bin/bash "$@"
}

# commands_work FOLDER: checks that all five commands start and that the demo completes.
commands_work() {
  local command
  for command in "${commands[@]}"; do
    [[ $("$1/$command" --version) == "$command $version" ]] || return 1
  done
  as_user "$scratch/demo" "$1/ralph" demo
}

# has_manuals SHARE_FOLDER
has_manuals() {
  local command
  for command in "${commands[@]}"; do
    ls "$1/man/man1/$command.1"* "$1/bash-completion/completions/$command" "$1"/zsh/*/"_$command" \
      "$1/fish/vendor_completions.d/$command.fish" || return 1
  done
}

# Serves $scratch/www on loopback, and sets `www` to its address.
serve() {
  [[ -z $server ]] || return 0
  mkdir -p "$scratch/www"
  python3 -u -m http.server --bind 127.0.0.1 --directory "$scratch/www" 0 >"$scratch/server" 2>&1 &
  server=$!
  for _ in {1..300}; do
    www=$(grep -om 1 'http://127.0.0.1:[0-9]*' "$scratch/server") && return
    sleep 0.1
  done
  fail "the test server did not start"
}

# make_newer TREE: appends "newer" to each command, which still runs, so that an update shows.
make_newer() (
  cd "$1" || exit
  printf newer | tee -a bin/* >/dev/null
  receipt=$(find bin share -type f ! -name files.sha256 | checksums)
  echo "$receipt" >share/ralph/files.sha256
)

# are_newer FOLDER
are_newer() {
  local command
  for command in "${commands[@]}"; do
    [[ $(cat "$1/$command" "$1/$command.exe" 2>/dev/null | tail -c 5) == newer ]] || return 1
  done
}

# publish PLATFORM: serves the archive as version 99.0.0, in `good`, `corrupt`, `cut` and `unchecked`.
publish() {
  local old=ralph-$version-$1 new=ralph-99.0.0-$1 site=$scratch/www/$1 archive kind
  serve
  [[ ! -d $site ]] || return 0
  mkdir -p "$site"/{good,corrupt,cut,unchecked}
  if [[ $1 == windows-* ]]; then
    archive=$new.zip
    (cd "$site" && 7z x -bso0 "$dist/$old.zip" && mv "$old" "$new" && make_newer "$new" && 7z a -bso0 -mx1 "good/$archive" "$new")
  else
    archive=$new.tar.gz
    (cd "$site" && tar -xzf "$dist/$old.tar.gz" && mv "$old" "$new" && make_newer "$new" && tar -cf - "$new" | gzip -1 >"good/$archive")
  fi
  (cd "$site/good" && checksums <<<"$archive" >SHA256SUMS)
  for kind in corrupt cut unchecked; do cp "$site"/good/* "$site/$kind/"; done
  printf 'damage' | dd of="$site/corrupt/$archive" bs=1 seek=100000 conv=notrunc status=none
  truncate --size 1000000 "$site/cut/$archive"
  rm "$site/unchecked/SHA256SUMS"
}
