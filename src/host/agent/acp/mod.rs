//! Any agent that speaks the Agent Client Protocol.
//!
//! The protocol is a conversation, and Ralph's calls are programs that print events. So a call runs
//! `ralph __acp` (client.rs), which starts the agent, talks to it, and prints one event a line:
//!
//! | Key | Holds |
//! |---|---|
//! | `update` | A session update as the agent sent it. The chunks of a message are joined |
//! | `denied` | A request for permission that Ralph's rules refused |
//! | `result`, `error` | The agent's answer to the prompt, or its error |
//! | `fault` | How the agent broke the protocol |

mod client;
mod rules;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use self::client::bridge;
use self::rules::Rules;
use super::failure::Failure;
use super::json::{Items, Json};
use super::stream_state::{Dialect, StreamState, add_denial, add_tokens, read_tokens};
use super::transcript::Entry;
use super::{AgentEvent, Capabilities, Cli, OutputParser, ProcessExit, Request, Transcriber};
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Provider;
use crate::model::analysis::call::Denial;
use crate::model::text;
use crate::model::units::Usd;

/// The hidden first argument that makes `ralph` the client of one conversation.
pub const BRIDGE: &str = "__acp";
/// The protocol's code for "authentication required".
const LOGIN_REQUIRED: f64 = -32000.0;

pub(super) struct Acp;

impl Cli for Acp {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "acp",
            package: "",
            login: "",
            keys: &[],
            reports_cost: false,
            can_commit: true,
            caution: Some(
                "Ralph's rules hold only for what an ACP agent asks about. Its own settings may let it run any command as you",
            ),
        }
    }

    fn prepare(&self, _: &Request, program: &mut CommandSpec) {
        program.set("PWD", program.cwd.clone());
    }

    fn wrap(&self, request: &Request, program: &mut CommandSpec) {
        // After an update, Linux adds this to the running file's name.
        let ralph = std::env::current_exe()
            .unwrap_or_default()
            .to_string_lossy()
            .trim_end_matches(" (deleted)")
            .into();
        let rules = serde_json::to_string(&Rules::of(request)).unwrap_or_default();
        let agent = std::mem::replace(&mut program.path, ralph);
        program.needs.reads.push(agent.clone());
        program.args.splice(
            ..0,
            [BRIDGE.into(), rules.into(), request.model.unwrap_or_default().into(), agent.into()],
        );
    }

    fn provider(&self, _: Option<&str>) -> Provider {
        Provider::default()
    }

    fn transcriber(&self) -> Option<Transcriber> {
        Some(transcribe)
    }

    fn parser(&self, _: &Path, _: &str) -> Box<dyn OutputParser> {
        Dialect { read, conclude }.parser()
    }
}

fn read(state: &mut StreamState, event: &Items, events: &mut Vec<AgentEvent>) {
    let Some((key, body)) = event.named().next() else { return };
    let fields = body.items();
    match key {
        "update" => read_update(state, &fields, events),
        "denied" => add_denial(
            &mut state.report,
            Denial {
                action: text::one_line(&fields.string("action"), 200),
                rule: fields.string("rule"),
            },
        ),
        "result" => {
            add_tokens(&mut state.report, fields.get("usage"), ["inputTokens", "outputTokens"]);
            let tokens = read_tokens(
                fields.get("usage"),
                ["inputTokens", "outputTokens", "cachedWriteTokens", "cachedReadTokens"],
            );
            let thoughts = fields.get("usage").get("thoughtTokens").number().unwrap_or(0.0) as u64;
            state.report.tokens = tokens.map(|it| crate::model::analysis::call::Tokens {
                output: it.output.saturating_add(thoughts),
                ..it
            });
            state.result = conclusion(&fields.string("stopReason"));
        }
        "error" => state.result = Some(Err(failure(&fields))),
        "fault" => {
            let message = text::one_line(&fields.string("message"), 400);
            state.result = Some(Err(Failure {
                message,
                cannot_run: fields.get("at_start").is_true(),
                ..Failure::default()
            }));
        }
        _ => {}
    }
}

