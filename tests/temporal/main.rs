//! Stories on workers, through a real Temporal server. Each worker has a home and a state folder of
//! its own, and shares only `origin` with the run. `tests/temporal/run` installs the server.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[expect(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/scratch.rs"]
mod scratch;
mod server;

use std::process::Command;

use scratch::*;
use serde_json::{Value, json};
use server::Server;

const KEY: &str = "made-up-key-9f8e7d6c5b4a";

struct Team {
    server: Server,
    project: Project,
}

struct Worker {
    running: Running,
    machine: Project,
}

impl Team {
    fn new(stories: usize, calls: &[Value]) -> Self {
        let (server, project) = (Server::start(), Project::empty());
        let story = |n| json!({"id": format!("S{n}"), "title": format!("Make the part {n}"), "passes": false});
        project.write(
            "prd.json",
            &json!({"stories": Vec::from_iter((1..=stories).map(story))}).to_string(),
        );
        project.write("old.txt", "");
        project.configure(json!({"gates": ["test ! -e broken"], "temporal": {"address": server.address, "heartbeat_timeout_seconds": 30}}));
        project.script(calls);
        project.git("init -q -b main");
        project.commit();
        project.git("init -q --bare ../origin.git");
        project.git(&format!("remote add origin {}", project.outside("origin.git").display()));
        Self { server, project }
    }

    /// The run's machine has no agent, so every call that is made is a worker's.
    fn run(&self, flags: &str) -> Command {
        let mut command = self.project.prepare(&format!("ralph-loop {flags}"));
        command.env("RALPH_AGENT_COMMAND", "no-such-agent");
        command
    }

    fn start(&self, flags: &str) -> Running {
        self.project.spawn(&mut self.run(flags))
    }

    fn worker(&self, name: &str, adjust: impl Fn(&mut Command)) -> Worker {
        let (machine, origin) = (Project::empty(), self.project.outside("origin.git"));
        std::fs::remove_file(machine.home.join(".gitconfig")).unwrap();
        let mut command = machine.prepare(&format!(
            "ralph worker --name {name} --temporal {} --repo {}",
            self.server.address,
            origin.display()
        ));
        let agent = json!([AGENT, "play", self.project.outside("script.json")]);
        command
            .env("RALPH_AGENT_COMMAND", agent.to_string())
            .env("ANTHROPIC_API_KEY", KEY)
            .env("RALPH_RETRY_DELAY_SECONDS", "1");
        adjust(&mut command);
        Worker { running: machine.spawn(&mut command), machine }
    }

    fn await_machines(&self, wanted: &[&str]) {
        eventually("the status names the machines", || {
            let machines = column(&self.project.status()["workers"], "machine");
            wanted.iter().all(|name| machines.as_array().unwrap().contains(&json!(name)))
        });
    }

    fn remote_refs(&self) -> String {
        self.project.git("ls-remote origin") + &self.project.git("for-each-ref refs/ralph/calls")
    }

    /// Every call's history, with its payloads as text.
    fn histories(&self) -> String {
        let listed: Value = self.server.ask(&["workflow", "list", "-o", "json"]).parse().unwrap();
        let show = |it: &Value| {
            self.server.ask(&[
                "workflow",
                "show",
                "--detailed",
                "-w",
                it["execution"]["workflowId"].as_str().unwrap(),
            ])
        };
        listed.as_array().unwrap().iter().map(show).collect()
    }
}

fn story(first: &[Value]) -> Value {
    json!([first, &[json!({"write": ["{story}.txt", "call {n}\n"]}), answer(true)]].concat())
}

fn until_released() -> Value {
    json!({"run": [AGENT, "await", "{outside}/go"]})
}

