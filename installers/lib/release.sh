# shellcheck shell=bash disable=SC2034
# What every package shares. Source it from the repository's root.

manifest() { sed -n "s/^$1 = \"\(.*\)\"/\1/p" Cargo.toml | head -n 1; }
version=$(manifest version)
summary=$(manifest description)
commands=(ralph ralph-loop ralph-setup ralph-import ralph-monitor)
address=${RALPH_RELEASE_URL:-}
address=${address%/}
if [[ -n $address && ! $address =~ ^https?://[][A-Za-z0-9._~:/%@+-]+$ ]]; then
  echo "error: RALPH_RELEASE_URL is not a plain web address: $address" >&2
  exit 1
fi

# Reads file names, and writes them as `sha256sum` does on Linux.
checksums() {
  local name sum=(shasum -a 256)
  command -v sha256sum >/dev/null && sum=(sha256sum)
  while read -r name; do echo "$("${sum[@]}" <"$name" | cut -c 1-64)  $name"; done
}

# with_address SCRIPT: prints the install script, with the release address filled in.
with_address() {
  sed -E "s,^(built_in_address=| *.BuiltInAddress = )'',\1'$address'," "$1"
}

# package_tree PLATFORM FOLDER MANAGER: copies an archive's files, and marks them as managed.
package_tree() {
  rm -rf "$2"
  mkdir -p "$2"
  cp -R "target/stage/ralph-$version-$1"/{bin,share} "$2/"
  rm "$2/share/ralph/files.sha256"
  # `ralph update` reads this, and leaves the install alone.
  echo "$3" >"$2/share/ralph/managed-by"
}
