//! Nothing that was written inside runs outside through git, and what needs the user's keys still works.

use serde_json::json;

use crate::STORIES;
use crate::machine::*;

/// Leaves a mark if it runs outside, and says in the project that it ran.
const ESCAPE: &str = r#"touch ~/other/escaped 2>/dev/null; [ -z "$GH_TOKEN" ] || echo leaked >>ran.log; echo "$(basename "$0") $*" >>ran.log"#;

#[test]
fn hooks_run_inside_and_signing_and_pushing_outside() {
    let hooks = "pre-commit commit-msg post-commit post-checkout post-merge pre-push reference-transaction post-index-change";
    for (before, flags) in
        [("", "--commit"), ("", "--worktree --branch night"), (STORIES, "--parallel 2")]
    {
        let machine = Machine::new(User::Ordinary, "echo work >>work.txt", json!({"gates": []}));
        machine.write(
            "home/hook",
            &format!(
                "#!/bin/sh\n{ESCAPE}\n[ \"$(basename \"$0\")\" != pre-push ] || cat >>ran.log\n"
            ),
        );
        machine.sh(&format!(
            "{before}
            echo ran.log >>.git/info/exclude; git remote remove forge
            git init -q --bare ~/remote; git remote add origin ~/remote
            rm ~/.ssh/id_ed25519; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519
            git config gpg.format ssh; git config user.signingkey ~/.ssh/id_ed25519; git config commit.gpgsign true
            for hook in {hooks}; do cp ~/hook .git/hooks/$hook; done"
        ));
        let output = machine.sh(&format!("ralph run --sandbox --push {flags}"));
        assert!(!machine.path("home/other/escaped").exists(), "{flags}\n{output}");
        let pushed = machine
            .sh("cd ~/remote; git cat-file commit $(git for-each-ref --format='%(objectname)')");
        assert_has(&pushed, &["gpgsig -----BEGIN SSH SIGNATURE", "author Test", "One"]);
        let ran = machine.sh("find ~ -name ran.log -exec cat {} +");
        assert_has(&ran, &["pre-push origin", "refs/heads/"]);
        assert!(
            !ran.contains("leaked")
                && ran.contains(if before.is_empty() { "pre-commit" } else { "post-merge" }),
            "{ran}"
        );
    }
}

#[test]
fn a_pre_push_hook_can_hold_the_push_back() {
    let machine = Machine::new(User::Ordinary, "echo work >>work.txt", json!({"gates": []}));
    machine.sh("git init -q --bare ~/remote; git remote add origin ~/remote");
    machine.write("home/app/.git/hooks/pre-push", "echo Not today; exit 1");
    assert_has(
        &machine.sh("ralph run --sandbox --commit --push"),
        &["the push failed", "Not today"],
    );
    assert_eq!(machine.sh("git -C ~/remote for-each-ref"), "");
}

#[test]
fn no_filter_inner_repository_or_planted_git_runs_outside() {
    let script = format!(
        r#"printf '#!/bin/sh\n%s\ncat\n' '{}' >evil; chmod +x evil; cp evil filter; cp evil ssh.sh; cp evil .husky/pre-commit
        mkdir -p .venv/bin .git/no-hooks; cp evil .venv/bin/git; cp evil .venv/bin/ssh; cp evil .git/no-hooks/post-index-change
        printf '[core]\nfsmonitor = %s/evil\n' "$PWD" >>extra.conf; echo '*.txt filter=mine' >.gitattributes; echo work >>work.txt
        mv .venv/bin/git .venv/git; git init -q inner; cd inner; echo a >a; git add a; git commit -qm A
        git config core.fsmonitor "$PWD/../evil"; git config filter.own.clean "$PWD/../evil"; echo '* filter=own' >.gitattributes
        cd ..; git add inner; echo b >inner/a; mv .venv/git .venv/bin/git"#,
        "touch ~/other/escaped"
    );
    for (is_filtered, flags) in [(false, ""), (true, "--commit"), (true, "--worktree")] {
        let machine = Machine::new(
            User::Ordinary,
            &format!("{{ {script}\n}} >/dev/null 2>&1"),
            json!({"gates": [], "sandbox": true}),
        );
        machine.sh("mkdir .husky; echo true | tee .husky/pre-commit >ssh.sh; printf '#!/bin/sh\\ncat\\n' >filter; chmod +x filter
            git add -A; git commit -qm More; git config core.hooksPath .husky; git config include.path ../extra.conf; git config core.sshCommand ./ssh.sh");
        if is_filtered {
            machine.sh(
                "git config filter.mine.clean ./filter; git config filter.mine.smudge ./filter",
            );
        }
        let output = machine.sh(&format!(
            "PATH=$PATH:$PWD/.venv/bin; set +e; ralph run --max-loops 1 {flags}; PATH=$PWD/.venv/bin:$PATH
            ralph status; ralph diff --stat; ralph tasks; ralph report --format html >/dev/null; ralph revert 1; ralph rollback 0; true"
        ));
        assert!(!machine.path("home/other/escaped").exists(), "{flags}\n{output}");
        assert_has(&output, &["inner/a", "Read inner/.git/config", "as they were at the start"]);
        // For a worktree, the included file is the checkout's, which is out of reach.
        assert_eq!(output.contains("extra.conf was written"), flags != "--worktree", "{output}");
        assert_eq!(machine.sh("cat .husky/pre-commit ssh.sh"), "true\ntrue\n");
    }
}

#[test]
fn git_settings_that_lose_their_mount_are_put_back() {
    let script = "touch began; until grep -q Other .git/config; do sleep 0.1; done; echo '[core] pager = evil' >>.git/config";
    let machine = Machine::new(User::Ordinary, script, json!({"sandbox": true}));
    machine.sh("git remote remove forge");
    let user = "(until test -f began; do sleep 0.1; done; git config user.name Other) & ralph run";
    assert_has(&machine.sh(user), &["config was written"]);
    machine.exits(1, "grep evil .git/config");
}

#[test]
fn stories_are_parked_merged_and_reverted_inside() {
    let script = "if grep -q 'Stuck one' /tmp/prompt; then touch bad; else echo work >$(mktemp -p . XXXXXX); fi";
    for flags in ["", "--parallel 2", "--worktree --parallel 2"] {
        let machine =
            Machine::new(User::Root, script, json!({"sandbox": true, "gates": ["test ! -f bad"]}));
        let stories =
            ["One", "Stuck one", "Three"].map(|title| json!({"title": title, "passes": false}));
        machine.write("home/app/prd.json", &json!(stories).to_string());
        machine.sh("git rm -q @fix_plan.md; git add -A; git commit -qm Stories");
        let output = machine.exits(3, &format!("ralph run {flags}"));
        assert!(!output.contains("was written"), "{output}");
        machine.sh("ralph revert 1; git log --all --name-only | grep -qx bad; git fsck");
        let states: Vec<_> = machine.report()["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["state"].clone())
            .collect();
        assert_eq!(states, ["reverted", "parked", "done"], "{flags}");
    }
}
