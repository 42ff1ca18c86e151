//! The messages of Ralph's commits.

use crate::model::forge::{self, Trailer};
use crate::model::plan::{self, Plan, TaskRef};
use crate::model::settings::Settings;
use crate::model::text;

const MAX_TASKS_LISTED: usize = 100;

pub struct CommitMessage {
    /// The first line, unless `commit_message` is set.
    usual_subject: String,
    id: String,
    title: String,
    /// The tasks, where there are several.
    tasks: Vec<String>,
    /// The lines that tell a clone what became of stories from a forge.
    trailers: String,
}

impl CommitMessage {
    pub fn of_finished_plan(has_stories: bool, loop_number: u32) -> Self {
        let title = "Finish the plan".to_owned();
        let usual_subject = if has_stories { format!("chore: {title}") } else { title.clone() };
        Self {
            usual_subject,
            id: loop_number.to_string(),
            title,
            tasks: Vec::new(),
            trailers: String::new(),
        }
    }

    pub fn of_fixes(loop_number: u32) -> Self {
        let title = "Act on the review's findings".to_owned();
        Self {
            usual_subject: format!("fix: {title}"),
            title,
            ..Self::of_finished_plan(false, loop_number)
        }
    }

    /// `unaccepted` are the keys of the tasks that earlier loops ticked while a gate was red.
    pub fn of_loop(before: &Plan, after: &Plan, unaccepted: &[String], loop_number: u32) -> Self {
        let earlier = before.keyed().filter(|(key, task)| task.done && unaccepted.contains(key));
        let mut ticked = plan::compare(before, after).ticked;
        ticked.extend(earlier.map(|(_, task)| task.title.clone()));
        let title = match ticked.first() {
            Some(first) => text::cut(first, 72),
            None => format!("Work in progress (loop {loop_number})"),
        };
        let tasks = if ticked == [title.clone()] { Vec::new() } else { ticked };
        Self {
            usual_subject: title.clone(),
            id: loop_number.to_string(),
            title,
            tasks,
            trailers: String::new(),
        }
    }

    /// Uses the form that commit hooks most often ask for.
    pub fn of_stories(stories: &[TaskRef]) -> Self {
        let id = text::list(stories.iter().map(|task| &task.id), usize::MAX);
        let mut title = text::cut(stories.first().map_or("", |task| &task.title), 72);
        let mut tasks = Vec::new();
        if stories.len() > 1 {
            title += &format!(", and {} more", stories.len() - 1);
            tasks = stories.iter().map(TaskRef::label).collect();
        }
        Self {
            usual_subject: format!("feat: [{id}] {title}"),
            id,
            title,
            tasks,
            trailers: Trailer::Done.lines(stories),
        }
    }

    pub fn of_revert(tasks: &[TaskRef], has_stories: bool) -> Self {
        let trailers = Trailer::Reverted.lines(tasks);
        let Self { id, title, tasks, .. } = Self::of_stories(tasks);
        let usual_subject = if has_stories {
            format!("revert: [{id}] {title}")
        } else {
            format!("Revert \"{title}\"")
        };
        Self { usual_subject, id, title: format!("Revert {title}"), tasks, trailers }
    }

    /// The message as a run with these settings writes it. A forge acts on what commits say.
    pub fn for_run(&self, settings: &Settings) -> String {
        if !settings.forge.is_on() {
            return self.text(settings.commit_message.as_deref());
        }
        let inert = Self {
            usual_subject: forge::inert(&self.usual_subject),
            id: forge::inert(&self.id),
            title: forge::inert(&self.title),
            tasks: self.tasks.iter().map(|task| forge::inert(task)).collect(),
            trailers: String::new(),
        };
        let message = inert.text(settings.commit_message.as_deref());
        match self.trailers(settings) {
            Some(trailers) => format!("{message}\n\n{trailers}"),
            None => message,
        }
    }

    pub fn trailers(&self, settings: &Settings) -> Option<&str> {
        (forge::is_the_plan(settings) && !self.trailers.is_empty()).then_some(&self.trailers)
    }

    /// `template` is the user's `commit_message`.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::plan;

    #[test]
    fn a_message_takes_the_users_form_and_stays_short() {
        let open: String = (0..500).map(|n| format!("- [ ] Task {n}\n")).collect();
        let message =
            CommitMessage::of_loop(&plan(&open), &plan(&open.replace("[ ]", "[x]")), &[], 7);
        let text = message.text(Some("feat(app): {title} ({id})"));
        assert!(text.starts_with("feat(app): Task 0 (7)\n\n- Task 0\n"), "{text}");
        assert!(text.ends_with("- Task 99\n- and 400 more"), "{text}");
    }
}
