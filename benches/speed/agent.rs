//! An agent that answers at once, played by the benchmark's binary. It logs each call's times.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

pub fn act(action: &str, outside: &Path) {
    let now = || UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let began = now();
    let prompt = io::read_to_string(io::stdin()).unwrap();
    let name = if matches!(action, "slow" | "long" | "clash" | "build") {
        format!("{began}.txt")
    } else {
        "work.txt".to_owned()
    };
    fs::write(name, format!("{began}\n").repeat(10)).unwrap();
    match action {
        "tick" | "build" => tick(),
        "retest" => {
            for test in fs::read_dir("tests").unwrap() {
                let mut file = File::options().append(true).open(test.unwrap().path()).unwrap();
                writeln!(file, "# looked at again").unwrap();
            }
            tick();
        }
        "talk" => {
            drop(io::copy(&mut File::open(outside.join("transcript")).unwrap(), &mut io::stdout()))
        }
        "slow" => std::thread::sleep(Duration::from_secs(3)),
        "long" => std::thread::sleep(Duration::from_secs(30)),
        "clash" => {
            std::thread::sleep(Duration::from_secs(3));
            clash(&prompt, outside);
        }
        _ => {}
    }
    let (peak_kb, before) = (ralphs_peak_kb().unwrap_or("0".to_owned()), now());
    // `git status` is timed here, on the same tree and under the same load as the next pause.
    if action == "tick" {
        assert!(Command::new("git").arg("status").output().unwrap().status.success());
    }
    let status = now() - before;
    let block = "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: false\n---END_RALPH_STATUS---";
    println!("{}", json!({"type": "result", "result": block, "total_cost_usd": 0.01}));
    let mut log = File::options().append(true).create(true).open(outside.join("calls")).unwrap();
    log.write_all(format!("{began} {} {peak_kb} {status}\n", now()).as_bytes()).unwrap();
}

fn tick() {
    let plan = fs::read_to_string("@fix_plan.md").unwrap();
    fs::write("@fix_plan.md", plan.replacen("[ ]", "[x]", 1)).unwrap();
}

/// The first two calls each make one of two files, and the call that is told of a merge mends that.
fn clash(prompt: &str, outside: &Path) {
    if prompt.contains("Ralph has merged them into your tree") {
        fs::remove_file("right").unwrap();
    } else if let Some(name) =
        ["left", "right"].into_iter().find(|it| File::create_new(outside.join(it)).is_ok())
    {
        fs::write(name, "").unwrap();
    }
}

/// Returns Ralph's peak memory. Ralph is this process's grandparent, with the guardian in between.
/// In the sandbox it cannot be seen.
pub fn ralphs_peak_kb() -> Option<String> {
    let field = |pid: &str, name: &str| {
        let text = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        Some(text.split(name).nth(1)?.split_whitespace().next()?.to_owned())
    };
    field(&field(&field("self", "PPid:")?, "PPid:")?, "VmHWM:")
}

/// Repeats a recording of the real CLI up to `bytes`, with a source file as each tool's output.
pub fn transcript(bytes: usize) -> String {
    let recording = include_str!("../../tests/recordings/claude/tool-write-commit.stdout.jsonl");
    let output = json!(include_str!("project.rs"));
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
