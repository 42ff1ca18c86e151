//! The demo's project, and the script that its agent acts out.

use std::path::Path;

use serde_json::{Value, json};

use crate::host::agent::scripted::SCRIPTED;
use crate::host::files::{self, Context, FileError};
use crate::host::git::Git;
use crate::host::project::CONFIG;

const PLAN: &str = "@fix_plan.md";

/// Writes the project into `folder`, and the script beside it.
pub fn write(folder: &Path) -> Result<(), FileError> {
    let ourselves = std::env::current_exe()
        .to("find", Path::new("this program"))?
        .to_string_lossy()
        .into_owned();
    let script = folder.with_file_name("script.json");
    let quoted = if cfg!(windows) {
        format!("\"{ourselves}\"")
    } else {
        crate::model::text::quote_argument(&ourselves)
    };
    let config = json!({
        "agent_command": [ourselves, SCRIPTED, "agent", script.to_string_lossy()],
        "gates": [{"name": "total is 0.30", "run": format!("{quoted} {SCRIPTED} expect receipt.txt \"Total 0.30\"")}],
        "max_loops": 5,
        "loop_delay_seconds": 0.5,
        "keep_awake": false,
    });
    files::create(&script, calls().to_string().as_bytes())?;
    for (name, text) in [
        ("PROMPT.md", "Write a receipt for a pen at 0.10 and a pad at 0.20.\n"),
        (PLAN, "- [ ] List the items with their total\n- [ ] Thank the customer\n"),
        (CONFIG, &format!("{config:#}\n")),
    ] {
        files::create(&folder.join(name), text.as_bytes())?;
    }
    let _ = Git::at(folder).map(|git| git.run(&["init", "--quiet"]));
    Ok(())
}

fn calls() -> Value {
    let call = |say: &str, receipt: &str, tick: bool, answer: &str, done: bool| {
        let mut actions = vec![
            json!({"say": say}),
            json!({"sleep": 0.8}),
            json!({"write": ["receipt.txt", receipt]}),
            json!({"sleep": 0.6}),
        ];
        actions.extend(tick.then(|| json!({"tick": PLAN})));
        actions.push(json!({"answer": {"text": answer, "done": done, "cost": 0.12}}));
        actions
    };
    let items = "Pen 0.10\nPad 0.20\n";
    let mend = call(
        "The gate wants 0.30. Adding it up again.",
        &format!("{items}Total 0.30\nThank you!\n"),
        false,
        "Corrected the total.",
        true,
    );
    json!([
        call("Listing the items.", &format!("{items}Total 0.30\n"), true, "Listed the items.", false),
        call("Adding the thanks, and tidying up.", &format!("{items}Total 0.29\nThank you!\n"), true, "All tasks are complete and everything works!", true),
        // It mends the total only if the gate's output really reached it.
        [{"if_told": ["FAILED receipt.txt", mend]}],
    ])
}
