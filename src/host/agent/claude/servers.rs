//! The MCP servers that a run must have.

use std::time::Duration;

use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::model::problem::Problem;
use crate::model::text;

pub const LIST: [&str; 2] = ["mcp", "list"];

pub async fn check(
    list: &CommandSpec,
    required: &[String],
    scope: &ProcessScope,
) -> Result<(), Problem> {
    let answer = process::capture(list, scope, Duration::from_secs(120)).await;
    let listing = answer.map(|answer| answer.stdout).unwrap_or_default();
    // The listing cannot tell of a server that awaits approval. The start of each call checks that.
    let is_down = |name: &&String| {
        let line = listing.lines().find(|line| line.starts_with(&format!("{name}: ")));
        let state = line.and_then(|line| line.rsplit(" - ").next());
        state.map_or(listing.contains("MCP server"), |state| {
            state.contains("Failed") || state.contains("authentication")
        })
    };
    let up: Vec<_> = required.iter().filter(|name| !is_down(name)).cloned().collect();
    missing(required, &up).map_or(Ok(()), Err)
}

/// Returns the problem to report if a required server is not among the `connected` ones.
pub fn missing(required: &[String], connected: &[String]) -> Option<Problem> {
    let names = text::list(required.iter().filter(|name| !connected.contains(name)), usize::MAX);
    if names.is_empty() {
        return None;
    }
    let hint = "See `claude mcp list`, or take it out of required_mcp_servers";
    Some(Problem::setup(format!("a required MCP server is not connected: {names}"), hint))
}
