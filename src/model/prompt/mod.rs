//! Composes what the agent reads at the start of each loop.

mod checks;
mod hats;
mod questions;
pub mod review;
mod stories;

use std::fmt::Write;

pub use self::checks::CheckRules;
pub use self::hats::Role;
pub use self::questions::UsersAnswer;
pub use self::stories::Stories;

use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::plan::{Plan, Task, TaskKind};
use crate::model::settings::Gate;
use crate::model::text;

pub const OPEN_TASKS_SHOWN: usize = 10;
const DROPPED_TASKS_SHOWN: usize = 200;

/// One of the user's files.
#[derive(Debug, Clone, Default)]
pub struct Document {
    pub name: String,
    pub text: String,
}

pub struct GateFailure<'a> {
    pub command: &'a str,
    pub how: &'a str,
    pub output: &'a str,
    /// The tests that failed, if they have names.
    pub tests: &'a [String],
}

pub struct Briefing<'a> {
    pub loop_number: u32,
    /// A command of the agent's own, such as `/apex -d`, that the prompt is handed to.
    pub executor: Option<String>,
    pub goal: Option<&'a str>,
    /// The prompt file, and any other that instructs the agent.
    pub instructions: Vec<&'a Document>,
    pub stories: Option<Stories<'a>>,
    pub role: Option<Role<'a>>,
    /// The end of the scratchpad, cut to `scratchpad_bytes`.
    pub scratchpad: Option<Document>,
    pub guardrails: &'a [String],
    pub plan_file: Option<&'a Document>,
    pub build_notes: Option<&'a Document>,
    pub plan: &'a Plan,
    /// The names of the documents that the plan's tasks come from.
    pub companions: &'a [String],
    /// A reviewer's serious findings, which this loop is to fix.
    pub findings: &'a [crate::model::analysis::findings::Finding],
    pub dropped: &'a [String],
    pub needs_extending: bool,
    pub gates: &'a [Gate],
    pub checks: CheckRules<'a>,
    /// The tasks that wait for the user's answer.
    pub waiting: Vec<&'a Task>,
    pub answers: Vec<UsersAnswer<'a>>,
    pub failures: Vec<GateFailure<'a>>,
    pub breaker_warning: Option<String>,
    pub last_loop: Option<&'a CallReport>,
    pub unfinished_work: bool,
    pub users_notes: &'a [String],
    /// The user's notes for every prompt.
    pub kept_notes: &'a [String],
    /// What the agent learned in earlier loops. Stories have `progress.txt` instead.
    pub learnings: &'a [String],
    pub ralph_commits: bool,
    /// In a sandbox: the hosts that the user has listed.
    pub sandbox_hosts: Option<&'a [String]>,
    pub promise: Option<&'a str>,
}

/// Each value is listed with its alternatives, so an agent that echoes the block claims nothing.
const PROTOCOL: &str = "\
End your final message with this block, with one value on each line:

---RALPH_STATUS---
STATUS: IN_PROGRESS | COMPLETE | BLOCKED
TASK: <the title of the task that you worked on>
QUESTION: <only if BLOCKED on a decision: what you need to know>
TASKS_COMPLETED_THIS_LOOP: <number>
FILES_MODIFIED: <number>
TESTS_STATUS: PASSING | FAILING | NOT_RUN
WORK_TYPE: IMPLEMENTATION | TESTING | DOCUMENTATION | REFACTORING
EXIT_SIGNAL: false | true
LEARNINGS: <one line that later loops should know; repeat the line for more>
FOR_REVIEW: <anything that a person should look at before merging, or none>
RECOMMENDATION: <one line for the next loop; if BLOCKED, what a person must do>
---END_RALPH_STATUS---

EXIT_SIGNAL is true only when all the required work is finished, not just this loop's task.
BLOCKED with no QUESTION means that no open task can go on without a person.
";

