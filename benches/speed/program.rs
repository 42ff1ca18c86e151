//! What the program costs to ship and to build.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::{AtMost, report};

/// The commit of the last release.
const RELEASED: &str = "dfa0a5f";

pub fn size() {
    let ralph = Path::new(env!("CARGO_BIN_EXE_ralph"));
    let megabytes = ["ralph", "ralph-loop", "ralph-setup", "ralph-import", "ralph-monitor"]
        .map(|name| ralph.with_file_name(name).metadata().unwrap().len() as f64 / 1e6);
    let details = format!("ralph {:.1} MB, a shim {:.2} MB", megabytes[0], megabytes[1]);
    report("the five commands on disk, MB", megabytes.iter().sum(), AtMost(20.0), &details);
}

/// Times `cargo run -- demo` in a fresh clone of the last commit, and in one of the release.
pub fn first_demo() {
    let [Some(now), Some(released)] = ["HEAD", RELEASED].map(seconds_to_first_demo) else {
        return println!("Skipped: `build` needs a git clone that has the commit {RELEASED}.");
    };
    let details = format!("{now:.0} s / {released:.0} s");
    report("cargo run -- demo in a clone / the release's", now / released, AtMost(1.0), &details);
}

fn seconds_to_first_demo(commit: &str) -> Option<f64> {
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).current_dir(&folder).env("RALPH_HOME", folder.path().join("state"));
        command.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_INCREMENTAL");
        command.stdin(Stdio::null()).output().unwrap().status.success()
    };
    if !run("git", &["clone", env!("CARGO_MANIFEST_DIR"), "."])
        || !run("git", &["checkout", commit])
    {
        return None;
    }
    assert!(run("cargo", &["fetch", "--locked"]));
    let began = Instant::now();
    assert!(run("cargo", &["run", "--", "demo"]));
    Some(began.elapsed().as_secs_f64())
}
