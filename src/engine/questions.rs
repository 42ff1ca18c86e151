//! The questions that wait for the user, and the user's replies. They are handed on to the next run,
//! so this is a stored format.

use serde::{Deserialize, Serialize};

use super::checks::{AgentQuestion, Dispute, UnacceptedWork};
use super::{Cause, Event, LaneState, Release};
use crate::model::plan::{Task, TaskRef};

/// The oldest replies are forgotten beyond this number.
const MAX_REPLIES: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    #[serde(flatten)]
    pub subject: Subject,
    /// The git ref that holds the parked work.
    pub kept_on: Option<String>,
    /// The user has accepted disputed work, and Ralph has yet to bring it back.
    #[serde(default)]
    pub is_accepted: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Dispute(Dispute),
    Asked(AgentQuestion),
}

impl Question {
    pub fn dispute(&self) -> Option<&Dispute> {
        match &self.subject {
            Subject::Dispute(dispute) => Some(dispute),
            Subject::Asked(_) => None,
        }
    }

    /// The tasks that wait for the answer.
    pub fn tasks(&self) -> &[TaskRef] {
        match &self.subject {
            Subject::Dispute(dispute) => &dispute.tasks,
            Subject::Asked(asked) => asked.task.as_slice(),
        }
    }

    pub fn work(&self) -> &UnacceptedWork {
        match &self.subject {
            Subject::Dispute(dispute) => &dispute.work,
            Subject::Asked(asked) => &asked.work,
        }
    }

    pub fn text(&self) -> String {
        match &self.subject {
            Subject::Dispute(dispute) => dispute.text(),
            Subject::Asked(asked) => asked.text.clone(),
        }
    }

    pub fn blocks_all_work(&self) -> bool {
        match &self.subject {
            Subject::Dispute(dispute) => dispute.blocks_all_work,
            Subject::Asked(asked) => asked.task.is_none(),
        }
    }
}

/// The user's reply to a question of the agent's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// The question's id.
    pub id: String,
    pub question: String,
    pub text: String,
    pub task: Option<TaskRef>,
    pub kept_on: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Questions {
    all: Vec<Question>,
    asked: u32,
    replies: Vec<Reply>,
}

impl Questions {
    /// The unanswered questions, and those whose accepted work is not back yet.
    pub fn all(&self) -> &[Question] {
        &self.all
    }

    pub fn open(&self) -> impl Iterator<Item = &Question> {
        self.all.iter().filter(|question| !question.is_accepted)
    }

    pub fn replies(&self) -> &[Reply] {
        &self.replies
    }

    pub fn next_accepted(&self) -> Option<&Question> {
        self.all.iter().find(|question| question.is_accepted)
    }

    pub fn waiting_tasks(&self) -> impl Iterator<Item = &TaskRef> {
        self.all.iter().flat_map(Question::tasks)
    }

    pub fn about(&self, task: &Task) -> Option<&Question> {
        self.all
            .iter()
            .find(|question| question.tasks().iter().any(|waiting| task.is_or_was(waiting)))
    }

    pub fn holds_up(&self, task: &Task) -> bool {
        self.about(task).is_some()
    }

    /// The tests that open disputes are about.
    pub fn disputed_tests(&self) -> impl Iterator<Item = &String> {
        self.open().filter_map(Question::dispute).flat_map(Dispute::tests)
    }

    /// Returns the question that `lane` raises by being released. A second question about a task
    /// that waits already is the first one again.
    pub fn raised_by(&self, lane: &LaneState, why: &Release) -> Option<Question> {
        let subject = match why {
            Release::Disputed => Subject::Dispute(lane.checks().dispute().clone()?),
            Release::Asked => Subject::Asked(lane.checks().question().clone()?),
            _ => return None,
        };
        let id = format!("Q{}", self.asked + 1);
        let new = Question { id, subject, kept_on: None, is_accepted: false };
        let earlier =
            self.all.iter().find(|it| *why == Release::Asked && it.tasks() == new.tasks());
        Some(earlier.cloned().unwrap_or(new))
    }

    /// Forgets the open questions, and never gives one of their ids out again.
    pub(super) fn cleared(&self) -> Self {
        Self { all: Vec::new(), ..self.clone() }
    }

    /// `lane` is as it was before the event.
    pub(super) fn apply(&mut self, event: &Event, lane: &LaneState) {
        match event {
            Event::Released { why, kept_on } => {
                let Some(question) = self.raised_by(lane, why) else { return };
                match self.all.iter_mut().find(|earlier| earlier.id == question.id) {
                    Some(earlier) => earlier.kept_on = kept_on.clone().or(question.kept_on),
                    None => {
                        self.all.push(Question { kept_on: kept_on.clone(), ..question });
                        self.asked += 1;
                    }
                }
            }
            Event::Answered(answer) => {
                match self.all.iter_mut().find(|question| question.id == answer.question) {
                    Some(question) if answer.is_accepted => question.is_accepted = true,
                    _ => self.close(&answer.question),
                }
            }
            Event::Replied(reply) => {
                self.close(&reply.id);
                self.replies.retain(|earlier| earlier.id != reply.id);
                self.replies.push(reply.clone());
                self.replies.drain(..self.replies.len().saturating_sub(MAX_REPLIES));
            }
            Event::QuestionClosed { id, .. } => self.close(id),
            Event::RolledBack { .. } => self.all.clear(),
            // A reply about a task is of use again if that task is opened again.
            Event::Ended(ending) if ending.cause == Cause::Finished => {
                self.replies.retain(|reply| reply.task.is_some());
            }
            _ => {}
        }
    }

    fn close(&mut self, id: &str) {
        self.all.retain(|question| question.id != id);
    }
}
