//! Commits the agent's work on green gates, in the user's checkout or in a worker's worktree.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Runner;
use super::gates::Checks;
use super::ownership::Period;
use crate::engine::GateResult;
use crate::host::git::{self, PreparedCommit, Repository};
use crate::model::plan::{self, Plan, TaskRef};
use crate::model::problem::FailureKind;
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;

/// Each of a chain of formatters may change the files, and fail, once.
const MAX_TRIES: u32 = 4;
const MAX_TASKS_LISTED: usize = 100;

pub struct CommitMessage {
    /// The first line, unless `commit_message` is set.
    usual_subject: String,
    id: String,
    title: String,
    /// The tasks, where there are several.
    tasks: Vec<String>,
}

impl CommitMessage {
    pub fn plain(subject: &str, title: &str, loop_number: u32) -> Self {
        let (usual_subject, title) = (subject.to_owned(), title.to_owned());
        Self { usual_subject, id: loop_number.to_string(), title, tasks: Vec::new() }
    }

    pub fn of_loop(before: &Plan, after: &Plan, loop_number: u32) -> Self {
        let ticked = plan::compare(before, after).ticked;
        let title = match ticked.first() {
            Some(first) => text::cut(first, 72),
            None => format!("Work in progress (loop {loop_number})"),
        };
        let tasks = if ticked == [title.clone()] { Vec::new() } else { ticked };
        Self { tasks, ..Self::plain(&title, &title, loop_number) }
    }

    /// In the form that commit hooks most often ask for.
    pub fn of_stories(stories: &[TaskRef]) -> Self {
        let id = text::list(stories.iter().map(|task| &task.id), usize::MAX);
        let mut title = text::cut(stories.first().map_or("", |task| &task.title), 72);
        let mut tasks = Vec::new();
        if stories.len() > 1 {
            title += &format!(", and {} more", stories.len() - 1);
            tasks = stories.iter().map(TaskRef::label).collect();
        }
        Self { usual_subject: format!("feat: [{id}] {title}"), id, title, tasks }
    }

    pub fn text(&self, template: Option<&str>) -> String {
        let mut message = match template {
            Some(template) => template.replace("{id}", &self.id).replace("{title}", &self.title),
            None => self.usual_subject.clone(),
        };
        if !self.tasks.is_empty() {
            message += "\n";
        }
        for task in self.tasks.iter().take(MAX_TASKS_LISTED) {
            message += &format!("\n- {task}");
        }
        if self.tasks.len() > MAX_TASKS_LISTED {
            message += &format!("\n- and {} more", self.tasks.len() - MAX_TASKS_LISTED);
        }
        message
    }
}

/// How one `git commit` went.
enum Attempt {
    /// By a stop, or by the run's time limit.
    CutShort,
    Made(GateResult),
    /// The pre-commit hook failed, with this output.
    Refused(GateResult, String),
}

