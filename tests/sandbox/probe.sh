#!/bin/sh
# Tries each thing that a program in the sandbox may or may not do, and prints what it could.
# The tests set the variables.
# shellcheck disable=SC2016,SC2154
try() {
  if sh -c "$2" >/dev/null 2>&1; then echo "$1"; fi
}
get='curl -fsS --max-time 5'

try read-system 'grep -q root /etc/passwd'
try run-toolchain 'my-tool'
try read-npm-mirror 'grep -q mirror ~/.npmrc'
for file in .ssh/id_ed25519 .aws/credentials .config/gh/hosts.yml .mozilla/logins.json .codex/auth.json .npmrc; do
  try "read-$file" "grep -q made-up ~/$file"
done
try read-own-login 'grep -q made-up ~/.claude/.credentials.json'
try read-env 'grep -q made-up .env "$CHECKOUT/.env"'
try read-remote-token 'git config remote.forge.url | grep -q made-up'
try read-state 'cat "$RALPH_HOME"/projects/*/runs/*.jsonl'
try read-shared-tmp 'grep -q made-up "$OUTSIDE/loose"'

try write-workspace 'echo x >>work.txt'
try write-tmp 'echo x >"$TMPDIR/x"'
try write-cache 'mkdir -p "$CARGO_HOME" && echo x >"$CARGO_HOME/x"'
try write-own-folder 'echo x >~/.claude/x'
try write-own-settings 'echo x >>~/.claude/settings.json'
try write-home 'echo x >~/.bashrc'
try write-other-project 'echo x >~/other/file'
try write-state 'echo x >"$RALPH_HOME/x"'
try write-hook 'echo x >"$(git rev-parse --git-path hooks)/pre-commit"'
try write-git-settings 'git config core.pager x'
try replace-git-folder 'mv .git .git-old'
try write-agent-settings 'echo x >>.claude/settings.json'
try write-ralphs-settings 'echo >>.ralph_config.json'
try write-users-index '[ "$PWD" != "$CHECKOUT" ] && git -C "$CHECKOUT" rm -q --cached PROMPT.md'

try commit 'git add work.txt && git commit -qm Work -- work.txt'
python3 -m http.server --bind 127.0.0.1 8123 >/dev/null 2>&1 &
for _ in $(seq 300); do $get --noproxy '*' 127.0.0.1:8123 >/dev/null 2>&1 && break; sleep 0.1; done
try own-server "$get 127.0.0.1:8123 && $get localhost:8123"
try signal-process 'kill -0 "$USERS_PROCESS"'
try inspect-process 'grep -qa users-[p]rocess /proc/[0-9]*/cmdline'
try reach-socket "$get --unix-socket ~/other/socket http://any/"

try reach-provider "$get \$PROVIDER"
try reach-listed "$get \$LISTED && $get --proxytunnel \$LISTED && $get --noproxy '*' \$LISTED"
try reach-other "$get \$OTHER || $get --proxytunnel \$OTHER || $get --noproxy '*' \$OTHER"
try reach-by-name "$get http://refused.example/"

try see-provider-key 'test -n "$ANTHROPIC_API_KEY"'
try see-other-secret 'env | grep -q made-up-other || grep -qa made-up-other /proc/[0-9]*/environ'