fn read_update(state: &mut StreamState, update: &Items, events: &mut Vec<AgentEvent>) {
    match &*update.string("sessionUpdate") {
        "agent_message_chunk" => {
            state.add_text(&update.get("content").items().string("text"), events)
        }
        "tool_call" => {
            state.message.clear();
            state.used_a_tool = true;
            events.push(AgentEvent::Activity(text::one_line(
                &format!("{} {}", update.string("kind"), subject(update)),
                200,
            )));
        }
        "usage_update" if update.get("cost").get("currency").is("USD") => {
            let dollars =
                update.get("cost").get("amount").number().filter(|dollars| *dollars > 0.0);
            events.extend(dollars.map(|dollars| AgentEvent::Spent(Usd::from_dollars(dollars))));
        }
        _ => {}
    }
    if let Some((output, has_failed)) = tool_result(update) {
        state.end_tool(has_failed.then_some(output));
    }
}

/// `None` for a turn that was cancelled, whose outcome is the reason for that.
fn conclusion(stop_reason: &str) -> Option<Result<(), Failure>> {
    let message = match stop_reason {
        "end_turn" => return Some(Ok(())),
        "cancelled" => return None,
        "max_tokens" => "the model reached its limit of tokens for one turn".to_owned(),
        "max_turn_requests" => "the agent reached its limit of requests for one turn".to_owned(),
        "refusal" => "the model refused to go on".to_owned(),
        other => format!(
            "the agent stopped for a reason that Ralph does not know: {}",
            text::one_line(other, 80)
        ),
    };
    Some(Err(Failure { message, ..Failure::default() }))
}

fn failure(error: &Items) -> Failure {
    let data = error.get("data");
    let details = data.get("details").text().or(data.text()).unwrap_or_default();
    let mut failure =
        Failure::from_message(format!("{} {details}", error.string("message")).trim());
    match error.get("code").number() {
        Some(LOGIN_REQUIRED) => failure.status = Some(401),
        // Some agents pass on the provider's HTTP status.
        Some(status @ 400.0..600.0) => {
            (failure.status, failure.is_api_error) = (Some(status as u16), true)
        }
        // The agent does not understand the request, and would not understand the next.
        Some(-32602.0..=-32600.0) => failure.cannot_run = true,
        _ => failure.is_api_error |= data.get("errorName").is("APIError"),
    }
    failure
}

fn conclude(_: &mut StreamState, _: ProcessExit, _: &str) {}

fn subject(tool_call: &Items) -> String {
    tool_call.get("rawInput").get("command").text().unwrap_or_else(|| tool_call.string("title"))
}

/// The output of a tool call that has ended, and whether it failed.
fn tool_result(update: &Items) -> Option<(String, bool)> {
    let status = update.string("status");
    if !update.string("sessionUpdate").starts_with("tool_call")
        || !matches!(&*status, "completed" | "failed")
    {
        return None;
    }
    let text = |item: Json| item.get("content").get("text").text();
    let exited_badly = update
        .get("rawOutput")
        .get("metadata")
        .get("exit")
        .number()
        .is_some_and(|code| code != 0.0);
    Some((
        update.get("content").list().filter_map(text).collect::<Vec<_>>().join("\n"),
        status == "failed" || exited_badly,
    ))
}

fn transcribe(event: &Items, entries: &mut Vec<Entry>) {
    let Some((key, body)) = event.named().next() else { return };
    let fields = body.items();
    match (key, &*fields.string("sessionUpdate")) {
        ("update", "agent_message_chunk") => {
            entries.push(Entry::Message(fields.get("content").items().string("text")))
        }
        // Some agents name the command only once it runs.
        ("update", "tool_call" | "tool_call_update")
            if fields.get("title").text().is_some() && tool_result(&fields).is_none() =>
        {
            let call = Entry::ToolCall { tool: fields.string("kind"), subject: subject(&fields) };
            entries.pop_if(|last| {
                fields.get("sessionUpdate").is("tool_call_update")
                    && matches!(last, Entry::ToolCall { .. })
            });
            entries.push(call);
        }
        ("denied", _) => {
            entries.push(Entry::Error(format!("Ralph refused: {}", fields.string("action"))))
        }
        ("error", _) => entries.push(Entry::Error(failure(&fields).message)),
        ("fault", _) => entries.push(Entry::Error(fields.string("message"))),
        _ => {}
    }
    entries.extend(
        tool_result(&fields).map(|(text, has_failed)| Entry::ToolOutput { text, has_failed }),
    );
}
