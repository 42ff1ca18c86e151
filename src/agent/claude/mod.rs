//! Claude Code, run as `claude -p` with its output as a stream of JSON events.

mod account;
mod failure;
mod json;
mod permissions;
mod reader;
pub mod servers;
#[cfg(test)]
mod tests;

pub use account::Account;
pub use reader::Reader;

use crate::settings::{Gate, Settings};
use crate::units::Usd;

pub const LOGIN_STATUS: [&str; 2] = ["auth", "status"];

pub const VARIABLES: [(&str, Option<&str>); 2] = [
    // A background task keeps the process alive, and silent, for ten minutes after its result.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", Some("1")),
    // With this, the CLI would sit out a usage limit itself, and so run into our timeout.
    ("CLAUDE_CODE_RETRY_WATCHDOG", None),
];

fn headless(model: Option<&str>, budget_left: Option<Usd>) -> Vec<String> {
    let mut args =
        ["-p", "--output-format", "stream-json", "--verbose"].map(str::to_owned).to_vec();
    args.extend(model.into_iter().flat_map(|model| ["--model".to_owned(), model.to_owned()]));
    args.extend(
        budget_left
            .into_iter()
            .flat_map(|left| ["--max-budget-usd".to_owned(), left.dollars().to_string()]),
    );
    args
}

pub fn question(model: Option<&str>, schema: &str, budget_left: Option<Usd>) -> Vec<String> {
    let no_tools =
        ["--tools", "", "--strict-mcp-config", "--no-session-persistence", "--json-schema", schema];
    [headless(model, budget_left), no_tools.map(str::to_owned).to_vec()].concat()
}

pub fn arguments(settings: &Settings, gates: &[Gate], budget_left: Option<Usd>) -> Vec<String> {
    let mut args = headless(settings.model.as_deref(), budget_left);
    let mut option = |name: &str, value: String| args.extend([name.to_owned(), value]);
    // It needs no permission, and would put the process to sleep after its result.
    option("--disallowedTools", "ScheduleWakeup".to_owned());
    if settings.skip_permissions {
        args.push("--dangerously-skip-permissions".to_owned());
        return args;
    }
    option(
        "--permission-mode",
        if settings.default_tools { "acceptEdits" } else { "default" }.to_owned(),
    );
    let allowed = permissions::allowed(settings, gates);
    if !allowed.is_empty() {
        option("--allowedTools", allowed.join(","));
    }
    args
}
