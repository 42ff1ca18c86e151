//! Claude Code, run as `claude -p` with its output as a stream of JSON events.

mod account;
mod failure;
mod json;
mod permissions;
mod reader;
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

pub fn arguments(settings: &Settings, gates: &[Gate], budget_left: Option<Usd>) -> Vec<String> {
    let mut args =
        ["-p", "--output-format", "stream-json", "--verbose"].map(str::to_owned).to_vec();
    let mut option = |name: &str, value: String| args.extend([name.to_owned(), value]);
    if let Some(model) = &settings.model {
        option("--model", model.clone());
    }
    if let Some(left) = budget_left {
        option("--max-budget-usd", left.dollars().to_string());
    }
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
