//! The benchmark's own program as an instant agent. It notes when each call begins and ends.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

pub fn act(part: &str, outside: &Path) {
    let now = || UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let began = now();
    io::copy(&mut io::stdin(), &mut io::sink()).unwrap();
    let name = if part == "slow" { format!("{began}.txt") } else { "work.txt".to_owned() };
    fs::write(name, format!("{began}\n").repeat(10)).unwrap();
    match part {
        "tick" => {
            let plan = fs::read_to_string("@fix_plan.md").unwrap();
            fs::write("@fix_plan.md", plan.replacen("[ ]", "[x]", 1)).unwrap();
        }
        "talk" => {
            drop(io::copy(&mut File::open(outside.join("transcript")).unwrap(), &mut io::stdout()))
        }
        "slow" => std::thread::sleep(Duration::from_secs(3)),
        _ => {}
    }
    let (peak_kb, before) = (ralphs_peak_kb(), now());
    // Timed here, so that it meets the same tree and the same load as the pause that follows.
    if part == "tick" {
        assert!(Command::new("git").arg("status").output().unwrap().status.success());
    }
    let status = now() - before;
    let block = "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: false\n---END_RALPH_STATUS---";
    println!("{}", json!({"type": "result", "result": block, "total_cost_usd": 0.01}));
    let mut log = File::options().append(true).create(true).open(outside.join("calls")).unwrap();
    log.write_all(format!("{began} {} {peak_kb} {status}\n", now()).as_bytes()).unwrap();
}

/// Its parent is the guardian, and that one's is Ralph.
pub fn ralphs_peak_kb() -> String {
    let field = |pid: &str, name: &str| {
        let about = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        about.split(name).nth(1).unwrap().split_whitespace().next().unwrap().to_owned()
    };
    field(&field(&field("self", "PPid:"), "PPid:"), "VmHWM:")
}

/// A recording of the real CLI at work, over and over, with a file's worth of output from each tool.
pub fn transcript(bytes: usize) -> String {
    let recording = include_str!("../../tests/recordings/claude/tool-write-commit.stdout.jsonl");
    let output = json!(include_str!("lab.rs"));
    let steps: String =
        (recording.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()))
            .filter(|event| event["type"] == "assistant" || event["type"] == "user")
            .map(|mut event| {
                if event["type"] == "user" {
                    event["message"]["content"][0]["content"] = output.clone();
                }
                format!("{event}\n")
            })
            .collect();
    steps.repeat(bytes / steps.len())
}
