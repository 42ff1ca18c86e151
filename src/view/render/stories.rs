//! The lines for events about stories: merged, parked, skipped or retried.

use super::{Line, Tone};
use crate::engine::{
    BatchEnd, Event, LaneId, LaneState, Phase, Question, Release, RunState, Stage,
};
use crate::model::plan::TaskRef;
use crate::model::text;
use crate::view::advice;

pub fn labels(tasks: &[TaskRef]) -> String {
    text::list(tasks.iter().map(|task| text::cut(&task.label(), 80)), 5)
}

pub fn lines(state: &RunState, lane: &LaneState, event: &Event) -> Vec<Line> {
    let assigned = lane.assignment().map(|work| labels(&work.tasks)).unwrap_or_default();
    let (tone, message) = match event {
        Event::Rebased { conflicts, .. } if !conflicts.is_empty() => (
            Tone::Warning,
            format!("A merge conflict in {} goes back to the agent", text::list(conflicts, 5)),
        ),
        Event::StageChanged(Stage::Working)
            if lane.gates().are_red() && !matches!(lane.phase(), Phase::Preparing) =>
        {
            (Tone::Warning, "It is not green when merged, and goes back to the agent".to_owned())
        }
        Event::BatchEnded(end) => {
            let ids = |lanes: Vec<LaneId>| {
                text::list(
                    lanes.iter().filter_map(|id| Some(state.lane(*id).assignment()?.ids())),
                    10,
                )
            };
            match &**end {
                BatchEnd::Green { commits, gates, .. } => (
                    Tone::Plain,
                    format!(
                        "Checked {} together: {}",
                        ids(commits.iter().map(|it| it.0).collect()),
                        super::gates(gates)
                    ),
                ),
                BatchEnd::Red { lanes, gates, .. } => (
                    Tone::Warning,
                    format!(
                        "Checked {} together: {}. They are tried in halves",
                        ids(lanes.clone()),
                        super::gates(gates)
                    ),
                ),
                BatchEnd::Apart(_) | BatchEnd::Abandoned => return Vec::new(),
            }
        }
        Event::Merged(merge) if lane.id().is_checkout() => {
            let (done, total) = (merge.plan.tally.done, merge.plan.tally.total);
            (Tone::Good, format!("The work that you accepted has passed | tasks {done}/{total}"))
        }
        Event::Merged(merge) => (
            Tone::Good,
            format!(
                "Merged {} as {} | tasks {}/{}",
                labels(&merge.passed.tasks),
                text::list(merge.commits.iter().map(|commit| &commit.id), 1),
                merge.plan.tally.done,
                merge.plan.tally.total
            ),
        ),
        Event::Released { why, kept_on } => {
            let what = match why {
                Release::Stuck(reason) => format!("Parked {assigned}: {reason}"),
                Release::Split(reason) => format!("Each of {assigned} gets a try alone: {reason}"),
                Release::Disputed | Release::Asked => {
                    let question = state.questions().raised_by(lane, why);
                    question.as_ref().map(waits_for_answer).unwrap_or_default()
                }
                Release::RedAfterReview { .. } => {
                    "The fixes after the review did not finish with green gates, and are taken back"
                        .to_owned()
                }
                Release::Skipped => format!("Set aside {assigned}"),
                Release::Withdrawn => format!("No longer open in the plan: {assigned}"),
            };
            let saved =
                kept_on.as_ref().map(|name| format!("\n  its changes are kept: git show {name}"));
            (Tone::Warning, what + &saved.unwrap_or_default())
        }
        Event::Skipped(task) => (Tone::Plain, format!("You skipped {}", task.label())),
        Event::Retried(task) => (Tone::Plain, format!("{} gets another try", task.label())),
        _ => return Vec::new(),
    };
    vec![Line::new(tone, message)]
}

fn waits_for_answer(question: &Question) -> String {
    let (id, command) = (&question.id, advice::answer_command(question));
    match question.tasks() {
        _ if question.dispute().is_some() => {
            format!("Parked the work until you answer: {command}, or --reject")
        }
        [] => format!("Question {id}: {}\n  {command}", question.text()),
        tasks => format!(
            "Question {id}: {}\n  {} waits until you answer: {command}",
            question.text(),
            labels(tasks)
        ),
    }
}
