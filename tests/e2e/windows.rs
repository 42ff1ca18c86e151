//! What is different on Windows.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;

use serde_json::json;

use crate::scratch::*;

#[test]
fn claude_cmd_is_found_through_pathext_and_gates_go_through_cmd() {
    let scratch = Scratch::plain(2, &[task()]);
    let script = scratch.outside("script.json");
    // npm puts a shell script of the bare name beside its `.cmd`.
    put(&scratch.outside("npm/claude"), "#!/bin/sh\nexit 1\n");
    put(
        &scratch.outside("npm/claude.cmd"),
        &format!("@echo off\r\n\"{AGENT}\" play \"{}\" %*\r\n", script.display()),
    );
    scratch.write(PLAN, "- [ ] 读取\r\n- [ ] Part 2\r\n");
    scratch.configure(json!({"gates": ["if exist src\\part_2.txt (exit 0) else (exit 7)"]}));
    let mut command = scratch.prepare("ralph-loop -MaxLoops 5");
    command.env_remove("RALPH_AGENT_COMMAND").env("PATH", scratch.outside("npm"));
    scratch.spawn(&mut command).finish().exits(0).says("claude.cmd").says("exit code 7");
    assert!(scratch.call(1).contains("读取") && scratch.call(1).contains("Bash(git commit *)"));
    assert_eq!(scratch.read(PLAN), "- [x] 读取\r\n- [x] Part 2\r\n");
}

#[test]
fn a_reader_that_holds_a_state_file_open_stops_nothing() {
    const SHARE_READ: u32 = 1;
    let scratch = Scratch::plain(2, &[task()]);
    scratch.run("ralph-loop -m 1").exits(4);
    let path = scratch.project.join(".ralph_status.json");
    let reader = File::options().read(true).share_mode(SHARE_READ).open(path).unwrap();
    let run = scratch.start("ralph-loop -MaxCallsPerHour 1");
    scratch.await_state("waiting");
    drop(reader);
    scratch.run("ralph stop").exits(0);
    run.finish().exits(130);
    assert!(scratch.read(".ralph_status.json").contains("interrupted"));
}

#[test]
fn files_deeper_than_260_characters_count_as_work() {
    let deep = format!("{}part.txt", "很长的目录-a-long-folder/".repeat(14));
    let scratch = Scratch::plain(1, &[json!([{"write": [deep, "text"]}, tick(), answer(true)])]);
    scratch.run("ralph-loop").exits(0);
    assert_eq!(scratch.per_call("files"), json!([1]));
    assert_eq!(fs::read(scratch.project.join(deep)).unwrap(), b"text");
}
