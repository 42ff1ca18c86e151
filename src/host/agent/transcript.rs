//! Turns a call's stored output into what the agent said, what it ran, and what came of that.

use super::json::{self, Items, Json};
use super::{Cli, cli};
use crate::model::problem::Problem;
use crate::model::text;

/// The input fields that say what a tool was used on, the most telling first.
const SUBJECTS: [&str; 9] = [
    "command",
    "file_path",
    "filePath",
    "notebook_path",
    "pattern",
    "path",
    "url",
    "query",
    "description",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    Message(String),
    /// A tool, and the command or the file that it was given.
    ToolCall {
        tool: String,
        subject: String,
    },
    ToolOutput {
        text: String,
        has_failed: bool,
    },
    Error(String),
    /// A line that is no event, such as one from standard error.
    Plain(String),
}

impl Entry {
    pub(super) fn tool_call(tool: String, input: Json) -> Self {
        let fields = input.items();
        let subject = SUBJECTS.iter().find_map(|field| fields.get(field).text());
        Self::ToolCall { tool, subject: subject.unwrap_or_else(|| text::cut(input.raw(), 400)) }
    }
}

/// Reads the output of a call of the agent with this name.
pub fn read(agent: &str, output: &[u8]) -> Result<Vec<Entry>, Problem> {
    let (cli, mut entries) = (cli(agent)?, Vec::new());
    for line in output.split(|&byte| byte == b'\n') {
        read_line(cli, line, &mut entries);
    }
    Ok(entries)
}

fn read_line(cli: &dyn Cli, line: &[u8], entries: &mut Vec<Entry>) {
    match (cli.transcriber(), Items::parse(&json::object_text(line))) {
        (Some(transcribe), Some(event)) => transcribe(&event, entries),
        _ if line.trim_ascii().is_empty() => {}
        _ => entries.push(Entry::Plain(String::from_utf8_lossy(line).into_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(agent: &str, name: &str) -> Vec<Entry> {
        let root = env!("CARGO_MANIFEST_DIR");
        let output = std::fs::read(format!("{root}/tests/recordings/{agent}/{name}.stdout.jsonl"));
        read(agent, &output.unwrap()).unwrap()
    }

    #[test]
    fn each_agent_gives_its_command_the_output_and_its_message_once() {
        for (agent, name, output, failed) in [
            ("claude", "tool-write-commit", "Add hello", false),
            ("claude", "tool-error", "error: build failed", true),
            ("codex", "tool-workspace-write", "Read-only file system", true),
            ("gemini", "tool-write-commit", "1 file changed", false),
            ("opencode", "tool-write-commit", "1 file changed", false),
        ] {
            let entries = recorded(agent, name);
            let [.., Entry::ToolCall { subject, .. }, result, Entry::Message(_)] = &entries[..]
            else {
                panic!("{agent}: {entries:?}");
            };
            assert!(subject.contains("git commit") || subject.contains("exit 3"), "{subject}");
            let is_right = matches!(result, Entry::ToolOutput { text, has_failed }
                if text.contains(output) && *has_failed == failed);
            assert!(is_right, "{agent}: {result:?}");
        }
    }

    #[test]
    fn each_agent_gives_the_error_that_ended_its_call() {
        for agent in ["claude", "codex", "gemini", "opencode"] {
            let entries = recorded(agent, "http-401");
            let is_named = matches!(entries.last(), Some(Entry::Error(text)) if !text.is_empty());
            assert!(is_named, "{agent}: {entries:?}");
        }
    }

    #[test]
    fn a_custom_agents_json_is_text_like_the_rest() {
        let entries = read("custom", b"{\"a\": 1}\n\ndone\n").unwrap();
        assert_eq!(entries, ["{\"a\": 1}", "done"].map(|line| Entry::Plain(line.to_owned())));
    }
}