#[test]
fn six_stories_outlast_a_worker_the_server_and_the_run_being_killed() {
    let mut team = Team::new(6, &[story(&[until_released(), json!({"say": KEY})])]);
    let (first, second) = (team.worker("ash", |_| {}), team.worker("birch", |_| {}));
    let running = team.start("--parallel 3 --max-cost 40");
    team.await_machines(&["ash", "birch"]);
    eventually("both agents are at work", || team.project.calls() == 2);

    drop(first);
    team.server.restart();
    drop(running);
    write_file(&team.project.outside("go"), "");
    let _third = team.worker("cedar", |_| {});
    team.start("--parallel 3 --max-cost 40")
        .finish()
        .exits(0)
        .prints("the worker on ash has gone silent");

    let project = &team.project;
    assert_eq!(project.calls(), 7);
    assert_eq!(project.git("log --format=%s").matches("feat: [").count(), 6);
    assert_eq!(
        (project.git("status --porcelain"), team.remote_refs()),
        (String::new(), String::new())
    );
    assert_eq!(pick(&project.report(), &["cost_usd", "calls_of_unknown_cost"]), json!([1.5, 1]));
    project.run("ralph report").exits(0).prints(", on birch");
    let number = project.report()["calls"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["machine"] == "birch")
        .unwrap()["call"]
        .clone();
    project
        .run(&format!("ralph log {number}"))
        .exits(0)
        .prints("on birch")
        .prints("[masked]")
        .omits(KEY);
    let histories = team.histories();
    assert_has(&histories, &["heartbeat_timeout"]);
    [KEY, "Make the part", "Worked."].iter().for_each(|text| assert_lacks(&histories, text));
    assert!(second.machine.home.join(".ralph/workers").exists());
}

#[test]
fn a_call_that_ends_while_the_server_is_down_is_not_lost() {
    let mut team = Team::new(1, &[story(&[until_released()])]);
    let _worker = team.worker("ash", |_| {});
    let running = team.start("--parallel 2");
    team.await_machines(&["ash"]);
    team.server.kill();
    write_file(&team.project.outside("go"), "");
    eventually("the result is pushed", || team.remote_refs().contains("/result"));
    team.server.restart();
    running.finish().exits(0);
    assert_eq!((team.project.calls(), team.project.read("S1.txt")), (1, "call 1\n".to_owned()));
}

#[test]
fn a_run_says_that_no_worker_has_come_and_a_stop_cancels_its_calls() {
    let half = json!([{"write": ["half.txt", ""]}, {"orphan": "{outside}/orphan"}, hang()]);
    let team = Team::new(2, &[half, story(&[json!({"run": ["cp", "half.txt", "{story}.seen"]})])]);
    let (project, running) = (&team.project, team.start("--parallel 2"));
    eventually("the run says so", || {
        project.has("logs/ralph.log")
            && project.read("logs/ralph.log").contains("no worker has come")
    });
    let _worker = team.worker("ash", |_| {});
    project.await_orphan();
    project.run("ralph stop --now").exits(0);
    running.finish().exits(130);
    assert_eq!(
        (project.calls(), project.orphan_is_alive(), team.remote_refs()),
        (1, false, String::new())
    );

    // What the stopped call had done goes to the next call for its story.
    team.start("--parallel 2").finish().exits(0);
    assert_eq!(project.git("ls-files *.seen").lines().count(), 1);
}

#[test]
fn a_worker_keeps_to_its_own_limits_and_login() {
    let logged_out = json!([result(json!({"is_error": true, "result": "Not logged in · Please run /login"})), {"exit": 1}]);
    let team = Team::new(3, &[logged_out, story(&[])]);
    let (project, running) = (&team.project, team.start("--parallel 3"));
    team.worker("ash", |_| {}).running.finish().exits(1).prints("Log the agent in");
    let limited = team.worker("birch", |command| {
        _ = command.env("RALPH_MAX_CALLS_PER_HOUR", "1").arg("--jobs=2")
    });
    eventually("one story is done", || project.status()["tasks"]["done"] == 1);
    let _free = team.worker("cedar", |_| {});
    running.finish().exits(0).prints("the worker on ash cannot go on");
    let mut machines: Vec<String> = serde_json::from_value(project.per_call("machine")).unwrap();
    machines.sort();
    assert_eq!(machines, ["ash", "birch", "cedar", "cedar"]);
    limited.running.signal("INT");
    limited.running.finish().exits(130).prints("the hourly limit of 1 call is reached");
}

