//! `ralph emit`, which an agent runs to hand over to the next hat.

use std::path::PathBuf;

use serde_json::json;

use super::{Exit, terminal};
use crate::host::{clock, files};
use crate::model::problem::Problem;
use crate::model::settings::Hat;
use crate::run::hats::{EVENTS, EVENTS_VARIABLE, TOPICS_VARIABLE};

pub fn emit(topic: &str, payload: &str) -> Exit {
    // A sandbox or a container may not pass the variable on, or may have the folder elsewhere.
    let named = std::env::var_os(EVENTS_VARIABLE).map(PathBuf::from);
    let cwd = std::env::current_dir().unwrap_or_default();
    let mut paths = named.into_iter().chain(cwd.ancestors().map(|folder| folder.join(EVENTS)));
    let Some(path) = paths.find(|path| path.is_file()) else {
        let cause = "no loop with hats is waiting for an event here";
        return Err(Problem::setup(cause, "This command is for the agent, in a run with -H"));
    };
    // Checking the topic here only warns the agent early. The run checks each event itself.
    let topics = std::env::var(TOPICS_VARIABLE).unwrap_or_default();
    let hat = Hat { publishes: topics.lines().map(str::to_owned).collect(), ..Hat::default() };
    let line = json!({"topic": topic, "payload": payload, "ts": clock::rfc3339(clock::now())});
    files::append(&path, format!("{line}\n").as_bytes())?;
    if !topics.is_empty() && !hat.may_publish(topic) {
        let hint = format!("Publish one of: {}", hat.publishes.join(", "));
        return Err(Problem::setup(format!("{topic} is not a topic of this hat's"), hint));
    }
    terminal::print(&format!("Published {topic}. Now end your turn."));
    Ok(0)
}
