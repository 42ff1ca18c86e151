//! OpenCode, run as `opencode run --format json`.

use std::path::Path;
use std::time::Duration;

use super::heard::{Dialect, Failure, Heard};
use super::json::Items;
use super::{Cli, End, Event, Facts, Listener, Purpose, Request};
use crate::analysis::limit_message::StatedReset;
use crate::process::Program;
use crate::units::Usd;

/// A provider that asks for a longer wait than this has a usage limit, and is not just busy.
const LONG_WAIT: Duration = Duration::from_secs(300);

pub struct OpenCode;

impl Cli for OpenCode {
    fn facts(&self) -> &'static Facts {
        &Facts {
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

    fn prepare(&self, request: &Request, program: &mut Program) {
        program.add(["run", "--format", "json"]);
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if matches!(request.purpose, Purpose::Question { .. }) {
            program.add(["--agent", "plan"]);
        }
        // It takes its folder from this variable, which is still Ralph's own.
        program.set("PWD", program.folder.clone());
    }

    fn listener(&self, _: &Path, _: &str) -> Box<dyn Listener> {
        Dialect { read, conclude, has_a_last_event: false }.listener()
    }
}

fn read(heard: &mut Heard, event: &Items, events: &mut Vec<Event>) {
    let part = event.get("part").items();
    match &*event.get("type").text().unwrap_or_default() {
        "step_start" => (heard.result, heard.message) = (None, String::new()),
        "text" => heard.say(&(part.get("text").text().unwrap_or_default() + "\n"), events),
        "tool_use" => {
            let state = part.get("state").items();
            heard.use_tool(
                &part.get("tool").text().unwrap_or_default(),
                &state.get("input").items(),
                events,
            );
            let failed = state.get("metadata").get("exit").number().is_some_and(|code| code != 0.0);
            heard.end_tool(
                state.get("error").text().or(state.get("output").text().filter(|_| failed)),
            );
        }
        "step_finish" => {
            let tokens = part.get("tokens").items();
            heard.count_tokens(tokens.get("input").number(), tokens.get("output").number());
            // It gives zero for a model whose price it does not know.
            if let Some(dollars) = part.get("cost").number().filter(|&dollars| dollars > 0.0) {
                heard.cost += Usd::from_dollars(dollars);
                events.push(Event::Spent(heard.cost));
            }
            // There is no last event: the call has answered if it ends after such a step.
            heard.result = part.get("reason").is("stop").then_some(Ok(()));
        }
        "error" => heard.result = Some(Err(failure(&event.get("error").items()))),
        _ => {}
    }
}

fn failure(error: &Items) -> Failure {
    let data = error.get("data").items();
    let said = Failure::saying(
        &data.get("message").text().or(error.get("name").text()).unwrap_or_default(),
    );
    let wait = data.get("responseHeaders").get("retry-after").text();
    let wait = wait.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
    let no_login = error.get("name").is("ProviderAuthError").then_some(401);
    Failure {
        status: data.get("statusCode").number().map(|status| status as u16).or(no_login),
        reset: wait.filter(|&wait| wait > LONG_WAIT).map(StatedReset::In).or(said.reset),
        message: said.message,
    }
}

/// It sits out a provider's long wait without a word.
fn conclude(heard: &mut Heard, _: End, _: &str) {
    heard.retrying = heard.is_silent().then(|| Failure {
        message: "OpenCode said nothing until the loop's time ran out, as when it waits out a usage limit".to_owned(),
        status: None,
        reset: Some(StatedReset::Unstated),
    });
}