impl Runner<'_> {
    /// Commits the agent's work if Ralph is to commit and `checks` are green, and adds the result
    /// to them. If a hook changes the files, the gates, with `extra_gate`, run on those too.
    pub(super) async fn commit(
        &mut self,
        checks: &mut Checks,
        extra_gate: Option<&Gate>,
        message: &CommitMessage,
    ) -> Result<(), Problem> {
        let is_wanted = self.settings.commit || self.state().assignment().is_some();
        let Some(repository) = self.repository.clone().filter(|_| is_wanted) else { return Ok(()) };
        let message = message.text(self.settings.commit_message.as_deref());
        for tries in 1..=MAX_TRIES {
            if !checks.are_green() {
                break;
            }
            let (prepared, left_out) = self.prepare_commit(&repository, &message)?;
            if self.post.is_none() && prepared.is_empty()? {
                return self.accept_commit();
            }
            let parent = prepared.parent.clone();
            let attempt = self.try_commit(&repository, prepared, &left_out, &message).await?;
            let changes = self.attribute_changes(Period::Checks)?;
            let tree_changed = self.alters_the_work(&changes).next().is_some();
            match attempt {
                Attempt::CutShort => checks.add(None),
                Attempt::Refused(..) if tree_changed && tries < MAX_TRIES => {
                    self.verify_again(checks, extra_gate).await?;
                }
                Attempt::Refused(result, output) => checks.add(Some((result, output))),
                Attempt::Made(result) => {
                    self.record_own_head(false)?;
                    if tree_changed {
                        self.verify_again(checks, extra_gate).await?;
                    }
                    if !checks.are_green() {
                        repository.move_branch_to(parent.as_deref())?;
                        return self.record_own_head(false);
                    }
                    checks.add(Some((result, String::new())));
                    return self.accept_commit();
                }
            }
        }
        Ok(())
    }

    fn accept_commit(&mut self) -> Result<(), Problem> {
        self.record_own_head(true)?;
        self.hand_over_edits()
    }

    async fn try_commit(
        &mut self,
        repository: &Repository,
        prepared: PreparedCommit,
        left_out: &HashSet<String>,
        message: &str,
    ) -> Result<Attempt, Problem> {
        let outcome = self.run_untrusted(async |this| this.run_git_commit(&prepared).await).await?;
        self.require_the_branch()?;
        let has_moved = repository.head() != prepared.parent;
        let Some((mut result, output)) = outcome else {
            if has_moved {
                repository.move_branch_to(prepared.parent.as_deref())?;
            }
            return Ok(Attempt::CutShort);
        };
        if let Some(how) = result.failure.clone() {
            match prepared.failure(&output) {
                (_, Some(hook)) if hook == "post-commit" && has_moved => {
                    self.notice_once(format!("the post-commit hook {how}, and was ended"))?;
                    result.failure = None;
                }
                (FailureKind::Task, _) => {
                    if has_moved {
                        repository.move_branch_to(prepared.parent.as_deref())?;
                    }
                    return Ok(Attempt::Refused(result, output));
                }
                (_, hook) => {
                    return Err(cannot_commit(hook.as_deref(), message, &how, &output));
                }
            }
        }
        if !has_moved {
            result.failure = Some("a git hook took the commit back".to_owned());
            return Ok(Attempt::Refused(result, output));
        }
        let (mut staged, mut unwanted) = (Vec::new(), Vec::new());
        for (path, is_new) in prepared.staged_by_hooks()? {
            if left_out.contains(&path)
                || (is_new && self.ignored.exclusions.of_new_file(&path).is_some())
            {
                unwanted.push(path.clone());
            }
            staged.push(path);
        }
        if !unwanted.is_empty() {
            prepared.take_out(&unwanted)?;
        }
        prepared.finish(&staged)?;
        Ok(Attempt::Made(result))
    }

    /// Runs `git commit`, and again for as long as another program holds a lock that it needs.
    async fn run_git_commit(
        &mut self,
        prepared: &PreparedCommit,
    ) -> Result<Option<(GateResult, String)>, Problem> {
        let gate = Gate { name: GateResult::COMMIT.to_owned(), run: "git commit".to_owned() };
        let (program, began) = (prepared.program(self.post.is_some()), Instant::now());
        loop {
            let outcome = self.run_gate(gate.clone(), &program).await?;
            let is_transient = outcome.as_ref().is_some_and(|(result, output)| {
                result.failure.is_some() && prepared.failure(output).0 == FailureKind::Transient
            });
            if !is_transient || began.elapsed() > git::LOCK_WAIT {
                return Ok(outcome);
            }
            self.sleep(Duration::from_millis(500)).await?;
        }
    }
}

fn cannot_commit(hook: Option<&str>, message: &str, how: &str, output: &str) -> Problem {
    let said = text::one_line(output, 400);
    let problem = match hook {
        Some(hook @ ("commit-msg" | "prepare-commit-msg")) => format!(
            "the {hook} hook refuses Ralph's message, \"{}\" ({how}): {said}. Set commit_message \
             to a form that it takes, such as \"feat(app): {{title}}\"",
            message.lines().next().unwrap_or_default()
        ),
        Some(hook) => {
            format!("the {hook} hook stops Ralph's commit ({how}): {said}. Mend the hook")
        }
        None if said.contains("sign") || how.starts_with("timed out") => format!(
            "git cannot sign Ralph's commit ({how}): {said}. Unlock your key, or set \
             commit.gpgsign to false in this repository"
        ),
        None => format!("git cannot commit ({how}): {said}"),
    };
    Problem::refused(format!("{problem}. The work is kept, and the next start commits it"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::plan;

    #[test]
    fn a_message_takes_the_users_form_and_stays_short() {
        let open: String = (0..500).map(|n| format!("- [ ] Task {n}\n")).collect();
        let message = CommitMessage::of_loop(&plan(&open), &plan(&open.replace("[ ]", "[x]")), 7);
        let text = message.text(Some("feat(app): {title} ({id})"));
        assert!(text.starts_with("feat(app): Task 0 (7)\n\n- Task 0\n"), "{text}");
        assert!(text.ends_with("- Task 99\n- and 400 more"), "{text}");
    }
}
