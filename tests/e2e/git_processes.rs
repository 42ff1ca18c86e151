//! Whatever git runs for Ralph has an owner and a time limit.

use serde_json::json;

use crate::modes::*;
use crate::scratch::*;
use crate::stories::hook;

const HANG: &str = r#""$AGENT" hold "$OUTSIDE/orphan""#;

#[track_caller]
fn assert_nothing_is_left(project: &ModeProject) {
    assert!(!project.orphan_is_alive());
    let files = files_under(&project.root.join(".git"));
    assert_eq!(files.iter().find(|path| path.ends_with("index.lock")), None);
}

#[test]
fn a_hook_that_hangs_is_ended_at_the_gates_time_limit() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({"gate_timeout_seconds": 5}), &[""]);
        hook(&project, "pre-commit", &once(HANG));
        project.run_loop("").exits(0);
        assert!(project.call(2).contains("timed out"));
        assert_eq!(project.committed("src/part_1.txt"), "part 1\n");
        assert_nothing_is_left(&project);
    });
}

#[test]
fn a_stop_during_a_hook_leaves_no_lock_and_the_next_start_commits() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &[""]);
        hook(&project, "pre-commit", &once(&format!("trap '' INT TERM; {HANG}")));
        let run = project.start_loop("");
        project.await_orphan();
        project.run("ralph stop --now").exits(0);
        run.finish().exits(130);
        assert_nothing_is_left(&project);
        project.run_loop("").exits(0);
        assert_eq!(project.committed("src/part_1.txt"), "part 1\n");
    });
}

#[test]
fn what_a_hook_leaves_running_is_ended() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &[""]);
        let leave = format!(r#"({HANG} &); "$AGENT" await "$OUTSIDE/orphan.held""#);
        let name = if mode == Mode::Worker { "post-merge" } else { "post-commit" };
        hook(&project, name, &once(&leave));
        project.run_loop("").exits(0);
        assert_nothing_is_left(&project);
    });
}

#[test]
fn hooks_in_an_ignored_folder_run_as_husky_installs_them() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({}), &["", "touch LICENCE"]);
        project.write(".husky/pre-commit", "test -f LICENCE || ! echo needs a licence\n");
        project.write(".husky/_/.gitignore", "*\n");
        project.commit();
        let shim = r#"sh -e "$(dirname "$(dirname "$0")")/pre-commit""#;
        write_script(&project.root.join(".husky/_/pre-commit"), shim);
        project.git("config core.hooksPath .husky/_");
        project.run_loop("").exits(0);
        assert!(project.call(2).contains("needs a licence"));
        assert_eq!(project.git("ls-files LICENCE"), "LICENCE\n");
    });
}

#[test]
fn a_rollback_that_is_cut_off_can_be_typed_again_and_undone() {
    in_each_mode(|mode| {
        for signal in ["TERM", "KILL"] {
            let project = mode.project(1, json!({}), &["echo new >notes.txt"]);
            project.run_loop("").exits(0);
            project.write(".git/info/attributes", "notes.txt filter=slow\n");
            let filter = format!("mkdir ../once && '{AGENT}' hold ../orphan; cat");
            let mut config = project.command("git");
            project.run_command(config.args(["config", "filter.slow.smudge", &filter])).exits(0);
            let rollback = project.start("ralph rollback 0");
            project.await_orphan();
            rollback.signal(signal);
            assert_ne!(rollback.finish().code, 0);
            project.run("ralph rollback 0").exits(0);
            assert_nothing_is_left(&project);
            assert_eq!((&*project.read("notes.txt"), project.has("src")), ("old\n", false));
            project.run("ralph rollback --undo").exits(0);
            assert_eq!(
                project.read("notes.txt") + &project.read("src/part_1.txt"),
                "new\npart 1\n"
            );
        }
    });
}
