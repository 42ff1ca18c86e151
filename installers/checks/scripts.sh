# shellcheck shell=bash disable=SC2154,SC2016
# install.sh, install.ps1 in PowerShell for Linux, and `ralph update` on what they install.

need_packages curl
need_conda pwsh powershell
publish linux-x86_64
releases=$www/linux-x86_64

with_sh() { as_user "$home" ${first:+PATH="$first:/usr/bin:/bin"} sh "$dist/install.sh" "$@"; }
with_pwsh() {
  as_user "$home" ${first:+PATH="$first:/usr/bin:/bin"} POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off \
    "$tools/pwsh/bin/pwsh" -NonInteractive "$@"
}
# PowerShell wraps its errors at the terminal's width, unless they are caught.
with_ps1() { with_pwsh -NoProfile -CommandWithArgs "try { Invoke-Expression (\"& '$dist/install.ps1' \" + \$args) } catch { \"\$_\"; exit 1 }" "${@/#--/-}"; }

# Only the final release is there to be fetched.
candidates=$scratch/candidates
cp -R "$scratch/www/linux-x86_64/good" "$candidates"
sed -i 'p; s/99.0.0/&-rc.1/' "$candidates/SHA256SUMS"

for script in sh ps1; do
  home="$scratch/$script 用户" first=
  # Another tool keeps its files in the same folder.
  mkdir -p "$home"/.ralph/{bin,templates}
  echo theirs | tee "$home"/.ralph/{ralph_loop.sh,bin/ralph-stats,templates/PROMPT.md} "$home/.ralph/bin/ralph-loop" >/dev/null
  printf 'alias l=ls' >"$home/.bashrc"
  exits 1 "$script: will not overwrite another tool's command" "with_$script" && said 'not installed by this script'
  rm "$home/.ralph/bin/ralph-loop"
  cp -R "$home/.ralph" "$scratch/theirs-$script"
  for bad in corrupt:checksum cut:checksum unchecked:SHA256SUMS; do
    exits 1 "$script: refuses a release that is ${bad%:*}" "with_$script" --from "$releases/${bad%:*}" && said "${bad#*:}"
  done
  check "$script: and has changed nothing" diff -r "$home/.ralph" "$scratch/theirs-$script"

  check "$script: installs from an address" "with_$script" --from "$releases/good"
  check "$script: the commands work" commands_work "$home/.ralph/bin"
  check "$script: has man pages and completions" has_manuals "$home/.ralph/share"
  check "$script: copies the templates" cmp templates/fix_plan.md "$home/.ralph/templates/fix_plan.md"
  echo mine | tee "$home/.ralph/templates/AGENT.md" >"$scratch/theirs-$script/templates/AGENT.md"
  first=$scratch/other
  mkdir -p "$first" && install -m 755 /dev/null "$first/ralph"
  check "$script: installs again, from its own folder, and warns of a namesake" "with_$script" && said "$first/ralph"
  first=
  if [[ $script == sh ]]; then
    start_up=$home/.bashrc
    check "sh: a new shell finds it" as_user "$home" bash -c 'source ~/.bashrc; ralph-loop --version'
  else
    start_up=$home/.config/powershell/profile.ps1
    check "ps1: a new shell finds it, and completes a flag" with_pwsh -Command 'ralph completions powershell | Out-String | Invoke-Expression
      foreach ($typed in "ralph-loop --max-l", "ralph-loop -maxl", "ralph run -MaxLoops 5 -Work", "ralph report -F", "ralph-import a.md -Off") {
        (TabExpansion2 $typed $typed.Length).CompletionMatches.CompletionText
      }' && said --max-loops && said -MaxLoops && said -Worktree && said -Format && said -Offline
  fi
  check "$script: is on PATH once" test "$(grep -c .ralph/bin "$start_up")" = 1
  exits 1 "$script: with no user's name" grep -F "$home" "$start_up"

  for bad in corrupt cut unchecked; do
    exits 1 "update: refuses a release that is $bad" as_user "$home" "$home/.ralph/bin/ralph" update --from "$releases/$bad" && said checksum
  done
  exits 1 'update: and has replaced nothing' are_newer "$home/.ralph/bin"
  check 'update: takes a good release' as_user "$home" RALPH_RELEASE_URL="$releases/good" "$home/.ralph/bin/ralph" update && said 99.0.0
  check 'update: has replaced all five' are_newer "$home/.ralph/bin"

  check "$script: uninstalls" "with_$script" --uninstall
  check "$script: leaves just the other tool's files, and the template that the user changed" diff -r "$home/.ralph" "$scratch/theirs-$script"
  exits 1 "$script: and nothing on PATH" grep -rF .ralph/bin "$home"
  check "$script: and the user's own lines" grep -x 'alias l=ls' "$home/.bashrc"

  built=target/cross/x86_64-unknown-linux-gnu/release
  check "$script: installs built commands under a prefix" "with_$script" --from "$built" --prefix "$scratch/prefix-$script"
  check "$script: the commands work" commands_work "$scratch/prefix-$script/bin"
  check "$script: uninstalls from the prefix" "with_$script" --uninstall --prefix "$scratch/prefix-$script"
  check "$script: leaves nothing there" has_no_files "$scratch/prefix-$script"

  shared=$scratch/shared-$script
  mkdir -p "$shared"/{elsewhere,share/man/man1,share/ralph} && ln -s elsewhere "$shared/bin"
  echo 'a .pkg' >"$shared/share/ralph/managed-by"
  exits 1 "$script: leaves a package's install alone" "with_$script" --prefix "$shared" && said 'by a .pkg'
  rm "$shared/share/ralph/managed-by"
  check "$script: prefers a release to its candidate" "with_$script" --from "$candidates" --prefix "$shared"
  printf unlisted >>"$shared/bin/ralph-loop"
  check "$script: mends an update that was cut short" "with_$script" --prefix "$shared"
  check "$script: uninstalls from shared folders" "with_$script" --uninstall --prefix "$shared"
  check "$script: and leaves the user's link and folder" test -L "$shared/bin" -a -d "$shared/share/man/man1"
  check "$script: and no file" has_no_files "$shared/elsewhere" "$shared/share"
