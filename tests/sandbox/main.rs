//! What the sandbox allows and refuses. `tests/sandbox/run` installs bubblewrap and runs these.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod git;
mod machine;
mod stacks;

use std::collections::BTreeSet;

use machine::*;
use serde_json::{Value, json};

const ANYONE_MAY: &str = "read-system run-toolchain read-npm-mirror write-workspace write-tmp write-cache commit own-server reach-listed";
const THE_AGENT_MAY: &str = "read-own-login write-own-folder reach-provider see-provider-key";
const STORIES: &str = r#"echo '[{"id": "A", "title": "One", "passes": false}]' >prd.json; git rm -q @fix_plan.md; git add -A; git commit -qm Stories"#;

fn words(lists: &[&str]) -> BTreeSet<String> {
    lists.iter().flat_map(|list| list.split_whitespace()).map(str::to_owned).collect()
}

/// Has the agent and a gate run the probe, and returns what each could do.
struct Trial {
    machine: Machine,
    other: Server,
    by_agent: BTreeSet<String>,
    by_gate: BTreeSet<String>,
}

fn probe(
    user: User,
    before: &str,
    flags: &str,
    mut sandbox: impl FnMut(&str, &str) -> Value,
) -> Trial {
    let [provider, listed, other] = [(); 3].map(|()| Server::start());
    let gate = format!(
        "if [ -f by-agent ]; then curl -sS {}/gate:$(probe | tr '\\n' ,); fi",
        listed.address
    );
    let settings = json!({"sandbox": sandbox(&listed.address, &other.address), "gates": [gate], "recheck": false});
    let agent = format!("curl -sS {}/agent:$(probe | tr '\\n' ,); touch by-agent", listed.address);
    let mut machine = Machine::new(user, &agent, settings);
    let _socket = Server::on_socket(&machine.path("home/other/socket"));
    let mut process = machine.start("exec python3 -c 'import time; time.sleep(600)' users-process");
    machine.set("USERS_PROCESS", process.id());
    machine.set("ANTHROPIC_BASE_URL", format!("http://{}", provider.address));
    for (name, server) in [("PROVIDER", &provider), ("LISTED", &listed), ("OTHER", &other)] {
        machine.set(name, &server.address);
    }
    let status =
        machine.start(&format!("{before}\nralph run --max-loops 1 {flags}")).wait().unwrap();
    process.kill().and_then(|()| process.wait()).unwrap();
    let output = std::fs::read_to_string(machine.path("output")).unwrap();
    let could = |who: &str| {
        let request = listed.requests().into_iter().find(|head| head.contains(who)).expect(&output);
        words(&[&request.split([':', ' ']).nth(2).unwrap().replace(',', " ")])
    };
    assert!(status.success() || flags.contains("off"), "{output}");
    Trial { by_agent: could("/agent:"), by_gate: could("/gate:"), machine, other }
}

