//! Codex, run as `codex exec --json`.

use std::path::Path;

use super::failure::Failure;
use super::json::Items;
use super::provider::{folder, paths_in};
use super::stream_state::{
    Dialect, StreamState, TOKEN_FIELDS, add_tokens, count_tokens, read_tokens, without_cached,
};
use super::transcript::Entry;
use super::{AgentEvent, Capabilities, Cli, OutputParser, Purpose, Request, Transcriber};
use crate::host::files;
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Provider;
use crate::model::text::{self, pattern};

pub struct Codex;

impl Cli for Codex {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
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

    fn prepare(&self, request: &Request, program: &mut CommandSpec) {
        program.add(["exec", "--json", "--skip-git-repo-check"]);
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if !request.settings.hats.is_empty() {
            // A login shell may set PATH anew, and so lose `ralph emit`.
            program.add(["-c", "allow_login_shell=false"]);
        }
        if request.settings.sandbox.enabled {
            // Otherwise it asks for hosts that are refused, at each start.
            program.add(["-c", "features.plugins=false"]);
        }
        match request.purpose {
            // Inside Ralph's sandbox, a reviewer can write only to its own copy.
            Purpose::Review if !request.settings.sandbox.enabled => {
                program.add(["--sandbox", "read-only"])
            }
            Purpose::Question { .. } => program.add(["--sandbox", "read-only"]),
            // Inside Ralph's sandbox, its own cannot commit, and does not start for root.
            _ if request.settings.sandbox.enabled => {
                program.add(["--sandbox", "danger-full-access"])
            }
            _ if request.settings.skip_permissions => {
                program.add(["--dangerously-bypass-approvals-and-sandbox"])
            }
            Purpose::Work { .. } | Purpose::Review => {
                program.add(["--sandbox", "workspace-write"]);
                if cfg!(windows) {
                    choose_windows_sandbox(program, Some(&folder("CODEX_HOME", ".codex")));
                }
            }
        }
    }

    fn provider(&self, _: Option<&str>) -> Provider {
        let own = folder("CODEX_HOME", ".codex");
        let (settings, logins) =
            (paths_in(&own, "config.toml AGENTS.md prompts rules"), paths_in(&own, "auth.json"));
        let mut provider =
            Provider { settings, logins, folders: vec![own.clone()], ..Provider::default() };
        provider.add(
            "api.openai.com auth.openai.com chatgpt.com",
            "CODEX_API_KEY OPENAI_API_KEY",
            "OPENAI_BASE_URL",
        );
        provider.add_from_file(&own.join("config.toml"));
        provider
    }

    fn transcriber(&self) -> Option<Transcriber> {
        Some(transcribe)
    }

    fn parser(&self, _: &Path, _: &str) -> Box<dyn OutputParser> {
        Dialect { read, conclude: |_, _, _| {} }.parser()
    }
}

/// On Windows, Codex treats `workspace-write` as read-only until a sandbox is chosen. Unless the
/// user's settings choose one, this chooses the one that needs no administrator. A choice in
/// `agent_args` comes later on the command line, and so wins.
fn choose_windows_sandbox(program: &mut CommandSpec, codex_home: Option<&Path>) {
    let of_project = program.cwd.join(".codex");
    for folder in codex_home.into_iter().chain([&*of_project]) {
        if let Ok(Some(config)) = files::read_up_to(&folder.join("config.toml"), 1)
            && chooses_windows_sandbox(&text::decode(&config))
        {
            return;
        }
    }
    program.add(["-c", "windows.sandbox=unelevated"]);
}

/// Whether a `config.toml` sets `windows.sandbox`, or turns on a feature that the setting replaced.
fn chooses_windows_sandbox(config: &str) -> bool {
    let choice = pattern!(r"(?:^|\.)windows(?:\.|=\{(?:.*,)?)sandbox=|_windows_sandbox=true");
    let mut table = String::new();
    for line in config.lines() {
        let line = line.split('#').next().unwrap_or_default().replace([' ', '\t', '"', '\''], "");
        if line.starts_with('[') {
            table = line.replace(['[', ']'], "");
        } else if choice.is_match(&format!("{table}.{line}")) {
            return true;
        }
    }
    false
}

