# shellcheck shell=bash disable=SC2154
# The MSI and the zip, under Wine, which has no git.

need_packages wixl msitools p7zip-full python3 procps
need_conda pwsh powershell
start_wine "$scratch/wine"
on_windows() {
  ${steady:?} env -i PATH=/usr/bin:/bin HOME="$scratch" LC_ALL=C.UTF-8 WINEPREFIX="$WINEPREFIX" WINEDEBUG=-all \
    WINEDLLOVERRIDES="$WINEDLLOVERRIDES" RALPH_HOME='C:\state' ANTHROPIC_API_KEY=made-up timeout 120 "$@"
}
windows() { on_windows wine "$@"; }
users_path() { windows reg query 'HKCU\Environment' /v PATH; }
installed_ralphs() { windows uninstaller --list | grep -c Ralph || true; }
# Wine's own `tasklist` lists nothing, but each Windows process is also a Linux process.
is_running() {
  local pid
  for pid in $(pgrep -f "$1"); do grep -qsF "WINEPREFIX=$WINEPREFIX" "/proc/$pid/environ" && return; done
  return 1
}

msi=$dist/ralph-$version-windows-x86_64.msi
windows reg add 'HKCU\Environment' /v PATH /d 'C:\npm' /f >/dev/null
check 'msi: needs no administrator' msiinfo suminfo "$msi" && said 'Source: 10'
check 'msi: installs' windows msiexec /i "$msi" /qn
check 'msi: adds to PATH' users_path && said 'C:\npm;' && said 'Programs\Ralph\bin'
programs=$(echo "$WINEPREFIX"/drive_c/users/*/AppData/Local/Programs)
templates=${programs%/AppData/*}/.ralph/templates
check 'msi: copies the templates' test -f "$templates/PROMPT.md"
echo mine >"$templates/AGENT.md"
for command in "${commands[@]}"; do
  check "msi: $command is found by name" windows cmd /c "$command" --version && said "$command $version"
done
exits 1 'msi: update leaves it to Windows Installer' windows cmd /c ralph update && said .msi

# The agent is a `.cmd`, as npm makes them, around the tests' scripted agent, which no installer has.
agent=$WINEPREFIX/drive_c/npm project="$WINEPREFIX/drive_c/我的 项目"
mkdir -p "$agent" "$project"
# In a subshell, so that the later checks keep their own Rust and build folder.
(
  need_windows_rust
  cargo build --locked --target "$windows_target" --features scripted-agent --bin scripted-agent
  cp "$CARGO_TARGET_DIR/$windows_target/debug/scripted-agent.exe" "$agent/agent.exe"
)
printf '@echo off\r\nC:\\npm\\agent.exe play C:\\npm\\script.json %%*\r\n' >"$agent/claude.cmd"
printf 'Build it.\r\n' >"$project/PROMPT.md"
printf -- '- [ ] 读取\r\n- [ ] 解析\r\n' >"$project/@fix_plan.md"
printf '%s\n' '{"loop_delay_seconds": 0, "gates": ["if exist part_2.txt (exit 0) else (exit 1)"]}' >"$project/.ralph_config.json"
echo '[[{"write": ["part_{n}.txt", "{n}"]}, {"tick": "@fix_plan.md"}, {"answer": {"text": "", "done": true, "cost": 0.1}}]]' >"$agent/script.json"
pushd "$project" >/dev/null || exit
check 'ralph-loop -MaxLoops 5 finishes a plan' windows cmd /c ralph-loop -MaxLoops 5
said claude.cmd && said 'no git repository' && said 'gate red' && said 'and 1 gate passed'

printf -- '- [ ] Hang\r\n' >>@fix_plan.md
echo '[[{"orphan": "../orphan{n}"}, {"sleep": 300}]]' >"$agent/script.json"
exits 4 'a call times out' windows cmd /c ralph-loop -MaxLoops 1 -LoopTimeout 8 && said 'timed out'
check 'its grandchild had started' test -f ../orphan3.held
exits 1 'and is gone' is_running agent.exe

check 'a background run starts' windows cmd /c ralph-loop -Background
check 'its agent is at work' windows 'C:\npm\agent.exe' await ../orphan4.held
check 'the list of processes shows it' is_running agent.exe
exits 1 'a second run is refused' windows cmd /c ralph-loop && said 'another run holds this project'
check 'ralph stop ends it' windows cmd /c ralph stop -Now
exits 1 'with its agent' is_running agent.exe

exits 130 'Ctrl-C in a console ends a run' on_windows python3 "$OLDPWD/installers/checks/ctrl_c.py" ../orphan5.held wine ralph-loop
exits 1 'with its agent' is_running agent.exe
popd >/dev/null || exit

installers/windows/package 99.0.0 "$scratch/newer.msi"
check 'msi: upgrades' windows msiexec /i "$scratch/newer.msi" /qn
check 'msi: as one product' test "$(installed_ralphs)" = 1
check 'msi: that is on PATH once' test "$(users_path | grep -o 'Ralph.bin' | wc -l)" = 1
check 'msi: and runs' windows cmd /c ralph-loop --version
check 'msi: uninstalls' windows msiexec /x "$scratch/newer.msi" /qn
check 'msi: leaves no folder' test ! -e "$programs/Ralph"
check 'msi: and only the template that the user changed' test "$(cat "$templates"/* && ls -A "$templates")" = $'mine\nAGENT.md'
check 'msi: and no product' test "$(installed_ralphs)" = 0
check "msi: keeps the user's PATH" users_path && said 'C:\npm'
check 'msi: less its own entry' test "$(users_path | grep -c Ralph)" = 0

publish windows-x86_64
prefix=$WINEPREFIX/drive_c/zip
install_ps1=(as_user "$scratch/home" POWERSHELL_TELEMETRY_OPTOUT=1 "$tools/pwsh/bin/pwsh" -NoProfile "$dist/install.ps1" -Platform windows-x86_64 -Prefix "$prefix" -NoModifyPath)
check 'zip: install.ps1 installs it' "${install_ps1[@]}"
check 'zip: the demo runs' windows "$prefix/bin/ralph.exe" demo
for bad in corrupt cut unchecked; do
  exits 1 "zip: update refuses a release that is $bad" windows "$prefix/bin/ralph.exe" update -From "$www/windows-x86_64/$bad" && said checksum
done
check 'zip: the running ralph.exe replaces itself' windows "$prefix/bin/ralph.exe" update -From "$www/windows-x86_64/good" && said 99.0.0
check 'zip: and the other four' are_newer "$prefix/bin"
check 'zip: install.ps1 uninstalls it' "${install_ps1[@]}" -Uninstall
check 'zip: leaves nothing' has_no_files "$prefix"
