//! Reads one call's stream of events.
//!
//! Claims are taken only from `result` events: the rest of the stream holds tool output and the
//! words of subagents.

use std::path::{Path, PathBuf};

use super::failure::{self, Failure};

use super::permissions;
use crate::host::agent::json::{self, Items, Json};
use crate::host::agent::stream_state::MESSAGE_BYTES;
use crate::host::agent::{AgentEvent, End, OutputParser, Stop};
use crate::model::analysis::call::{Allowance, CallOutcome, CallReport, Denial};

use crate::model::analysis::error::useful_part;
use crate::model::text::{self, Ends, pattern};
use crate::model::units::{Timestamp, Usd};

const MAX_RESULTS: usize = 16;
const MAX_DENIALS: usize = 20;

/// A first refusal may only be a token that is being renewed.
const AUTH_RETRIES: f64 = 3.0;

pub struct Transcript {
    root: PathBuf,
    messages: Vec<String>,
    /// The last result, whole.
    answer: String,
    /// The last result, unless the agent has gone back to work since.
    result: Option<Result<(), Failure>>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    denials: Vec<Denial>,
    /// By the id of a tool call: why Claude Code denied it.
    denial_reasons: Vec<(String, String)>,
    failed_tool: Option<String>,
    used_a_tool: bool,
    error_kind: Option<String>,
    rejected_until: Option<Timestamp>,
    /// Why the CLI is retrying a request, until one succeeds.
    retrying: Option<String>,
    /// Standard error, and whatever else was not an event.
    stray_text: Ends,
}

impl OutputParser for Transcript {
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>) {
        match Items::parse(&json::object_text(line)) {
            Some(event) => self.read(&event, events),
            None => self.stray_text.push(line),
        }
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stray_text.push(bytes);
    }

    fn has_answered(&self) -> bool {
        self.result.is_some()
    }

    fn answer(&self) -> String {
        self.answer.clone()
    }

    fn finish(self: Box<Self>, End { exit_code, stopped, at }: End) -> (CallReport, Vec<String>) {
        let outcome = match (&self.result, stopped, self.retrying.as_deref()) {
            (Some(Ok(())), _, _) => CallOutcome::Answered,
            (Some(Err(failure)), _, _) if !failure.aborted || stopped.is_none() => {
                failure.outcome(at)
            }
            (_, Some(stop @ (Stop::Interrupt | Stop::Budget)), _) | (_, Some(stop), None) => {
                stop.outcome()
            }
            (_, Some(_), Some(why)) if failure::LOGIN_ERRORS.contains(&why) => {
                CallOutcome::LoggedOut("the API refused its credentials".to_owned())
            }
            (_, Some(_), Some(why)) => CallOutcome::Unavailable(format!(
                "still retrying when the loop's time ran out ({why})"
            )),
            (_, None, _) => failure::without_result(
                self.stray_text.text().trim(),
                exit_code,
                self.used_a_tool,
                at,
            ),
        };
        let Self { input_tokens, output_tokens, denials, failed_tool, messages, .. } = *self;
        (
            CallReport {
                outcome,
                input_tokens,
                output_tokens,
                denials,
                failed_tool,
                ..CallReport::default()
            },
            messages,
        )
    }
}

