//! Claude Code, run as `claude -p` with its output as a stream of JSON events.

mod account;
mod failure;
mod permissions;
mod reader;
pub mod servers;
#[cfg(test)]
mod tests;
mod transcript;
mod unreadable;

use std::path::Path;

pub use account::Account;
pub use permissions::protected_folder;

use super::{Capabilities, Cli, OutputParser, Purpose, Request, Transcriber};
use crate::host::process::CommandSpec;
use crate::model::settings::{Gate, Settings};

pub const LOGIN_STATUS: [&str; 2] = ["auth", "status"];

pub struct Claude;

impl Cli for Claude {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "claude",
            package: "@anthropic-ai/claude-code",
            login: "claude auth login",
            keys: &[],
            reports_cost: true,
            can_commit: true,
            caution: None,
        }
    }

    fn prepare(&self, request: &Request, program: &mut CommandSpec) {
        // A background task keeps the process alive, and silent, for ten minutes after its result.
        program.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        // With this, the CLI would sit out a usage limit itself, and so run into our timeout.
        program.env.push(("CLAUDE_CODE_RETRY_WATCHDOG", None));
        program.add(["-p", "--output-format", "stream-json", "--verbose"]);
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if let Some(left) = request.budget {
            program.add(["--max-budget-usd", &left.dollars().to_string()]);
        }
        match request.purpose {
            Purpose::Work { gates, hat, unreadable } => {
                program.add(["--disallowedTools", &permissions::denied(hat, unreadable).join(",")]);
                add_permissions(program, request.settings, gates);
            }
            Purpose::Question { schema } => program.add([
                "--tools",
                "",
                "--strict-mcp-config",
                "--no-session-persistence",
                "--json-schema",
                schema,
            ]),
        }
    }

    fn transcriber(&self) -> Option<Transcriber> {
        Some(transcript::transcribe)
    }

    fn parser(&self, root: &Path, _: &str) -> Box<dyn OutputParser> {
        Box::new(reader::StreamParser::new(root))
    }
}

fn add_permissions(program: &mut CommandSpec, settings: &Settings, gates: &[Gate]) {
    if settings.skip_permissions {
        return program.add(["--dangerously-skip-permissions"]);
    }
    program
        .add(["--permission-mode", if settings.default_tools { "acceptEdits" } else { "default" }]);
    let allowed = permissions::allowed(settings, gates);
    if !allowed.is_empty() {
        program.add(["--allowedTools", &allowed.join(",")]);
    }
}
