//! Reads one call's stream of events.
//!
//! Claims are taken only from `result` events: the rest of the stream holds tool output and the
//! messages of subagents.

use std::path::{Path, PathBuf};

use super::failure::{self, Failure};
use super::{permissions, transcript};
use crate::host::agent::json::{self, Items, Json};
use crate::host::agent::stream_state::{
    MAX_DENIALS, MESSAGE_BYTES, TOKEN_FIELDS, add_denial, add_tokens, count_tokens, read_tokens,
    tool_error,
};
use crate::host::agent::{AgentEvent, KillReason, OutputParser, ProcessExit};
use crate::model::analysis::call::{Allowance, CallOutcome, CallReport, Denial, Tokens};
use crate::model::text::{self, HeadAndTail, pattern};
use crate::model::units::{Timestamp, Usd};

const MAX_RESULTS: usize = 16;
/// A first refusal may only be a token that is being renewed.
const AUTH_RETRIES: f64 = 3.0;

pub struct StreamParser {
    root: PathBuf,
    messages: Vec<String>,
    /// The last result, whole.
    answer: String,
    /// The last result, unless the agent has gone back to work since.
    result: Option<Result<(), Failure>>,
    report: CallReport,
    /// By the id of a tool call: why Claude Code denied it.
    denial_reasons: Vec<(String, String)>,
    used_a_tool: bool,
    error_kind: Option<String>,
    rejected_until: Option<Timestamp>,
    /// Why the CLI is retrying a request, until one succeeds.
    retrying: Option<String>,
    /// Standard error, and whatever else was not an event.
    plain_text: HeadAndTail,
}

impl OutputParser for StreamParser {
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>) {
        match Items::parse(&json::object_text(line)) {
            Some(event) => self.read(&event, events),
            None => self.plain_text.push(line),
        }
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.plain_text.push(bytes);
    }

    fn has_answered(&self) -> bool {
        self.result.is_some()
    }

    fn answer(&self) -> String {
        self.answer.clone()
    }

    fn finish(
        self: Box<Self>,
        ProcessExit { exit_code, stopped, at }: ProcessExit,
    ) -> (CallReport, Vec<String>) {
        let plain_text = self.plain_text.text();
        let outcome = match (&self.result, stopped, self.retrying.as_deref()) {
            (Some(Ok(())), _, _) => CallOutcome::Answered,
            (Some(Err(failure)), _, _) if !failure.aborted || stopped.is_none() => {
                failure.outcome(at)
            }
            (_, Some(stop @ (KillReason::Interrupt | KillReason::Budget)), _)
            | (_, Some(stop), None) => stop.outcome(),
            (_, Some(_), Some(why)) if failure::LOGIN_ERRORS.contains(&why) => {
                CallOutcome::LoggedOut("the API refused its credentials".to_owned())
            }
            (_, Some(_), Some(why)) => CallOutcome::Unavailable(format!(
                "still retrying when the loop's time ran out ({why})"
            )),
            (_, None, _) => {
                failure::without_result(plain_text.trim(), exit_code, self.used_a_tool, at)
            }
        };
        (CallReport { outcome, ..self.report }, self.messages)
    }
}