done

check "ps1: edits a Windows PATH, and keeps the other entries as written" with_pwsh -NoProfile -Command "
  \$script = (Get-Command '$dist/install.ps1').ScriptBlock.Ast"'
  Invoke-Expression $script.Find({ $args[0].Name -eq "Edit-PathList" }, $true).Extent.Text
  $env:USERPROFILE = "C:\Users\A"; $bin = "C:\Users\A\.ralph\bin"; $was = "%TOOLS%\x;;C:\y;"
  $now = Edit-PathList $was $bin $true
  $now; if ((Edit-PathList $now $bin $true) -cne $now -or (Edit-PathList $now $bin $false) -cne $was) { exit 1 }' &&
  said '%USERPROFILE%\.ralph\bin;%TOOLS%\x;;C:\y;'

# The second address fails part of the way through.
for release in good corrupt; do
  home=$scratch/piped-$release
  check "ps1: piped into iex, a release that is $release leaves the shell as it was" with_pwsh -NoProfile -Command "
    \$env:RALPH_RELEASE_URL = '$releases/$release'; \$text = Get-Content -Raw '$dist/install.ps1'"'
    function Get-State {
      Get-Variable -Scope Global | Where-Object Name -notin "?", "Error", "before", "StackTrace", "PSItem", "_" |
        ForEach-Object { "$($_.Name)=$($_.Value)" }
      Get-ChildItem Function:, Alias: | Where-Object { -not $_.Source } | ForEach-Object Name
      Get-ChildItem Env: | ForEach-Object { "$($_.Name)=$($_.Value)" }
      "$([Net.ServicePointManager]::SecurityProtocol) $PWD"
    }
    $From = $Prefix = $Commands = $Uninstall = "mine"
    $before = Get-State
    try { $text | Invoke-Expression } catch { "$_" }
    if (Compare-Object $before (Get-State) | ForEach-Object { Write-Warning $_; $_ }) { exit 1 } else { exit 0 }'
  if [[ $release == good ]]; then check 'ps1: and the commands work' commands_work "$home/.ralph/bin"; else said checksum; fi
done

home=$scratch/checkout
check 'sh: builds and installs a checkout' as_user "$home" PATH="$PATH" CARGO_HOME="${CARGO_HOME:-$HOME/.cargo}" \
  RUSTUP_HOME="${RUSTUP_HOME:-$HOME/.rustup}" CARGO_NET_OFFLINE=true sh installers/install.sh
check 'sh: the commands work' commands_work "$home/.ralph/bin"
home=$scratch/checkout-ps1
check 'ps1: builds and installs a checkout' as_user "$home" PATH="$PATH" CARGO_HOME="${CARGO_HOME:-$HOME/.cargo}" \
  RUSTUP_HOME="${RUSTUP_HOME:-$HOME/.rustup}" CARGO_NET_OFFLINE=true pwsh -NoProfile installers/install.ps1
check 'ps1: the commands work' commands_work "$home/.ralph/bin"