impl Briefing<'_> {
    pub fn compose(&self) -> String {
        let mut prompt =
            self.executor.as_ref().map(|line| format!("{line}\n\n")).unwrap_or_default();
        // Our own line comes first: a prompt that begins with "/" would run as a command.
        let number = self.loop_number;
        prompt += &format!("This is loop {number} of an unattended run, supervised by Ralph.\n");
        if let Some(goal) = self.goal {
            let _ = write!(prompt, "\n<goal>\n{goal}\n</goal>\n");
        }
        let others = [self.plan_file, self.build_notes, self.scratchpad.as_ref()];
        for Document { name, text } in self.instructions.iter().chain(others.iter().flatten()) {
            let text = text::templates::with_current_commit_order(text);
            let _ = write!(prompt, "\n<file name=\"{name}\">\n{}\n</file>\n", text.trim_end());
        }
        prompt += "\n# From Ralph\n";
        let paragraphs = [
            self.rules(),
            self.learned(),
            self.companions(),
            self.tasks(),
            review::to_fix(self.findings),
            self.answers.iter().map(UsersAnswer::paragraph).collect(),
            self.gates(),
            self.last_loop(),
            self.role.iter().flat_map(Role::paragraphs).collect(),
            self.warnings(),
        ];
        for paragraph in paragraphs.iter().flatten() {
            let _ = write!(prompt, "\n{}\n", paragraph.trim_end());
        }
        prompt.push('\n');
        if self.has_hat() {
            return prompt + questions::BLOCK_FOR_HATS + questions::HOW_TO_ASK;
        }
        prompt += if self.stories.is_some() { stories::PROTOCOL } else { PROTOCOL };
        prompt += questions::HOW_TO_ASK;
        if let Some(promise) = self.promise {
            let _ = writeln!(
                prompt,
                "When all the work is finished, and only then, also write \"{promise}\" alone on \
                 a line, without the quotes."
            );
        }
        prompt
    }

    fn has_hat(&self) -> bool {
        self.role.as_ref().is_some_and(|role| role.hat.is_some())
    }

    fn rules(&self) -> Vec<String> {
        let no_commits = " Do not commit: Ralph commits when the gates pass.";
        let commits = if self.ralph_commits { no_commits } else { "" };
        let prompt = self.instructions.first().map(|file| format!("{} or ", file.name));
        let rule = format!(
            "Nobody is watching: decide what you can, and note why. Each loop is a fresh \
             conversation, so put what the next one needs in the files. Do not edit {}Ralph's \
             settings.{commits}",
            prompt.unwrap_or_default()
        );
        let memory = self.scratchpad.as_ref().map(|Document { name, .. }| {
            format!(
                "{name} is the memory between loops: add what later loops must know. Ralph adds \
                 each hand-over itself."
            )
        });
        let sandbox = self.sandbox_hosts.map(|hosts| {
            let listed: String = hosts.iter().map(|host| format!(", {host}")).collect();
            format!(
                "You run in a sandbox, as the gates do. You can write only in this project and in /tmp, which \
                 is emptied after each loop. Git's settings and hooks and the agents' settings are read-only, and secret files read as empty. \
                 You can reach only your own servers, public package hosts{listed}. Do not try to get around that: if a task needs more, ask."
            )
        });
        [rule]
            .into_iter()
            .chain(sandbox)
            .chain(memory)
            .chain(self.guardrails.iter().cloned())
            .collect()
    }

    fn learned(&self) -> Vec<String> {
        if self.learnings.is_empty() || self.stories.is_some() {
            return Vec::new();
        }
        vec![format!("What earlier loops learned:\n{}", bullets(self.learnings.iter(), usize::MAX))]
    }

    fn companions(&self) -> Vec<String> {
        if self.companions.is_empty() {
            return Vec::new();
        }
        vec![format!(
            "The plan's tasks come from these documents. Read them before you build:\n{}",
            bullets(self.companions.iter(), usize::MAX)
        )]
    }

    /// What the plan's format asks of the agent, beyond a box for each task.
    fn format_rules(&self) -> String {
        let has = |is_it: fn(&Task) -> bool| self.plan.open().any(is_it);
        let rules = [
            (
                has(|task| task.item.has_own_id),
                " Take them in the order below, which keeps to the plan's phases and dependencies.",
            ),
            (
                has(|task| !task.item.steps.is_empty()),
                " A task is a heading with all the boxes under it: tick each.",
            ),
            (
                has(|task| task.item.has_no_box),
                " Where a task has no box, add [x] at the end of its heading.",
            ),
            (has(|task| !task.is_work()), " Tick a parent's box once its children are done."),
            (
                has(|task| task.item.kind == TaskKind::Checkpoint),
                " A checkpoint need change no file.",
            ),
        ];
        rules.into_iter().filter(|(applies, _)| *applies).map(|(_, rule)| rule).collect()
    }

    fn tasks(&self) -> Vec<String> {
        if let Some(stories) = &self.stories {
            return stories.paragraphs();
        }
        let Some(Document { name, .. }) = self.plan_file else { return Vec::new() };
        let (tally, mut paragraphs) = (self.plan.tally(), Vec::new());
        if tally.open > 0 {
            let ask = if self.has_hat() {
                format!("A step is one task from {name}, and whoever builds it ticks its box")
            } else {
                format!("Finish one task from {name}, then tick its box")
            };
            let free =
                self.plan.open_in_order().into_iter().filter(|task| !self.waiting.contains(task));
            paragraphs.push(format!(
                "{ask}.{} Never delete an open task or \
                 make it optional. Open tasks ({}):\n{}",
                self.format_rules(),
                free.clone().count(),
                bullets(free.map(|task| &task.title), OPEN_TASKS_SHOWN)
            ));
            if !self.waiting.is_empty() {
                let titles = bullets(self.waiting.iter().map(|task| &task.title), OPEN_TASKS_SHOWN);
                paragraphs
                    .push(format!("These wait for the user. Leave them, and any task that needs them, as they are:\n{titles}"));
            }
        } else if self.needs_extending {
            paragraphs.push(format!(
                "{} has changed since this plan was finished. Add a task to {name} for each thing \
                 that it now asks for and that is not done, then do the first.",
                self.instructions.first().map_or("The goal", |file| &file.name)
            ));
        } else if self.goal.is_some() && tally.required > 0 && self.dropped.is_empty() {
            paragraphs.push(format!(
                "The finished tasks in {name} may be from before this goal. Add tasks there for \
                 what the goal still needs, and do the first."
            ));
        } else if tally.required == 0 && self.dropped.is_empty() {
            paragraphs.push(format!(
                "{name} has no required task. If work remains, write it there as small tasks, \
                 each a list item with an empty box, then do the first."
            ));
        }
        if !self.dropped.is_empty() {
            paragraphs.push(format!(
                "These open tasks were dropped from {name}. The run cannot finish until they are \
                 back, in these words and as required tasks:\n{}",
                bullets(self.dropped.iter(), DROPPED_TASKS_SHOWN)
            ));
        }
        paragraphs
    }

    fn gates(&self) -> Vec<String> {
        let mut paragraphs = Vec::new();
        if !self.gates.is_empty() {
            let commands = bullets(self.gates.iter().map(|gate| &gate.run), usize::MAX);
            paragraphs.push(format!(
                "After this loop Ralph runs these gates. All must pass; do not weaken \
                 them:\n{commands}"
            ));
        }
        paragraphs.extend(self.checks.paragraphs(!self.gates.is_empty()));
        for GateFailure { command, how, output, tests } in &self.failures {
            let tests = if tests.is_empty() {
                String::new()
            } else {
                format!(" in {}", text::list(*tests, 20))
            };
            paragraphs.push(format!(
                "The gate `{command}` failed ({how}){tests}. Fix the cause \
                 first.\n<gate-output>\n{output}\n</gate-output>"
            ));
        }
        paragraphs
    }

    fn last_loop(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.unfinished_work {
            lines.push(
                "The last call was cut short. Its changes are in the tree: check them and carry \
                 on."
                .to_owned(),
            );
        }
        let Some(CallReport { outcome, claim, denials, .. }) = self.last_loop else { return lines };
        match outcome {
            CallOutcome::TimedOut => lines.push(
                "The last loop ran out of time. Its changes are in the tree. Take a smaller step, \
                 and run nothing that does not end by itself."
                    .to_owned(),
            ),
            CallOutcome::Failed(message) => {
                lines.push(format!("The last loop failed: {}", text::one_line(message, 300)))
            }
            _ => {}
        }
        if !denials.is_empty() {
            let denied = bullets(denials.iter().map(|denial| &denial.action), OPEN_TASKS_SHOWN);
            lines.push(format!(
                "These were denied in the last loop, and will be again. Find another \
                 way:\n{denied}"
            ));
        }
        lines.extend(claim.question.iter().map(|question| {
            format!("The last loop asked: \"{question}\" Nobody will answer. Decide yourself.")
        }));
        if claim.unreadable_block && self.stories.is_none() && self.role.is_none() {
            lines.push("The last loop's status block had no readable EXIT_SIGNAL.".to_owned());
        }
        if let Some(advice) = &claim.recommendation {
            lines.push(format!("The last loop recommended: {advice}"));
        }
        lines
    }

    fn warnings(&self) -> Vec<String> {
        let outcome = if self.stories.is_some() { "parks the story" } else { "halts the run" };
        let breaker = self.breaker_warning.iter().map(|problem| {
            format!(
                "Circuit breaker warning: {problem}. One more such loop {outcome}. Do not \
                 repeat the last attempt: try another way."
            )
        });
        let quote = |note| format!("A note from the user, which comes before the plan:\n{note}");
        breaker.chain(self.kept_notes.iter().chain(self.users_notes).map(quote)).collect()
    }
}