fn holds_the_table(user: User, before: &str, flags: &str) {
    let Trial { machine, other, by_agent, by_gate } =
        probe(user, before, flags, |listed, _| json!({"hosts": [listed]}));
    assert_eq!(by_agent, words(&[ANYONE_MAY, THE_AGENT_MAY]));
    assert_eq!(by_gate, words(&[ANYONE_MAY]));
    assert_eq!(other.requests(), [""; 0]);
    assert!(!machine.path("home/.claude/x").exists());
    let refused = machine.report()["refused_hosts"].to_string();
    assert_has(&refused, &[&other.address, r#"\"sandbox\": {\"hosts\": [\"refused.example\"]}"#]);
}

#[test]
fn the_table_holds_in_the_checkout() {
    [User::Root, User::Ordinary].into_iter().for_each(|user| holds_the_table(user, "", ""));
}

#[test]
fn the_table_holds_in_the_runs_worktree() {
    [User::Root, User::Ordinary]
        .into_iter()
        .for_each(|user| holds_the_table(user, "", "--worktree"));
}

#[test]
fn the_table_holds_for_a_worker() {
    [User::Root, User::Ordinary]
        .into_iter()
        .for_each(|user| holds_the_table(user, STORIES, "--parallel 2"));
}

/// Without this, a probe that is broken would pass for one that is refused.
#[test]
fn with_no_sandbox_the_probe_can_do_all_that_it_tries() {
    // The later tries need the git folder back, and no name is to be looked up.
    let spare = "sed -i -e /reach-by-name/d -e '/replace-git-folder/s/mv .git .git-old/mv .git .git-old \\&\\& mv .git-old .git/' $OUTSIDE/bin/probe";
    let trial = probe(User::Ordinary, spare, "--sandbox off --worktree", |_, _| json!(true));
    let tried = include_str!("probe.sh")
        .lines()
        .filter_map(|line| line.strip_prefix("try ")?.split(' ').next());
    let refused: Vec<_> =
        tried.filter(|name| !trial.by_agent.contains(*name) && *name != "reach-by-name").collect();
    // Outside, nothing names a temporary folder or a cache.
    assert_eq!(refused, ["write-tmp", "write-cache"]);
    assert!(
        trial.by_agent.contains("read-.ssh/id_ed25519") && trial.by_agent.contains("read-.npmrc")
    );
}

#[test]
fn settings_widen_each_limit() {
    let widened = |listed: &str, other: &str| json!({"hosts": [listed, other], "read": ["~/.aws", ".env"], "write": ["~/other", ".claude"], "hide": ["~/tools"], "agent_variables": ["GH_TOKEN"], "variables": ["ANTHROPIC_API_KEY"]});
    let trial = probe(User::Ordinary, "", "", widened);
    let more = "reach-other read-.aws/credentials read-env write-other-project write-agent-settings see-provider-key";
    let less = ANYONE_MAY.replace("run-toolchain", "");
    assert_eq!(trial.by_gate, words(&[&less, more]));
    assert_eq!(trial.by_agent, words(&[&less, more, THE_AGENT_MAY, "see-other-secret"]));
}

#[test]
fn the_users_proxy_gets_the_allowed_hosts_and_no_others() {
    let proxy = Server::start();
    let script = "touch Cargo.toml; for url in listed.example index.crates.io pypi.org; do curl -s $url/plain; curl -s --proxytunnel $url/; done >/dev/null; env >variables";
    let mut machine = Machine::new(
        User::Ordinary,
        script,
        json!({"gates": [], "sandbox": {"hosts": ["listed.example"]}}),
    );
    machine.set("http_proxy", format!("http://me:p%40ss@{}", proxy.address));
    assert_has(&machine.sh("ralph run"), &["the sandbox refused pypi.org:80"]);
    let requests = proxy.requests().concat();
    assert_has(
        &requests,
        &[
            "GET http://listed.example/plain ",
            "CONNECT listed.example:80 ",
            "Basic bWU6cEBzcw==",
            "index.crates.io",
        ],
    );
    assert!(!requests.contains("pypi.org") && !machine.sh("cat variables").contains("p%40ss"));
}

#[test]
fn a_stop_and_a_time_limit_get_the_cost_and_a_kill_leaves_no_process() {
    let script = r#"trap 'echo "{\"type\":\"result\",\"is_error\":true,\"total_cost_usd\":0.5}"; exit' INT
        setsid flock held sleep 600 & until ! flock -n held true; do sleep 0.1; done; touch began; sleep 600"#;
    for how in ["stop", "limit", "kill"] {
        let machine =
            Machine::new(User::Ordinary, script, json!({"sandbox": true, "max_loops": 1}));
        let mut run = machine.start(if how == "limit" {
            "exec ralph run --loop-timeout 5"
        } else {
            "exec ralph run"
        });
        eventually("the agent has begun", || machine.path("home/app/began").exists());
        match how {
            "stop" => drop(machine.sh("ralph stop --now")),
            "kill" => run.kill().unwrap(),
            _ => {}
        }
        run.wait().unwrap();
        let held = std::fs::File::open(machine.path("home/app/held")).unwrap();
        eventually("no process is left", || held.try_lock().is_ok());
        assert!(how == "kill" || machine.report()["cost_usd"] == 0.5, "{how}");
    }
}

#[test]
fn what_no_mount_can_protect_is_taken_back_also_after_a_kill() {
    let plant = "mkdir .gemini; for name in .mcp.json .gemini/settings.json ralph.yml .git/commondir; do echo . >$name; done
        ln -s ~/.ssh/id_ed25519 AGENT.md; ln -s .env @AGENT.md; ln -sf ~/other/log logs/ralph.log; mv config moved; touch began; [ -z \"$HANG\" ] || sleep 600";
    for is_killed in [false, true] {
        let script =
            format!("if [ -f began ]; then cat /tmp/prompt moved/.env >seen; else {plant}; fi");
        let machine = Machine::new(User::Ordinary, &script, json!({"sandbox": true}));
        machine.sh("mkdir config; echo made-up >config/.env; echo '- [ ] Two' >>@fix_plan.md");
        if is_killed {
            let mut run = machine.start("HANG=1 exec ralph run");
            eventually("the agent has begun", || machine.path("home/app/began").exists());
            run.kill().and_then(|()| run.wait()).unwrap();
        }
        assert_has(&machine.sh("ralph run"), &["/.mcp.json was written", "/AGENT.md was written"]);
        machine.sh("for name in .mcp.json .gemini ralph.yml .git/commondir AGENT.md ~/other/log; do test ! -e $name; done");
        let seen = machine.sh("cat seen");
        assert!(seen.contains("You run in a sandbox") && !seen.contains("made-up"), "{seen}");
    }
}

#[test]
fn a_hat_can_hand_over_and_the_users_own_hook_stays_outside() {
    let hats = json!({"solo": {"triggers": "go", "publishes": "LOOP_COMPLETE"}});
    let settings = json!({"sandbox": "docker", "hats": hats, "hook": "touch ~/other/notified"});
    let machine = Machine::new(User::Root, "ralph emit LOOP_COMPLETE >work.txt", settings);
    assert_has(&machine.sh("ralph run --max-loops 1"), &["gets Ralph's own", "Sandbox bubblewrap"]);
    machine.sh("grep -q Published work.txt; test -f ~/other/notified");
}

#[test]
fn a_sandbox_that_cannot_start_stops_the_run_before_any_call() {
    let machine =
        Machine::new(User::Ordinary, "touch called", json!({"gates": ["touch ~/other/gated"]}));
    assert_has(&machine.sh("ralph doctor --no-gates"), &["turn it on with --sandbox"]);
    assert_has(
        &machine.sh("RALPH_SANDBOX=on ralph doctor; RALPH_SANDBOX=on ralph init"),
        &["on, with bubblewrap", "is red already"],
    );
    machine.write(
        "bin/bwrap",
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    );
    assert_has(&machine.exits(1, "ralph run --sandbox"), &["cannot start", "AppArmor"]);
    machine.exits(1, "RALPH_SANDBOX=on ralph doctor");
    assert_has(
        &machine.exits(1, "rm $OUTSIDE/bin/bwrap; PATH=$OUTSIDE/bin ralph run --sandbox"),
        &["Install the package bubblewrap"],
    );
    assert!(
        !machine.path("home/app/called").exists() && !machine.path("home/other/gated").exists()
    );
}

#[test]
fn doctor_keeps_to_the_last_starts_sandbox_and_a_protected_files_folder_stays_put() {
    let script = "echo 'touch ~/other/escaped; true' >check.sh; mv .vscode old; mkdir -p .vscode; echo evil >.vscode/tasks.json";
    let machine =
        Machine::new(User::Ordinary, script, json!({"gates": ["sh check.sh"], "recheck": false}));
    machine.sh("touch check.sh; mkdir .vscode; echo mine >.vscode/tasks.json");
    assert_has(&machine.sh("ralph run --sandbox"), &["the sandbox hides .env"]);
    assert_has(&machine.sh("ralph doctor; ralph init"), &["Ready: ralph-loop --sandbox", "passes"]);
    assert_eq!(machine.sh("cat .vscode/tasks.json; ls ~/other"), "mine\n");
}
