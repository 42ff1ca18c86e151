# shellcheck shell=bash
# A Wine prefix of our own. Source it after tools.sh.

# A prefix for every Wine command, which children inherit. Debian's Wine reserves no addresses, so
# now and then a heap placed at random covers one that Windows fixes, and a start fails with error 1359.
steady='setarch --addr-no-randomize'

# start_wine FOLDER: makes a fresh prefix there. Call stop_wine when done.
start_wine() {
  need_packages wine wine64 gcc-mingw-w64-x86-64-win32 util-linux
  if ! $steady true; then
    echo "warning: this system forbids '$steady', so Wine may fail at random with error 1359" >&2
    steady='env'
  fi
  export WINEPREFIX=$1 WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe=d' LC_ALL=C.UTF-8
  mkdir -p "$WINEPREFIX"
  # Wine's services must not inherit a pipe, or whoever reads it would wait for ever.
  wineserver --persistent </dev/null >/dev/null 2>&1
  $steady timeout 300 wineboot --init </dev/null >/dev/null 2>&1
  local missing=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
  [[ -f $missing ]] || x86_64-w64-mingw32-gcc -shared -o "$missing" installers/lib/wine-random.c -ladvapi32
}

stop_wine() {
  [[ -z ${WINEPREFIX:-} ]] || wineserver --kill || true
}
