//! OpenCode, run as `opencode run --format json`.

use std::path::Path;
use std::time::Duration;

use super::failure::Failure;
use super::json::{Items, Json};
use super::provider::{folder, paths_in};
use super::stream_state::{Dialect, StreamState, add_tokens, count_tokens, read_tokens};
use super::transcript::Entry;
use super::{
    AgentEvent, Capabilities, Cli, OutputParser, ProcessExit, Purpose, Request, Transcriber,
};
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Provider;
use crate::model::analysis::call::Tokens;
use crate::model::analysis::limit_message::StatedReset;
use crate::model::units::{Timestamp, Usd};

/// A provider that asks for a longer wait than this has a usage limit, and is not just busy.
const LONG_WAIT: Duration = Duration::from_secs(300);

/// The providers that can stand before the `/` of a model's name, with their hosts and their keys.
const PROVIDERS: [(&str, &str, &str); 6] = [
    ("anthropic", "api.anthropic.com console.anthropic.com", "ANTHROPIC_API_KEY"),
    ("openai", "api.openai.com auth.openai.com chatgpt.com", "OPENAI_API_KEY"),
    ("google", "generativelanguage.googleapis.com", "GOOGLE_GENERATIVE_AI_API_KEY GEMINI_API_KEY"),
    ("openrouter", "openrouter.ai", "OPENROUTER_API_KEY"),
    ("github-copilot", "api.githubcopilot.com", ""),
    ("opencode", "opencode.ai", "OPENCODE_API_KEY"),
];

pub struct OpenCode;

impl Cli for OpenCode {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "opencode",
            package: "opencode-ai",
            login: "opencode auth login",
            keys: &[],
            reports_cost: true,
            can_commit: true,
            caution: Some(
                "OpenCode goes by its own permissions, which by default let it run any command as you",
            ),
        }
    }

    fn prepare(&self, request: &Request, program: &mut CommandSpec) {
        program.add(["run", "--format", "json"]);
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if !matches!(request.purpose, Purpose::Work { .. }) {
            program.add(["--agent", "plan"]);
        } else if request.settings.skip_permissions || request.settings.sandbox.enabled {
            // Otherwise OpenCode rejects whatever it would ask about, such as a path outside the
            // project, and ends the call.
            program.add(["--auto"]);
        }
        // OpenCode takes its folder from this variable, which would still name Ralph's folder.
        program.set("PWD", program.cwd.clone());
    }

    fn provider(&self, model: Option<&str>) -> Provider {
        let usual = [
            ("XDG_CONFIG_HOME", ".config"),
            ("XDG_DATA_HOME", ".local/share"),
            ("XDG_STATE_HOME", ".local/state"),
        ];
        let [own, data, state] =
            usual.map(|(variable, usual)| folder(variable, usual).join("opencode"));
        let files = paths_in(&own, "opencode.json opencode.jsonc config.json");
        let others =
            paths_in(&own, "AGENTS.md agent agents command commands plugin plugins skill skills");
        let (settings, logins) = (
            [files.clone(), others, paths_in(&state, "model.json")].concat(),
            paths_in(&data, "auth.json"),
        );
        let mut provider =
            Provider { settings, logins, folders: vec![own, data, state], ..Provider::default() };
        // It reads its list of models and installs its providers' packages from these.
        provider.add("models.dev registry.npmjs.org", "", "");
        let chosen = model.and_then(|model| model.split_once('/')).map(|(provider, _)| provider);
        for (_, hosts, keys) in
            PROVIDERS.iter().filter(|(name, ..)| chosen.is_none_or(|chosen| chosen == *name))
        {
            provider.add(hosts, keys, "");
        }
        files.iter().for_each(|file| provider.add_from_file(file));
        provider.add_from_settings(&std::env::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default());
        provider
    }

    fn transcriber(&self) -> Option<Transcriber> {
        Some(transcribe)
    }

    fn parser(&self, _: &Path, _: &str) -> Box<dyn OutputParser> {
        Dialect { read, conclude }.parser()
    }
}

