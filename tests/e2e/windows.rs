//! What is different on Windows.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;

use serde_json::json;

use crate::scratch::*;

#[test]
fn claude_cmd_is_found_through_pathext_and_gates_go_through_cmd() {
    let project = Project::no_git(2, &[task()]);
    let script = project.outside("script.json");
    // npm puts a shell script of the bare name beside its `.cmd`.
    write_file(&project.outside("npm/claude"), "#!/bin/sh\nexit 1\n");
    write_file(
        &project.outside("npm/claude.cmd"),
        &format!("@echo off\r\n\"{AGENT}\" play \"{}\" %*\r\n", script.display()),
    );
    project.write(PLAN, "- [ ] 读取\r\n- [ ] Part 2\r\n");
    project.configure(json!({"gates": ["if exist src\\part_2.txt (exit 0) else (exit 7)"]}));
    let mut command = project.prepare("ralph-loop -MaxLoops 5");
    command.env_remove("RALPH_AGENT_COMMAND").env("PATH", project.outside("npm"));
    project.run_command(&mut command).exits(0).prints("claude.cmd").prints("exit code 7");
    assert!(project.call(1).contains("读取") && project.call(1).contains("Bash(git commit *)"));
    assert_eq!(project.read(PLAN), "- [x] 读取\r\n- [x] Part 2\r\n");
}

#[test]
fn a_reader_that_holds_a_state_file_open_stops_nothing() {
    const SHARE_READ: u32 = 1;
    let project = Project::no_git(2, &[task()]);
    project.run("ralph-loop -m 1").exits(4);
    let path = project.root.join(".ralph_status.json");
    let reader = File::options().read(true).share_mode(SHARE_READ).open(path).unwrap();
    let run = project.start("ralph-loop -MaxCallsPerHour 1");
    project.await_state("waiting");
    drop(reader);
    project.run("ralph stop").exits(0);
    run.finish().exits(130);
    assert!(project.read(".ralph_status.json").contains("interrupted"));
}

#[test]
fn files_deeper_than_260_characters_count_as_work() {
    let deep = format!("{}part.txt", "很长的目录-a-long-folder/".repeat(14));
    let project = Project::no_git(1, &[json!([{"write": [deep, "text"]}, tick(), answer(true)])]);
    project.run("ralph-loop").exits(0);
    assert_eq!(project.per_call("files"), json!([1]));
    assert_eq!(fs::read(project.root.join(deep)).unwrap(), b"text");
}
