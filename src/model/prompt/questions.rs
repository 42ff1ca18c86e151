//! The part of the prompt that says how to ask the user, and what the user has answered.

/// How to ask, for a call that ends with the usual status block.
pub const HOW_TO_ASK: &str = "\
If a task needs a decision that only the user can make, end with STATUS: BLOCKED, that TASK and one \
QUESTION that makes sense by itself. Ralph sets the task and its changes aside, and goes on with the others.
";

/// A hat needs no status block, so all of its fields are optional.
pub const BLOCK_FOR_HATS: &str = "\
You may end your final message with those lines of this block that you need. A question takes the \
place of the hand-over:

---RALPH_STATUS---
STATUS: IN_PROGRESS | BLOCKED
TASK: <the id or the title of the task that you worked on>
QUESTION: <only if BLOCKED on a decision: what you need to know>
LEARNINGS: <one line that later loops should know; repeat the line for more>
FOR_REVIEW: <anything that a person should look at before merging>
---END_RALPH_STATUS---

";

pub struct UsersAnswer<'a> {
    /// The task's title. `None` for a question about the whole goal.
    pub task: Option<&'a str>,
    pub question: &'a str,
    pub answer: &'a str,
    /// The ref that holds the changes from before the question.
    pub kept_on: Option<&'a str>,
}

impl UsersAnswer<'_> {
    pub(super) fn paragraph(&self) -> String {
        let Self { question, answer, .. } = self;
        let about =
            self.task.map(|title| format!(" about the task \"{title}\"")).unwrap_or_default();
        let changes = self
            .kept_on
            .map(|name| format!("\n`git show {name}` has the changes from before the question."));
        let changes = changes.unwrap_or_default();
        format!("An earlier loop asked{about}: {question}\nThe user answered: {answer}{changes}")
    }
}