fn bullets<'a>(mut items: impl Iterator<Item = &'a String>, max: usize) -> String {
    let mut list: String = items.by_ref().take(max).map(|item| format!("- {item}\n")).collect();
    if let more @ 1.. = items.count() {
        let _ = writeln!(list, "- and {more} more");
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::analysis::claim::Claim;

    #[test]
    fn the_prompt_holds_all_that_ralph_knows_and_claims_nothing_when_echoed() {
        let document =
            |name: &str, text: &str| Document { name: name.to_owned(), text: text.to_owned() };
        let plan_file = document("@fix_plan.md", "- [x] Parse\n- [ ] Print\n");
        let claim = Claim::read(&["Which format?".to_owned()], None);
        let last_loop = CallReport { claim, ..CallReport::default() };
        let prompt = Briefing {
            companions: &[],
            findings: &[],
            sandbox_hosts: None,
            loop_number: 3,
            executor: None,
            goal: None,
            instructions: vec![&document("PROMPT.md", "/build a counter")],
            stories: None,
            role: None,
            scratchpad: None,
            guardrails: &[],
            plan_file: Some(&plan_file),
            build_notes: Some(&document("@AGENT.md", "make test")),
            plan: &crate::testing::plan(&plan_file.text),
            dropped: &["Sort".to_owned()],
            needs_extending: false,
            gates: &[Gate::new("test", "make test")],
            failures: vec![GateFailure {
                command: "make test",
                how: "exit code 2",
                output: "FAIL: totals",
                tests: &["totals".to_owned()],
            }],
            checks: CheckRules {
                task_gates: vec![("Print", "test -f out.txt")],
                is_rechecked: true,
                ..CheckRules::default()
            },
            waiting: Vec::new(),
            answers: vec![UsersAnswer {
                task: Some("Print"),
                question: "In colour?",
                answer: "No.",
                kept_on: Some("refs/ralph/parked/a"),
            }],
            breaker_warning: Some("no progress in 2 loops in a row".to_owned()),
            last_loop: Some(&last_loop),
            unfinished_work: false,
            users_notes: &["Use tabs.".to_owned()],
            kept_notes: &["Use SQLite.".to_owned()],
            learnings: &["The fixtures need TZ=UTC".to_owned()],
            ralph_commits: true,
            promise: Some("ALL GREEN"),
        }
        .compose();
        insta::assert_snapshot!(prompt);
        let echoed = Claim::read(&[prompt], Some("ALL GREEN"));
        assert!(!echoed.says_done() && !echoed.blocked && echoed.changed_checks.is_empty());
    }
}
