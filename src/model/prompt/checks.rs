//! The part of the prompt that says how the agent's work is checked.

use super::bullets;

const TESTS_SHOWN: usize = 20;

/// The line in angle brackets is no declaration, so an agent that echoes it declares nothing.
const RECHECK: &str = "\
Ralph also runs the tests, their data and the gates' scripts and settings as they were before your \
change, on your code. Adding and tidying tests is fine. If the task changes behaviour so that an \
existing test must change or go, declare each such test or file on a line of your final message, in \
the status block if you write one:
CHANGED_CHECK: <test or file>: <reason>
A test that was red before you began is the user's statement of the task. Make it pass as it is: a \
declared change to it stops the task until the user has answered.";

#[derive(Default)]
pub struct CheckRules<'a> {
    /// The title of each task that has a gate of its own, and that gate.
    pub task_gates: Vec<(&'a str, &'a str)>,
    pub is_rechecked: bool,
    pub needs_proof: bool,
    pub known_failures: Vec<&'a String>,
    /// The tests that the user has refused to have changed.
    pub refused: Vec<&'a String>,
}

impl CheckRules<'_> {
    pub(super) fn paragraphs(&self, has_gates: bool) -> Vec<String> {
        let mut paragraphs = Vec::new();
        let own: Vec<_> =
            self.task_gates.iter().map(|(task, run)| format!("{task}: `{run}`")).collect();
        let lists = [
            ("These tasks close only once their own gate passes", own.iter().collect()),
            ("These were red before you began, and may stay red", self.known_failures.clone()),
            (
                "The user has refused a change to these tests. Make them pass as they are",
                self.refused.clone(),
            ),
        ];
        for (heading, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
            paragraphs.push(format!("{heading}:\n{}", bullets(items.into_iter(), TESTS_SHOWN)));
        }
        if self.is_rechecked && (has_gates || !own.is_empty()) {
            paragraphs.push(RECHECK.to_owned());
        }
        if self.needs_proof {
            let rule =
                "A task closes only with a test that fails without its code, and passes with it.";
            paragraphs.push(rule.to_owned());
        }
        paragraphs
    }
}
