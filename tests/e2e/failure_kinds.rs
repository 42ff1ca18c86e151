//! A failure is transient, the task's or the set-up's, and its kind decides what happens.
//! Also what counts as cost and as progress when a call does not report them.

use std::time::Duration;

use serde_json::json;

use crate::modes::*;
use crate::scratch::*;
use crate::stories::hook;

#[track_caller]
fn assert_one_call_was_enough(project: &ModeProject) {
    assert_eq!((project.calls(), &*project.committed("src/part_1.txt")), (1, "part 1\n"));
}

#[test]
fn an_index_lock_that_is_held_for_some_seconds_is_waited_for() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &[r#"touch "$CHECKOUT/.git/index.lock""#]);
        let run = project.start_loop("");
        eventually("the lock is taken", || project.has(".git/index.lock"));
        std::thread::sleep(Duration::from_secs(3));
        std::fs::remove_file(project.root.join(".git/index.lock")).unwrap();
        run.finish().exits(0);
        assert_one_call_was_enough(&project);
    });
}

#[test]
fn a_worker_survives_a_set_up_that_fails_once_and_a_stale_lock_in_its_worktree() {
    let settings = json!({"worktree_setup": r#"! mkdir "$OUTSIDE/failed""#});
    let lock = r#"touch "$(git rev-parse --git-path index.lock)""#;
    let project = Mode::Worker.project(1, settings, &[lock]);
    project.run_loop("").exits(0);
    assert!(project.outside("failed").exists());
    assert_one_call_was_enough(&project);
}

#[test]
fn an_agent_that_is_missing_for_a_moment_is_tried_again() {
    in_each_mode(|mode| {
        let calls = [r#"mv "$OUTSIDE/agent" "$OUTSIDE/updating""#, ""];
        let project = mode.project(2, json!({"retry_delay_seconds": 1}), &calls);
        let agent = project.outside("agent");
        std::os::unix::fs::symlink(AGENT, &agent).unwrap();
        let argv = json!([agent, "play", project.outside("script.json")]);
        let run =
            project.spawn(project.loop_command("").env("RALPH_AGENT_COMMAND", argv.to_string()));
        eventually("Ralph misses the agent", || {
            let journal = || std::fs::read_to_string(project.journal(1));
            project.calls() == 1 && journal().unwrap().contains("is missing")
        });
        std::fs::rename(project.outside("updating"), agent).unwrap();
        run.finish().exits(0);
        assert_eq!((project.calls(), &project.status()["loop"]), (2, &json!(2)));
    });
}

/// Other systems refuse such a name.
#[cfg(target_os = "linux")]
#[test]
fn a_file_name_that_is_not_utf8_does_not_stop_the_run() {
    in_each_mode(|mode| {
        let make = r#"echo text >"$(printf 'caf\351.txt')""#;
        let project = mode.project(2, json!({"gates": ["test ! -f src/part_2.txt"]}), &[make]);
        project.run_loop("").exits(3);
        assert_eq!(project.git("ls-tree --name-only main").matches(r"caf\351.txt").count(), 1);
    });
}

/// Starts four times: if the failure counted as a refuted claim, three would park the story.
#[track_caller]
fn assert_each_start_stops(project: &ModeProject, advice: &str) {
    for _ in 0..4 {
        project.run_loop("").exits(1).prints(advice);
    }
    assert_eq!(project.git("for-each-ref refs/ralph/parked"), "");
    assert_lacks(&project.git("log --format=%s main"), "Part 1");
}

#[test]
fn a_commit_msg_hook_that_refuses_stops_the_run_until_commit_message_is_set() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &[""]);
        hook(&project, "commit-msg", r#"grep -q '^APP-7 ' "$1""#);
        assert_each_start_stops(&project, "commit_message");
        project.configure(json!({"commit_message": "APP-7 {title}"}));
        project.run_loop("").exits(0);
        assert_eq!(project.git("log -1 --format=%s"), "APP-7 Part 1\n");
        assert_one_call_was_enough(&project);
    });
}

#[test]
fn a_signing_failure_stops_the_run_and_loses_nothing() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &[""]);
        project.git("config commit.gpgsign true");
        project.git("config gpg.program false");
        assert_each_start_stops(&project, "cannot sign");
        project.git("config commit.gpgsign false");
        project.run_loop("").exits(0);
        assert_one_call_was_enough(&project);
    });
}

#[test]
fn a_project_whose_folder_has_moved_stops_the_run_and_is_not_recreated() {
    in_each_mode(|mode| {
        let project = mode.project(2, json!({}), &[r#"mv "$CHECKOUT" "$OUTSIDE/moved""#]);
        project.run_loop("").exits(1).prints("the project's folder");
        assert_eq!((project.calls(), project.root.exists()), (1, false));
    });
}

#[test]
fn calls_that_report_no_cost_count_against_the_budget_as_an_estimate() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &[]);
        project.script(&[json!([work(), result(json!({"result": "Worked."}))])]);
        project.run_loop("--max-cost 8").exits(4).prints("estimated");
        let status = project.status();
        assert_eq!([&status["cost_usd"], &status["estimated_cost_usd"]], [0.0, 8.0]);
        assert!((2..=4).contains(&project.calls()), "{} calls", project.calls());
    });
}

#[test]
fn logs_that_the_agent_clis_hooks_write_are_not_progress() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &[]);
        let logs = [".claude/logs/tools.jsonl", "logs/post_tool_use.json"];
        let [first, second] = logs.map(|name| json!({"write": [name, "call {n}\n"]}));
        project.script(&[json!([first, second, answer(false)])]);
        project.run_loop("-m 5").exits(3);
        assert_eq!(project.calls(), 3);
    });
}

/// A worker's worktree has no ignored files.
#[test]
fn commits_in_an_ignored_inner_repository_are_progress() {
    in_modes(&[Mode::Checklist, Mode::Story], |mode| {
        let project = mode.project(1, json!({}), &[]);
        project.write(".git/info/exclude", "app/\n");
        project.git("init -q app");
        let commit = shell("cd app; echo {n} >code; git add code; git commit -qm Code");
        project.script(&[json!([commit, answer(false)])]);
        project.run_loop("-m 4").exits(4);
        assert_eq!(project.status()["circuit"]["counts"]["no_progress"], 0);
    });
}
