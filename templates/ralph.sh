#!/bin/sh
# Works through this project's stories. Usage: scripts/ralph/ralph.sh [MAX_LOOPS] [FLAGS]
# The flags are those of ralph-loop, which does the work.
set -eu
if ! command -v ralph-loop >/dev/null; then
  echo 'error: ralph-loop is not on PATH. Install Ralph, or add its folder to PATH' >&2
  exit 1
fi
case ${1:-} in
  '' | -*) ;;
  *[!0-9]*)
    echo "error: $1 is not a number. Give the number of loops first, and then any flags" >&2
    exit 2
    ;;
  *) set -- --max-loops "$@" ;;
esac
# This may be a link to the script, in another folder.
script=$0
while [ -L "$script" ]; do
  CDPATH='' cd -P -- "$(dirname -- "$script")"
  script=$(readlink "./${script##*/}")
done
CDPATH='' cd -P -- "$(dirname -- "$script")/../.."
exec ralph-loop "$@"
