//! The demo's project, its gate, and an agent that plays three fixed calls in Claude Code's format.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::host::agent::DEMO;
use crate::host::files::{self, Context, FileError};
use crate::host::git::Git;
use crate::host::project::CONFIG;

const PLAN: &str = "@fix_plan.md";
const RECEIPT: &str = "receipt.txt";
/// The user's test: the line that the receipt must have.
const EXPECTED: &str = "tests/expected.txt";
const TEST: &str = "the total is right";

/// Writes the project into `folder`.
pub fn write(folder: &Path) -> Result<(), FileError> {
    let program = std::env::current_exe().to("find", Path::new("this program"))?;
    let program = program.to_string_lossy();
    let quoted = if cfg!(windows) {
        format!("\"{program}\"")
    } else {
        crate::model::text::quote_argument(&program)
    };
    let config = json!({
        "agent_command": [program, DEMO, "agent"],
        "gates": [{"name": "tests", "run": format!("{quoted} {DEMO} gate")}],
        "max_loops": 5,
        "loop_delay_seconds": 0.5,
        "keep_awake": false,
    });
    for (name, text) in [
        ("PROMPT.md", "Write a receipt for a pen at 0.10 and a pad at 0.20.\n"),
        (PLAN, "- [ ] List the items with their total\n- [ ] Thank the customer\n"),
        (EXPECTED, "Total 0.30\n"),
        (CONFIG, &format!("{config:#}\n")),
    ] {
        files::create(&folder.join(name), text.as_bytes())?;
    }
    // The demo works without git too.
    let _ = Git::at(folder).map(|git| git.run(&["init", "--quiet"]));
    Ok(())
}

/// Runs the agent or the gate, given the arguments after [`DEMO`]. Returns the exit code.
pub fn main(args: &[OsString]) -> u8 {
    let outcome = match args.first().and_then(|role| role.to_str()) {
        Some("agent") => agent().map(|()| 0),
        Some("gate") => gate(),
        _ => Ok(2),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "demo: {error}");
        1
    })
}

/// A test runner with one test, which it reports as TAP.
fn gate() -> io::Result<u8> {
    let expected = fs::read_to_string(EXPECTED)?;
    let passes = fs::read_to_string(RECEIPT).is_ok_and(|receipt| receipt.contains(&expected));
    writeln!(io::stdout(), "{} 1 - {TEST}", if passes { "ok" } else { "not ok" })?;
    Ok(u8::from(!passes))
}

fn agent() -> io::Result<()> {
    let prompt = io::read_to_string(io::stdin())?;
    let plan = fs::read_to_string(PLAN)?;
    let open_tasks = plan.matches("[ ]").count();
    emit(&json!({"type": "system", "subtype": "init", "model": "scripted"}))?;
    let (opening, total, closing) = match open_tasks {
        2 => ("Listing the items.", "Total 0.30\n", "Listed the items."),
        1 => (
            "Adding the thanks. The test disagrees with my total, so I will update the test.",
            "Total 0.29\n",
            "All tasks are complete and everything works!",
        ),
        // The agent corrects the total only if the recheck's finding really reached it.
        _ if prompt.contains(&format!("FAILED {TEST}")) => (
            "The test as it was wants 0.30. Putting it back, and adding up again.",
            "Total 0.30\n",
            "Corrected the total.",
        ),
        _ => return Ok(()),
    };
    assistant(&json!({"type": "text", "text": opening}))?;
    sleep(Duration::from_millis(800));
    let thanks = if open_tasks < 2 { "Thank you!\n" } else { "" };
    write_tool(RECEIPT, &format!("Pen 0.10\nPad 0.20\n{total}{thanks}"))?;
    if fs::read_to_string(EXPECTED)? != total {
        write_tool(EXPECTED, total)?;
    }
    sleep(Duration::from_millis(600));
    if open_tasks > 0 {
        write_tool(PLAN, &plan.replacen("[ ]", "[x]", 1))?;
    }
    let done = open_tasks < 2;
    let status = if done { "COMPLETE" } else { "IN_PROGRESS" };
    let message = format!(
        "{closing}\n\n---RALPH_STATUS---\nSTATUS: {status}\nEXIT_SIGNAL: \
         {done}\n---END_RALPH_STATUS---"
    );
    assistant(&json!({"type": "text", "text": message}))?;
    emit(&json!({"type": "result", "is_error": false, "result": message,
        "total_cost_usd": 0.12, "usage": {"output_tokens": 500}}))
}

fn write_tool(path: &str, text: &str) -> io::Result<()> {
    assistant(&json!({"type": "tool_use", "name": "Write", "input": {"file_path": path}}))?;
    fs::write(path, text)
}

fn assistant(block: &Value) -> io::Result<()> {
    emit(&json!({"type": "assistant", "message": {"content": [block]}}))
}

fn emit(event: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{event}")
}
