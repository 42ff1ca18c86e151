//! The questions that wait for the user. They are handed on to the next run, so this is a stored format.

use serde::{Deserialize, Serialize};

use super::checks::{Answer, Dispute};
use crate::model::plan::{Task, TaskRef};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub id: String,
    pub dispute: Dispute,
    /// The git ref that holds the disputed work.
    pub kept_on: Option<String>,
    /// The user has accepted the work, and Ralph has yet to bring it back.
    pub is_accepted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Questions {
    all: Vec<Question>,
    asked: u32,
}

impl Questions {
    /// The unanswered questions, and those whose accepted work is not back yet.
    pub fn all(&self) -> &[Question] {
        &self.all
    }

    pub fn open(&self) -> impl Iterator<Item = &Question> {
        self.all.iter().filter(|question| !question.is_accepted)
    }

    pub fn next_accepted(&self) -> Option<&Question> {
        self.all.iter().find(|question| question.is_accepted)
    }

    pub fn waiting_tasks(&self) -> impl Iterator<Item = &TaskRef> {
        self.all.iter().flat_map(|question| &question.dispute.tasks)
    }

    pub fn holds_up(&self, task: &Task) -> bool {
        self.waiting_tasks().any(|waiting| task.is(waiting))
    }

    pub fn next_id(&self) -> String {
        format!("Q{}", self.asked + 1)
    }

    /// Forgets the questions, and never gives one of their ids out again.
    pub(super) fn cleared(&self) -> Self {
        Self { all: Vec::new(), asked: self.asked }
    }

    pub(super) fn ask(&mut self, dispute: Dispute, kept_on: Option<String>) {
        self.all.push(Question { id: self.next_id(), dispute, kept_on, is_accepted: false });
        self.asked += 1;
    }

    pub(super) fn answer(&mut self, answer: &Answer) {
        match self.all.iter_mut().find(|question| question.id == answer.question) {
            Some(question) if answer.is_accepted => question.is_accepted = true,
            _ => self.close(&answer.question),
        }
    }

    pub(super) fn close(&mut self, id: &str) {
        self.all.retain(|question| question.id != id);
    }
}
