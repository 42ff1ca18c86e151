//! Claude Code's events as entries of a transcript.

use crate::host::agent::json::Items;
use crate::host::agent::transcript::Entry;

pub fn transcribe(event: &Items, entries: &mut Vec<Entry>) {
    let is_main = event.get("parent_tool_use_id").text().is_none();
    let prefix = if is_main { "" } else { "subagent: " };
    let blocks = event.get("message").get("content").objects();
    match &*event.string("type") {
        // The result that follows repeats the error.
        "assistant" if event.get("error").text().is_some() => {}
        "assistant" => entries.extend(blocks.filter_map(|block| match block.get("name").text() {
            Some(tool) => Some(Entry::tool_call(format!("{prefix}{tool}"), block.get("input"))),
            None => Some(Entry::Message(format!("{prefix}{}", block.get("text").text()?))),
        })),
        "user" => {
            let results = blocks.filter(|block| block.get("type").is("tool_result"));
            entries.extend(results.map(|block| Entry::ToolOutput {
                text: tool_output(&block),
                has_failed: block.get("is_error").is_true(),
            }));
        }
        "result" if event.get("is_error").is_true() => {
            let message = event.get("result").text();
            entries.push(Entry::Error(message.unwrap_or_else(|| event.string("subtype"))));
        }
        "result" => {
            let message = Entry::Message(event.string("result"));
            if entries.last() != Some(&message) {
                entries.push(message);
            }
        }
        "system" if event.get("subtype").is("api_retry") => {
            entries.push(Entry::Error(format!("retrying a request ({})", event.string("error"))));
        }
        _ => {}
    }
}

/// The text of a `tool_result` block, which is a string or a list of parts.
pub fn tool_output(block: &Items) -> String {
    let content = block.get("content");
    let parts = content.objects().filter_map(|part| part.get("text").text());
    content.text().unwrap_or_else(|| parts.collect::<Vec<_>>().join("\n"))
}
