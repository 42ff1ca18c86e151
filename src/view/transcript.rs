//! What `ralph log` prints: one call of the agent, for a person to read.

use super::render::{Line, Tone};
use crate::engine::Call;
use crate::host::agent::transcript::Entry;

/// `number` counts the run's calls from 1.
pub fn heading(number: usize, call: &Call) -> Line {
    let hat = call.hat.as_ref().map(|hat| format!(", as {hat}")).unwrap_or_default();
    let agent = if call.agent.is_empty() { "claude" } else { &call.agent };
    let machine = call.machine().map(|name| format!(", on {name}")).unwrap_or_default();
    Line::new(
        Tone::Strong,
        format!("Call {number}, for loop {}: {agent}{hat}{machine}", call.loop_number),
    )
}

pub fn lines(entry: &Entry) -> Vec<Line> {
    let indented = |tone, text: &str| {
        text.trim_end().lines().map(|line| Line::new(tone, format!("    {line}"))).collect()
    };
    match entry {
        Entry::Message(text) => vec![Line::plain(format!("\n{}", text.trim()))],
        Entry::ToolCall { tool, subject } => {
            vec![Line::new(Tone::Strong, format!("\n[{tool}] {}", subject.trim()))]
        }
        Entry::ToolOutput { text, has_failed: false } => indented(Tone::Plain, text),
        Entry::ToolOutput { text, has_failed: true } => {
            [vec![Line::new(Tone::Bad, "  failed:")], indented(Tone::Plain, text)].concat()
        }
        Entry::Error(text) => vec![Line::new(Tone::Bad, format!("\nError: {}", text.trim()))],
        Entry::Plain(line) => vec![Line::plain(line.trim_end())],
    }
}