impl Transcript {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            messages: Vec::new(),
            answer: String::new(),
            result: None,
            input_tokens: None,
            output_tokens: None,
            denials: Vec::new(),
            denial_reasons: Vec::new(),
            failed_tool: None,
            used_a_tool: false,
            error_kind: None,
            rejected_until: None,
            retrying: None,
            stray_text: Ends::keeping(2000),
        }
    }

    fn read(&mut self, event: &Items, events: &mut Vec<AgentEvent>) {
        let (kind, subtype) = (event.get("type"), event.get("subtype"));
        let is_main = event.get("parent_tool_use_id").text().is_none();
        if kind.is("assistant") {
            self.assistant(event, is_main, events);
        } else if kind.is("user") && is_main {
            self.tool_results(event.get("message"));
        } else if kind.is("result") {
            self.result(event, events);
        } else if kind.is("rate_limit_event") {
            self.rate_limit(&event.get("rate_limit_info").items(), events);
        } else if subtype.is("init") {
            let servers = event.get("mcp_servers").list().map(Json::items);
            let up = servers
                .filter(|it| it.get("status").is("connected") || it.get("status").is("pending"));
            events.push(AgentEvent::Servers(
                up.filter_map(|server| server.get("name").text()).collect(),
            ));
        } else if subtype.is("api_retry") {
            let why = text::one_line(&event.get("error").text().unwrap_or_default(), 40);
            let attempt = event.get("attempt").number().unwrap_or(0.0);
            let hopeless = failure::LOGIN_ERRORS.contains(&&*why) && attempt >= AUTH_RETRIES;
            events.push(if hopeless {
                AgentEvent::Hopeless
            } else {
                AgentEvent::Doing(format!("retrying a request ({why}, attempt {attempt})"))
            });
            self.retrying = Some(why);
        } else if subtype.is("permission_denied") {
            let reason = event.get("message").text().unwrap_or_default();
            self.note_denial(event.get("tool_use_id"), &reason);
        }
    }

    fn note_denial(&mut self, tool_use_id: Json, reason: &str) {
        if let Some(id) = tool_use_id.text()
            && self.denial_reasons.len() < MAX_DENIALS
        {
            self.denial_reasons.push((id, text::cut_middle(reason, 2000)));
        }
    }

    fn assistant(&mut self, event: &Items, is_main: bool, events: &mut Vec<AgentEvent>) {
        if let Some(kind) = event.get("error").text() {
            self.error_kind = Some(kind);
            return;
        }
        (self.result, self.retrying, self.error_kind) = (None, None, None);
        for block in event.get("message").get("content").list().map(Json::items) {
            self.used_a_tool |= block.get("type").is("tool_use");
            let doing = match block.get("name").text() {
                Some(tool) => self.action(&tool, &block.get("input").items()),
                None if block.get("type").is("thinking") => "thinking".to_owned(),
                None => text::one_line(&block.get("text").text().unwrap_or_default(), 200),
            };
            let doing = doing
                .split("---RALPH_STATUS")
                .next()
                .unwrap_or_default()
                .trim_end_matches([' ', '`']);
            events.extend((!doing.is_empty()).then(|| {
                AgentEvent::Doing(format!("{}{doing}", if is_main { "" } else { "subagent: " }))
            }));
        }
    }

    /// "Edit src/main.rs", "Bash cargo test".
    fn action(&self, tool: &str, input: &Items) -> String {
        let fields =
            ["command", "file_path", "notebook_path", "pattern", "url", "query", "description"];
        let object = fields.iter().find_map(|field| input.get(field).text()).unwrap_or_default();
        let object = Path::new(&object)
            .strip_prefix(&self.root)
            .ok()
            .and_then(Path::to_str)
            .unwrap_or(&object);
        text::one_line(&format!("{tool} {}", text::cut(object, 400)), 200)
    }

    fn tool_results(&mut self, message: Json) {
        // These are most of the stream, and each level that is opened reads them once more.
        if !pattern!(r#""is_error"\s*:\s*true"#).is_match(message.raw()) {
            self.failed_tool.take_if(|_| message.raw().contains("\"tool_result\""));
            return;
        }
        for block in message
            .get("content")
            .list()
            .map(Json::items)
            .filter(|block| block.get("type").is("tool_result"))
        {
            self.failed_tool = block.get("is_error").is_true().then(|| {
                let content = block.get("content");
                let parts = || {
                    content
                        .list()
                        .filter_map(|part| part.get("text").text())
                        .collect::<Vec<_>>()
                        .join("\n")
                };
                useful_part(
                    &text::printable(&text::cut_middle(
                        &content.text().unwrap_or_else(parts),
                        MESSAGE_BYTES,
                    )),
                    3000,
                )
            });
            // A deny rule for `Read` shows only here, with no `permission_denied` event.
            if let Some(error) = self.failed_tool.clone()
                && error.contains("your permission settings")
            {
                self.note_denial(block.get("tool_use_id"), &error);
            }
        }
    }

    fn result(&mut self, event: &Items, events: &mut Vec<AgentEvent>) {
        // A later result's cost includes the earlier ones'; its tokens do not.
        events.extend(
            event
                .get("total_cost_usd")
                .number()
                .map(|dollars| AgentEvent::Spent(Usd::from_dollars(dollars))),
        );
        for (sum, name) in
            [(&mut self.input_tokens, "input_tokens"), (&mut self.output_tokens, "output_tokens")]
        {
            let more = event.get("usage").get(name).number();
            *sum = more.map(|more| sum.unwrap_or(0).saturating_add(more as u64)).or(*sum);
        }
        for denial in event.get("permission_denials").list().map(Json::items) {
            let (tool, input) = (
                text::one_line(&denial.get("tool_name").text().unwrap_or_default(), 80),
                denial.get("tool_input").items(),
            );
            let reason = self
                .denial_reasons
                .iter()
                .find(|(id, _)| denial.get("tool_use_id").is(id))
                .map_or("", |(_, reason)| reason);
            let denial = Denial {
                action: self.action(&tool, &input),
                rule: permissions::rule_for(&tool, input.get("command").text().as_deref(), reason),
            };
            if self.denials.len() < MAX_DENIALS && !self.denials.contains(&denial) {
                self.denials.push(denial);
            }
        }
        if event.get("is_error").is_true() {
            let mut failure = Failure::read(event, self.error_kind.take(), self.rejected_until);
            failure.did_work |= self.used_a_tool;
            self.result = Some(Err(failure));
        } else {
            self.messages.drain(..self.messages.len().saturating_sub(MAX_RESULTS));
            self.messages.push(text::cut_middle(
                &event.get("result").text().unwrap_or_default(),
                MESSAGE_BYTES,
            ));
            self.answer = event
                .get("structured_output")
                .object()
                .or_else(|| event.get("result").text())
                .unwrap_or_default();
            self.result = Some(Ok(()));
        }
    }

    fn rate_limit(&mut self, info: &Items, events: &mut Vec<AgentEvent>) {
        let resets_at = |window: &Items| {
            window.get("resetsAt").number().map(|seconds| Timestamp::from_seconds(seconds as i64))
        };
        // "rejected" also shows on healthy calls that run on overage; it matters only if the call fails.
        self.rejected_until = resets_at(info)
            .filter(|_| info.get("status").is("rejected") && !info.get("isUsingOverage").is_true());
        let allowance = |name: &str, window: &Items| {
            let name = match name {
                "five_hour" => "5-hour",
                "seven_day" => "weekly",
                _ => return None,
            };
            let percent = (window.get("utilization").number()? * 1000.0).round() / 10.0;
            Some(Allowance { name: name.to_owned(), percent, resets_at: resets_at(window)? })
        };
        let windows = info.get("unifiedWindows").items();
        let mut allowances: Vec<_> =
            windows.named().filter_map(|(name, window)| allowance(name, &window.items())).collect();
        if allowances.is_empty() {
            allowances
                .extend(info.get("rateLimitType").text().and_then(|name| allowance(&name, info)));
        }
        events.extend((!allowances.is_empty()).then_some(AgentEvent::Allowances(allowances)));
    }
}
