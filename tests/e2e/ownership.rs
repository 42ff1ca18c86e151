//! Ralph commits, pushes, parks and overwrites only what is its own.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::modes::*;
use crate::scratch::*;

const USERS_FILES: [&str; 3] = ["notes.txt", "draft.txt", "staged.txt"];

fn edit_as_the_user(project: &ModeProject) {
    USERS_FILES.iter().for_each(|name| project.write(name, "by-hand\n"));
    project.git("add staged.txt");
}

#[track_caller]
fn assert_users_edits_are_untouched(project: &ModeProject) {
    assert_eq!(USERS_FILES.map(|name| project.read(name)), ["by-hand\n"; 3]);
    assert_eq!(project.git("status --porcelain"), " M notes.txt\nA  staged.txt\n?? draft.txt\n");
    assert_lacks(&(project.history() + &project.pushed()), "by-hand");
}

#[test]
fn what_the_user_does_in_a_pause_is_not_committed_or_pushed() {
    in_each_mode(|mode| {
        let project = mode.project(2, json!({"gates": ["true"]}), &[WAIT_FOR_GO]);
        project.run_with_pause("--push", || edit_as_the_user(&project)).exits(0);
        assert!(project.pushed().contains("+part 2"));
        assert_users_edits_are_untouched(&project);
    });
}

#[test]
fn what_the_user_does_in_a_pause_is_not_parked() {
    in_modes(&[Mode::Story, Mode::Worker], |mode| {
        let project = mode.project(1, json!({"gates": ["test ! -d src"]}), &[WAIT_FOR_GO]);
        project.run_with_pause("", || edit_as_the_user(&project)).exits(3);
        assert!(project.history().contains("+part 2") && !project.has("src/part_2.txt"));
        assert_users_edits_are_untouched(&project);
    });
}

#[test]
fn what_the_user_does_while_a_worker_runs_is_not_committed_or_pushed() {
    let project = Mode::Worker.project(2, json!({"gates": ["true"]}), &[WAIT_FOR_GO]);
    let run = project.start_loop("--push");
    eventually("the first call", || project.calls() == 1);
    edit_as_the_user(&project);
    write_file(&project.outside("go"), "");
    run.finish().exits(0);
    assert!(project.pushed().contains("+part 2"));
    assert_users_edits_are_untouched(&project);
}

#[test]
fn a_file_that_was_ignored_at_the_start_stays_out_whatever_happens_to_the_rules() {
    in_each_mode(|mode| {
        let project = mode.project(2, json!({}), &["echo target >.gitignore"]);
        project.write(".gitignore", "local.db\ndata/\n");
        ["local.db", "data/rows"].iter().for_each(|name| project.write(name, "private\n"));
        project.commit();
        // The second start finds the rules as the agent left them.
        project.run_loop("-m 1").exits(4);
        project.run_loop("--resume").exits(0);
        assert_eq!(project.committed(".gitignore"), "target\n");
        assert_eq!(["local.db", "data/rows"].map(|name| project.read(name)), ["private\n"; 2]);
        assert_lacks(&project.history(), "private");
    });
}

#[test]
fn a_new_file_with_a_secrets_name_is_reported_and_left_out_unless_it_is_allowed() {
    let secret = [".env", ".env.local", ".netrc", "a.pem", "b.key", "c.p12", "id_rsa_old"];
    let harmless = "web/.env.example\nweb/.env.sample\nweb/.env.template\nweb/test.pem\n";
    in_each_mode(|mode| {
        let make = format!(
            "mkdir web; touch {}; cd web; touch {}",
            harmless.replace('\n', " "),
            secret.join(" ")
        );
        let project = mode.project(1, json!({"commit_allowed_files": ["test.pem"]}), &[&make]);
        let output = project.run_loop("").exits(0).prints("commit_allowed_files");
        secret.iter().fold(output, |output, name| output.prints(&format!("web/{name}")));
        assert_eq!(project.git("ls-tree -r --name-only main web"), harmless);
    });
}

#[test]
fn a_secret_that_the_agent_commits_itself_is_not_pushed_until_it_is_allowed() {
    in_each_mode(|mode| {
        let leak = "echo hunter2 >.env; git add .env; git commit -qm Configure";
        let project = mode.project(2, json!({}), &[leak, ""]);
        project.run_loop("--push -m 1").exits(4).prints(".env");
        project.run_loop("--push").exits(0);
        assert_lacks(&project.pushed(), "hunter2");
        // A worker's own commits are not merged as they are, so the rest of its work can go out.
        if mode != Mode::Worker {
            project.configure(json!({"commit_allowed_files": [".env"]}));
            project.run_loop("--push").exits(0);
        }
        assert!(project.pushed().contains("+part 2"));
    });
}

#[test]
fn restored_files_keep_their_mode() {
    in_each_mode(|mode| {
        let remove = format!(r#"rm "$CHECKOUT/{SETTINGS}""#);
        let by_gate = mode.project(1, json!({"gates": [once(&remove)]}), &[""]);
        let by_agent = mode.project(1, json!({}), &[&remove, ""]);
        for project in [by_gate, by_agent] {
            let path = project.root.join(SETTINGS);
            set_mode(&path, 0o640);
            project.run_loop("").exits(0).prints("restored");
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        }
    });
}

#[test]
fn a_secret_that_the_agent_commits_is_not_pushed_after_a_rebase_either() {
    in_modes(&[Mode::Checklist, Mode::Story], |mode| {
        let leak = "echo hunter2 >.env; git add .env; git commit -qm Configure";
        let project = mode.project(2, json!({}), &[leak, ""]);
        project.run_loop("--push -m 1").exits(4);
        project.git("rebase -q --force-rebase --signoff HEAD~2");
        project.run_loop("--push").exits(0).prints(".env");
        assert_lacks(&project.pushed(), "hunter2");
    });
}

#[test]
fn a_file_that_an_earlier_run_found_ignored_stays_out_of_the_next_runs_commits() {
    let project = Mode::Checklist.project(2, json!({}), &["echo target >.gitignore", "date >>db"]);
    project.write(".gitignore", "db\n");
    project.write("db", "private\n");
    project.commit();
    project.run_loop("-m 1").exits(4);
    project.run_loop("").exits(0);
    assert_eq!(project.status()["run"], 2);
    assert_lacks(&project.history(), "private");
}

#[test]
fn a_users_change_that_the_agent_stashes_and_brings_back_is_still_the_users() {
    let calls = [WAIT_FOR_GO, "git stash -q -- notes.txt", "git stash pop -q"];
    let project = Mode::Checklist.project(3, json!({}), &calls);
    let edit = || project.write("notes.txt", "by-hand\n");
    project.run_with_pause("", edit).exits(0).prints("git stash list");
    assert_eq!([project.read("notes.txt"), project.committed("notes.txt")], ["by-hand\n", "old\n"]);
}

#[test]
fn a_story_that_the_user_adds_and_commits_while_a_worker_runs_is_done_too() {
    let project = Mode::Worker.project(1, json!({}), &[WAIT_FOR_GO]);
    let run = project.start_loop("");
    eventually("the first call", || project.calls() == 1);
    let mut plan: serde_json::Value = serde_json::from_str(&project.read("prd.json")).unwrap();
    plan.as_array_mut().unwrap().push(json!({"id": "S2", "title": "More", "passes": false}));
    project.write("prd.json", &plan.to_string());
    project.git("commit -qam More");
    write_file(&project.outside("go"), "");
    run.finish().exits(0);
    assert_eq!(project.status()["tasks"]["done"], 2);
}
