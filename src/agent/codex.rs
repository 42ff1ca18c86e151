//! Codex, run as `codex exec --json`.

use std::path::Path;

use super::heard::{Dialect, Failure, Heard};
use super::json::Items;
use super::{Cli, Event, Facts, Listener, Purpose, Request};
use crate::process::Program;
use crate::text;

pub struct Codex;

impl Cli for Codex {
    fn facts(&self) -> &'static Facts {
        &Facts {
            name: "codex",
            package: "@openai/codex",
            login: "codex login",
            keys: &["CODEX_API_KEY"],
            reports_cost: false,
            // In its sandbox `.git` is read-only.
            can_commit: false,
            caution: None,
        }
    }

    fn prepare(&self, request: &Request, program: &mut Program) {
        program.add(["exec", "--json", "--skip-git-repo-check"]);
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if !request.settings.hats.is_empty() {
            // A login shell may set PATH anew, and so lose `ralph emit`.
            program.add(["-c", "allow_login_shell=false"]);
        }
        match request.purpose {
            Purpose::Question { .. } => program.add(["--sandbox", "read-only"]),
            _ if request.settings.skip_permissions => {
                program.add(["--dangerously-bypass-approvals-and-sandbox"])
            }
            Purpose::Work { .. } => program.add(["--sandbox", "workspace-write"]),
        }
    }

    fn listener(&self, _: &Path, _: &str) -> Box<dyn Listener> {
        Dialect { read, conclude: |_, _, _| {}, has_a_last_event: true }.listener()
    }
}

fn read(heard: &mut Heard, event: &Items, events: &mut Vec<Event>) {
    let (kind, item) = (event.get("type").text().unwrap_or_default(), event.get("item").items());
    match (&*kind, &*item.get("type").text().unwrap_or_default()) {
        ("item.completed", "agent_message") => {
            heard.message.clear();
            heard.say(&item.get("text").text().unwrap_or_default(), events);
        }
        ("item.started", "command_execution") => heard.use_tool("Run", &item, events),
        ("item.completed", "command_execution") => {
            let failed = item.get("status").is("failed");
            heard.end_tool(item.get("aggregated_output").text().filter(|_| failed));
        }
        ("item.completed", "file_change") => {
            let first = item.get("changes").list().next().unwrap_or_default();
            heard.use_tool("Edit", &first.items(), events);
        }
        ("turn.completed", _) => {
            let usage = event.get("usage");
            heard.count_tokens(
                usage.get("input_tokens").number(),
                usage.get("output_tokens").number(),
            );
            heard.result = Some(Ok(()));
        }
        ("turn.failed", _) => {
            let message = event.get("error").get("message").text().unwrap_or_default();
            heard.result = Some(Err(Failure::saying(&message)));
        }
        // These also announce retries, so only `turn.failed` is the end.
        ("error", _) => {
            let message = event.get("message").text().unwrap_or_default();
            events.push(Event::Doing(text::one_line(&message, 200)));
            heard.retrying = Some(Failure::saying(&message));
        }
        _ => {}
    }
}
