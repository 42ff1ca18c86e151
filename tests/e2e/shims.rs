//! The four commands that only start `ralph`. Every other test of `ralph-loop` goes through one too.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::scratch::*;

fn built(name: &str) -> PathBuf {
    Path::new(RALPH).with_file_name(format!("{name}{EXE_SUFFIX}"))
}

#[test]
fn each_shim_has_its_own_name_and_the_text_that_installers_look_for() {
    for name in ["ralph-loop", "ralph-setup", "ralph-import", "ralph-monitor"] {
        Project::empty().run(&format!("{name} --version")).exits(0).prints(name);
        let bytes = fs::read(built(name)).unwrap();
        let has = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
        assert!(has(env!("CARGO_PKG_DESCRIPTION")), "{name}");
        assert!(!has("RALPH_STATUS"), "{name} holds the whole program");
    }
}

#[test]
fn arguments_and_the_exit_code_pass_through_unchanged() {
    let goal = r#"Say "hi" to C:\a b\ & 100%PATH% $HOME 你好 \"#;
    let project = Project::no_git(1, &[idle()]);
    project.run_command(project.prepare("ralph-loop -m 1").arg(goal)).exits(4);
    assert_has(&project.call(1), &[goal]);
    project.run("ralph-loop --no-such-flag").exits(2).prints("Usage: ralph-loop");
}

#[test]
fn a_background_run_outlives_the_shim_and_does_not_hold_its_output_open() {
    let project = Project::no_git(1, &[json!([orphan(), hang()])]);
    let output = project.prepare("ralph-loop --background -m 3").output().unwrap();
    assert!(output.status.success());
    project.await_orphan();
    assert_eq!(project.status()["state"], "running");
    project.run("ralph stop --now").exits(0);
    project.run("ralph status").prints("ralph-loop --background");
}

#[test]
fn a_shim_without_ralph_says_so_and_never_starts_itself() {
    let project = Project::empty();
    // Links, since Linux refuses to run a file that another test's child may hold open for writing.
    let folder = tempfile::tempdir_in(built("ralph").parent().unwrap()).unwrap();
    for name in ["ralph-loop", "ralph"] {
        let alone = folder.path().join(format!("{name}{EXE_SUFFIX}"));
        fs::hard_link(built("ralph-loop"), &alone).unwrap();
        let mut command = project.command(alone.to_str().unwrap());
        project.run_command(&mut command).exits(1).prints("The two must be in one folder");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_link_to_a_shim_becomes_a_run_of_that_name_and_gets_signals() {
    let project = Project::no_git(1, &[json!([orphan(), hang()])]);
    let link = project.outside("overnight");
    std::os::unix::fs::symlink(built("ralph-loop"), &link).unwrap();
    let run = project.spawn(&mut project.command(link.to_str().unwrap()));
    project.await_orphan();
    let name = fs::read_to_string(format!("/proc/{}/comm", run.child.id())).unwrap();
    assert_eq!(name, "ralph-loop\n");
    run.signal("TERM");
    run.finish().exits(130);
}