fn read(state: &mut StreamState, event: &Items, events: &mut Vec<AgentEvent>) {
    let item = event.get("item").items();
    match (&*event.string("type"), &*item.string("type")) {
        ("item.completed", "agent_message") => {
            state.message.clear();
            state.add_text(&item.string("text"), events);
        }
        ("item.started", "command_execution") => state.use_tool("Run", &item, events),
        ("item.completed", "command_execution") => {
            state.used_a_tool = true;
            let failed = item.get("status").is("failed");
            state.end_tool(if failed { item.get("aggregated_output").text() } else { None });
        }
        ("item.completed", "file_change") => {
            let first = item.get("changes").list().next().unwrap_or_default();
            state.use_tool("Edit", &first.items(), events);
        }
        (
            "item.started" | "item.completed",
            "mcp_tool_call" | "web_search" | "collab_tool_call",
        ) => {
            state.used_a_tool = true;
        }
        ("turn.completed", _) => {
            add_tokens(&mut state.report, event.get("usage"), TOKEN_FIELDS);
            let names = [
                "input_tokens",
                "output_tokens",
                "cache_write_input_tokens",
                "cached_input_tokens",
            ];
            count_tokens(
                &mut state.report,
                read_tokens(event.get("usage"), names).map(without_cached),
            );
            state.result = Some(Ok(()));
        }
        ("turn.failed", _) => {
            let message = event.get("error").get("message").text().unwrap_or_default();
            state.result = Some(Err(Failure::of_request(&message)));
        }
        // These also announce retries, so only `turn.failed` is the end.
        ("error", _) => {
            let message = event.string("message");
            events.push(AgentEvent::Activity(text::one_line(&message, 200)));
            state.retrying = Some(Failure::of_request(&message));
        }
        _ => {}
    }
}

fn transcribe(event: &Items, entries: &mut Vec<Entry>) {
    let item = event.get("item").items();
    let call = |tool: &str, subject| Entry::ToolCall { tool: tool.to_owned(), subject };
    let output = |text| Entry::ToolOutput { text, has_failed: item.get("status").is("failed") };
    match (&*event.string("type"), &*item.string("type")) {
        ("item.completed", "agent_message") => entries.push(Entry::Message(item.string("text"))),
        ("item.started", "command_execution") => entries.push(call("Run", item.string("command"))),
        ("item.completed", "command_execution") => {
            entries.push(output(item.string("aggregated_output")));
        }
        ("item.completed", "file_change") => {
            let changes = item.get("changes").objects();
            entries.extend(changes.map(|change| call("Edit", change.string("path"))));
        }
        ("item.completed", "web_search") => entries.push(call("Search", item.string("query"))),
        ("item.completed", "mcp_tool_call") => {
            let parts = item.get("result").get("content").objects();
            let text = parts.map(|part| part.string("text")).collect();
            entries.extend([
                Entry::tool_call(item.string("tool"), item.get("arguments")),
                output(text),
            ]);
        }
        ("error", _) => entries.push(Entry::Error(event.string("message"))),
        ("turn.failed", _) => {
            let error = Entry::Error(event.get("error").items().string("message"));
            if entries.last() != Some(&error) {
                entries.push(error);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_sandbox_is_chosen_unless_the_user_chose_one() {
        for (config, user_chose) in [
            ("", false),
            ("sandbox_mode = 'read-only'\n[windows]\n# sandbox = 'elevated'", false),
            ("[windows]\n[other]\nsandbox = 'elevated'", false),
            ("[windows] # mine\r\nsandbox = \"elevated\"", true),
            ("windows.sandbox = 'elevated'", true),
            ("windows = { sandbox = 'elevated' }", true),
            ("[features]\nelevated_windows_sandbox = true", true),
        ] {
            let home = tempfile::tempdir().unwrap();
            std::fs::write(home.path().join("config.toml"), config).unwrap();
            let mut program = CommandSpec::new("codex", [""; 0], home.path());
            choose_windows_sandbox(&mut program, Some(home.path()));
            let expected: &[&str] =
                if user_chose { &[] } else { &["-c", "windows.sandbox=unelevated"] };
            assert_eq!(program.args, expected, "{config}");
        }
    }
}
