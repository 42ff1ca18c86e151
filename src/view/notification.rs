//! What the desktop and the user's hook are told.

use std::path::Path;

use serde_json::{Value, json};

use super::status::{OpenQuestion, RunPhase, Status};
use super::{advice, render};
use crate::engine::limiter::Usage;
use crate::engine::{Cause, Outcome, Question, RunState, Wait, WaitReason};
use crate::host::clock;
use crate::model::text;

const TASK_DONE: &str = "task_done";

pub struct Notification {
    event: &'static str,
    pub message: String,
    /// Further fields of the hook's JSON.
    details: Value,
}

impl Notification {
    pub fn is_for_the_desktop(&self) -> bool {
        self.event != TASK_DONE
    }

    /// What the hook reads on its standard input.
    pub fn json(&self, root: &Path, state: &RunState, usage: &Usage) -> Value {
        let (now, project) = (clock::now(), root.to_string_lossy());
        let mut json = json!({"event": self.event, "message": self.message, "project": project, "at": clock::rfc3339(now)});
        for (name, value) in self.details.as_object().into_iter().flatten() {
            json[name] = value.clone();
        }
        json["status"] = json!(Status::of(state, true, usage.calls(now)));
        json
    }
}

pub fn tasks_done(state: &RunState, closed: &[String]) -> Vec<Notification> {
    let notification = |(later, task): (usize, &String)| Notification {
        event: TASK_DONE,
        message: format!("Task done ({} to go): {task}", state.plan().tally.open + later),
        details: json!({"task": task}),
    };
    (0..closed.len()).rev().zip(closed).map(notification).collect()
}

pub fn question(question: &Question) -> Notification {
    Notification {
        event: "question",
        message: format!("Question {}: {}", question.id, question.text()),
        details: json!({"question": OpenQuestion::of(question), "command": advice::answer_command(question)}),
    }
}

pub fn waiting(wait: &Wait) -> Option<Notification> {
    (wait.reason != WaitReason::BetweenLoops).then(|| Notification {
        event: "waiting",
        message: format!("Waiting until {}: {}", clock::moment(wait.until), wait.detail),
        details: json!({"until": clock::rfc3339(wait.until)}),
    })
}

/// `report` is the path of the run's report, if it could be written.
pub fn ending(state: &RunState, report: Option<String>) -> Option<Notification> {
    let ending = state.session().ending().as_ref()?;
    let (outcome, (phase, _)) = (ending.cause.outcome(), RunPhase::of(state, false));
    let totals = render::totals(state, state.ran());
    let mut message = format!("{}: {} ({totals})", render::headline(phase).1, ending.reason);
    let questions =
        text::list(state.questions().open().map(|it| format!("{} {}", it.id, it.text())), 3);
    if !questions.is_empty() && ending.cause != Cause::Question {
        message += &format!(". Questions for you: {questions}");
    }
    let next = advice::next_step(state, phase, Some(ending)).without_secrets();
    Some(Notification {
        event: if matches!(outcome, Outcome::Halted | Outcome::Error) {
            "halted"
        } else {
            "finished"
        },
        message,
        details: json!({"exit_code": outcome.exit_code(), "next": next, "report": report}),
    })
}