fn read(state: &mut StreamState, event: &Items, events: &mut Vec<AgentEvent>) {
    let part = event.get("part").items();
    match &*event.string("type") {
        "step_start" => {
            state.in_step = true;
            state.result = None;
            state.message.clear();
        }
        "text" => state.add_text(&(part.string("text") + "\n"), events),
        "tool_use" => {
            let call = part.get("state").items();
            let (tool, input) = (part.string("tool"), call.get("input").items());
            state.use_tool(&tool, &input, events);
            if call.string("error").contains("rejected permission") {
                state.deny_tool(&tool, &input);
            }
            let failed = call.get("metadata").get("exit").number().is_some_and(|code| code != 0.0);
            let output = if failed { call.get("output").text() } else { None };
            state.end_tool(call.get("error").text().or(output));
        }
        "step_finish" => {
            add_tokens(&mut state.report, part.get("tokens"), ["input", "output"]);
            let usage = part.get("tokens");
            let number = |field: Json| field.number().unwrap_or(0.0) as u64;
            let more = Tokens {
                output: number(usage.get("reasoning")),
                cache_writes: number(usage.get("cache").get("write")),
                cache_reads: number(usage.get("cache").get("read")),
                input: 0,
            };
            count_tokens(
                &mut state.report,
                read_tokens(usage, ["input", "output", "", ""]).map(|it| it.plus(more)),
            );
            // OpenCode reports zero for a model whose price it does not know.
            if let Some(dollars) = part.get("cost").number().filter(|&dollars| dollars > 0.0) {
                state.cost += Usd::from_dollars(dollars);
                events.push(AgentEvent::Spent(state.cost));
            }
            state.in_step = false;
            // There is no last event: the call has answered if it ends after such a step.
            state.result = part.get("reason").is("stop").then_some(Ok(()));
        }
        "error" => state.result = Some(Err(failure(&event.get("error").items()))),
        _ => {}
    }
}

fn failure(error: &Items) -> Failure {
    let name = error.string("name");
    let data = error.get("data").items();
    let mut failure = Failure::from_message(&data.get("message").text().unwrap_or(name.clone()));
    // A broken connection has the name `UnknownError`.
    failure.is_api_error |= matches!(&*name, "APIError" | "UnknownError" | "ContextOverflowError");
    if let Some(status) = data.get("statusCode").number() {
        failure.status = Some(status as u16);
    } else if name == "ProviderAuthError" {
        failure.status = Some(401);
    }
    failure.read_response(&data.string("responseBody"));
    if let Some(reset) = limit_in_headers(&data.get("responseHeaders").items(), failure.status) {
        failure.limit = Some(reset);
    }
    failure
}

fn limit_in_headers(headers: &Items, status: Option<u16>) -> Option<StatedReset> {
    let number = |name| headers.get(name).text()?.parse::<u32>().ok();
    if status == Some(429)
        && headers.get("anthropic-ratelimit-unified-status").is("rejected")
        && let Some(seconds) = number("anthropic-ratelimit-unified-reset")
    {
        return Some(StatedReset::At(Timestamp::from_seconds(seconds.into())));
    }
    let wait = Duration::from_secs(number("retry-after")?.into());
    (wait > LONG_WAIT).then_some(StatedReset::In(wait))
}

fn conclude(state: &mut StreamState, end: ProcessExit, _: &str) {
    // OpenCode may exit before it has printed its last `step_finish`.
    if state.in_step && state.result.is_none() && end.exit_code == 0 && end.stopped.is_none() {
        state.result = Some(Ok(()));
    }
    // OpenCode prints nothing while it sits out a provider's long wait.
    if state.is_silent() {
        state.retrying = Some(Failure {
            message: "OpenCode said nothing until the loop's time ran out, as when it waits out a usage limit".to_owned(),
            limit: Some(StatedReset::Unstated),
            ..Failure::default()
        });
    }
}

fn transcribe(event: &Items, entries: &mut Vec<Entry>) {
    let part = event.get("part").items();
    match &*event.string("type") {
        "text" => entries.push(Entry::Message(part.string("text"))),
        "tool_use" => {
            let call = part.get("state").items();
            let (error, code) =
                (call.get("error").text(), call.get("metadata").get("exit").number());
            let has_failed = error.is_some() || code.is_some_and(|code| code != 0.0);
            let text = error.unwrap_or_else(|| call.string("output"));
            entries.push(Entry::tool_call(part.string("tool"), call.get("input")));
            entries.push(Entry::ToolOutput { text, has_failed });
        }
        "error" => entries.push(Entry::Error(failure(&event.get("error").items()).message)),
        _ => {}
    }
}