#[test]
fn a_late_result_is_ignored() {
    let team = Team::new(1, &[story(&[until_released()]), story(&[])]);
    let (project, slow) = (&team.project, team.worker("ash", |_| {}));
    let running = project
        .spawn(team.run("--parallel 2").env("RALPH_TEMPORAL_HEARTBEAT_TIMEOUT_SECONDS", "8"));
    team.await_machines(&["ash"]);
    eventually("the agent is at work", || project.calls() == 1);
    slow.running.signal("STOP");
    let _other = team.worker("birch", |_| {});
    running.finish().exits(0);
    write_file(&project.outside("go"), "");
    slow.running.signal("CONT");
    slow.running.signal("INT");
    slow.running.finish().prints("ended too late");
    assert_eq!(
        (project.read("S1.txt"), team.remote_refs()),
        ("call 2\n".to_owned(), String::new())
    );
}

#[test]
fn the_workers_sandbox_holds_and_no_secret_file_travels() {
    let script = "ls -a > seen.txt; echo x > id_rsa; rm old.txt; chmod +x seen.txt; echo x > $HOME/escaped; test -e ready && touch was-ready";
    let team = Team::new(1, &[json!([{"run": ["sh", "-c", script]}, answer(true)])]);
    let (project, calls) = (&team.project, team.project.outside("script.calls"));
    project.write(".git/info/exclude", ".env\n");
    project.write(".env", "mine");
    std::fs::create_dir(&calls).unwrap();
    let sandbox = json!({"read": [project.outside("script.json"), AGENT], "write": [calls]});
    let worker =
        team.worker("ash", |command| _ = command.env("RALPH_SANDBOX", sandbox.to_string()));
    let mut run = team.run("--parallel 2");
    project
        .run_command(run.env("RALPH_WORKTREE_SETUP", "touch ready"))
        .exits(0)
        .prints("were not sent back: id_rsa");
    assert_eq!(
        project.git("ls-files"),
        ".ralph_config.json\nprd.json\nprogress.txt\nseen.txt\nwas-ready\n"
    );
    assert_has(&project.git("ls-files -s seen.txt"), &["100755"]);
    assert_lacks(&project.read("seen.txt"), ".env");
    assert!(!worker.machine.home.join("escaped").exists());
}

#[test]
fn a_wrong_set_up_is_named_before_any_call() {
    let mut team = Team::new(1, &[]);
    let project = &team.project;
    project.run_command(&mut team.run("--parallel 1")).exits(1).prints("Add --parallel N");
    project
        .run_command(team.run("--parallel 2").env("TEMPORAL_NAMESPACE", "nowhere"))
        .exits(1)
        .prints("Check TEMPORAL_NAMESPACE");
    project.write(".env", "mine");
    project.commit();
    project.run_command(&mut team.run("--parallel 2")).exits(1).prints("they hold .env");
    project.git("reset -q --hard HEAD^");
    team.server.kill();
    team.start("--parallel 2").finish().exits(1).prints("cannot use the Temporal server");
    team.worker("ash", |_| {}).running.finish().exits(1).prints("cannot use the Temporal server");
}

#[test]
fn a_broken_worker_is_named_costs_nothing_and_leaves_the_calls_to_others() {
    let team = Team::new(2, &[story(&[])]);
    let running = team
        .project
        .spawn(team.run("--parallel 2").env("RALPH_WORKTREE_SETUP", "test -z \"$BROKEN\""));
    let _broken = team.worker("ash", |command| {
        _ = command.env("BROKEN", "1").env("RALPH_RETRY_DELAY_SECONDS", "600")
    });
    let log =
        || std::fs::read_to_string(team.project.root.join("logs/ralph.log")).unwrap_or_default();
    eventually("the run names the reason", || log().contains("on ash, worktree_setup failed"));
    let _sound = team.worker("birch", |_| {});
    running.finish().exits(0);
    assert_eq!(
        pick(&team.project.report(), &["cost_usd", "calls_of_unknown_cost"]),
        json!([0.5, 0])
    );
    assert!(team.project.events("call_began").len() <= 4);
}

#[test]
fn a_start_without_temporal_gives_up_the_calls_that_a_kill_left() {
    let team = Team::new(1, &[story(&[])]);
    let (project, running) = (&team.project, team.start("--parallel 2"));
    eventually("the call is queued", || team.server.ask(&["workflow", "list"]).contains("Running"));
    drop(running);
    project.write("local.json", r#"{"temporal": {"address": null}}"#);
    project.run("ralph-loop --parallel 2 --config local.json").exits(0).prints("are given up");
    assert_eq!((project.calls(), team.remote_refs()), (1, String::new()));
}