impl StreamParser {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            messages: Vec::new(),
            answer: String::new(),
            result: None,
            report: CallReport::default(),
            denial_reasons: Vec::new(),
            used_a_tool: false,
            error_kind: None,
            rejected_until: None,
            retrying: None,
            plain_text: HeadAndTail::new(2000),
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
            let is_up = |server: &Items| {
                ["connected", "pending"].iter().any(|up| server.get("status").is(up))
            };
            let servers = event.get("mcp_servers").objects().filter(is_up);
            let names = servers.filter_map(|server| server.get("name").text());
            events.push(AgentEvent::Servers(names.collect()));
        } else if subtype.is("api_retry") {
            let why = text::one_line(&event.string("error"), 40);
            let attempt = event.get("attempt").number().unwrap_or(0.0);
            events.push(if failure::LOGIN_ERRORS.contains(&&*why) && attempt >= AUTH_RETRIES {
                AgentEvent::LoginRefused
            } else {
                AgentEvent::Activity(format!("retrying a request ({why}, attempt {attempt})"))
            });
            self.retrying = Some(why);
        } else if subtype.is("permission_denied") {
            let reason = event.string("message");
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
        self.result = None;
        self.retrying = None;
        self.error_kind = None;
        for block in event.get("message").get("content").objects() {
            self.used_a_tool |= block.get("type").is("tool_use");
            let activity = match block.get("name").text() {
                Some(tool) => self.action(&tool, &block.get("input").items()),
                None if block.get("type").is("thinking") => "thinking".to_owned(),
                None => text::one_line(&block.string("text"), 200),
            };
            let activity = activity.split("---RALPH_STATUS").next().unwrap_or_default();
            let activity = activity.trim_end_matches([' ', '`']);
            if !activity.is_empty() {
                let prefix = if is_main { "" } else { "subagent: " };
                events.push(AgentEvent::Activity(format!("{prefix}{activity}")));
            }
        }
    }

    /// Describes a tool call, such as "Edit src/main.rs" or "Bash cargo test".
    fn action(&self, tool: &str, input: &Items) -> String {
        let fields =
            ["command", "file_path", "notebook_path", "pattern", "url", "query", "description"];
        let object = fields.iter().find_map(|field| input.get(field).text()).unwrap_or_default();
        let relative = Path::new(&object).strip_prefix(&self.root).ok();
        let object = relative.and_then(Path::to_str).unwrap_or(&object);
        text::one_line(&format!("{tool} {}", text::cut(object, 400)), 200)
    }

    fn tool_results(&mut self, message: Json) {
        // Tool results are most of the stream, and each level that is parsed reads them once more.
        if !pattern!(r#""is_error"\s*:\s*true"#).is_match(message.raw()) {
            if message.raw().contains("\"tool_result\"") {
                self.report.failed_tool = None;
            }
            return;
        }
        let blocks = message.get("content").objects();
        for block in blocks.filter(|block| block.get("type").is("tool_result")) {
            self.report.failed_tool = block
                .get("is_error")
                .is_true()
                .then(|| tool_error(&transcript::tool_output(&block)));
            // A deny rule for `Read` shows only here, with no `permission_denied` event.
            if let Some(error) = self.report.failed_tool.clone()
                && error.contains("your permission settings")
            {
                self.note_denial(block.get("tool_use_id"), &error);
            }
        }
    }

    fn result(&mut self, event: &Items, events: &mut Vec<AgentEvent>) {
        // A later result's cost includes the earlier ones'; its tokens do not.
        if let Some(dollars) = event.get("total_cost_usd").number() {
            events.push(AgentEvent::Spent(Usd::from_dollars(dollars)));
        }
        add_tokens(&mut self.report, event.get("usage"), TOKEN_FIELDS);
        // Unlike `usage`, this includes the subagents, and is the total so far.
        let of_model = |(_, usage)| {
            read_tokens(
                usage,
                ["inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"],
            )
        };
        match event.get("modelUsage").items().named().filter_map(of_model).reduce(Tokens::plus) {
            Some(total) => self.report.tokens = Some(total),
            None => count_tokens(
                &mut self.report,
                read_tokens(
                    event.get("usage"),
                    [
                        "input_tokens",
                        "output_tokens",
                        "cache_creation_input_tokens",
                        "cache_read_input_tokens",
                    ],
                ),
            ),
        }
        for denial in event.get("permission_denials").objects() {
            let tool = text::one_line(&denial.string("tool_name"), 80);
            let input = denial.get("tool_input").items();
            let known = self.denial_reasons.iter().find(|(id, _)| denial.get("tool_use_id").is(id));
            let reason = known.map_or("", |(_, reason)| reason);
            let rule = permissions::rule_for(&tool, input.get("command").text().as_deref(), reason);
            let action = self.action(&tool, &input);
            add_denial(&mut self.report, Denial { action, rule });
        }
        if event.get("is_error").is_true() {
            let mut failure = Failure::read(event, self.error_kind.take(), self.rejected_until);
            failure.did_work |= self.used_a_tool;
            self.result = Some(Err(failure));
        } else {
            self.messages.drain(..self.messages.len().saturating_sub(MAX_RESULTS));
            let message = event.string("result");
            self.messages.push(text::cut_middle(&message, MESSAGE_BYTES));
            self.answer = event.get("structured_output").object().unwrap_or(message);
            self.result = Some(Ok(()));
        }
    }

    fn rate_limit(&mut self, info: &Items, events: &mut Vec<AgentEvent>) {
        let resets_at = |window: &Items| {
            window.get("resetsAt").number().map(|seconds| Timestamp::from_seconds(seconds as i64))
        };
        // "rejected" also shows on healthy calls that run on overage; it matters only if the call fails.
        let is_rejected =
            info.get("status").is("rejected") && !info.get("isUsingOverage").is_true();
        self.rejected_until = if is_rejected { resets_at(info) } else { None };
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
            allowances.extend(allowance(&info.string("rateLimitType"), info));
        }
        if !allowances.is_empty() {
            events.push(AgentEvent::Allowances(allowances));
        }
    }
}
