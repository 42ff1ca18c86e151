//! A goal and its tasks, from the agent or from the document's lists, and the files made of them.

use serde::Deserialize;

use super::tree::Section;
use crate::model::text;

/// The prompt goes into every call, so it quotes this much of each section, and of all together.
const MAX_SECTION_CHARS: usize = 1200;
const MAX_CONTEXT_BYTES: usize = 16_000;

#[derive(Debug, Default, Deserialize)]
pub struct Draft {
    pub goal: String,
    pub tasks: Vec<DraftTask>,
    #[serde(default)]
    pub out_of_scope: Vec<String>,
    #[serde(skip)]
    pub origin: Origin,
    /// The document's sections that gave no required task.
    #[serde(skip)]
    pub left_out: Vec<(Reason, String)>,
    /// What the account says of the document as a whole.
    #[serde(skip)]
    pub remarks: Vec<&'static str>,
    /// The title and the lines of each section that goes into the prompt.
    #[serde(skip)]
    pub context: Vec<(String, Vec<String>)>,
}

/// What chose the tasks.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    #[default]
    AgentOrUser,
    /// Rules that go by a document's headings and lists.
    Rules,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    OutOfScope,
    PutOff,
    /// A task has the agent decide whether it is wanted.
    MayBePutOff,
    ForPeople,
    SaidByStories,
    /// A list of features that has later releases' work too.
    BeyondTheFirstRelease,
    /// A task has the agent read the section, and decide what it asks for.
    LeftToTheAgent,
    CheckedLast,
    Background,
    Schedule,
    NoWork,
    /// The section did give tasks, though its heading does not say whether it is work.
    TakenAsWork,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct DraftTask {
    pub title: String,
    pub criteria: Vec<String>,
    #[serde(default)]
    pub optional: bool,
    #[serde(default)]
    pub browser_check: bool,
    #[serde(skip)]
    pub done: bool,
    #[serde(skip)]
    pub section: String,
}

impl Draft {
    pub fn leave_out(&mut self, title: &str, reason: Reason) {
        if !title.is_empty() {
            self.left_out.push((reason, text::one_line(title, 60)));
        }
    }

    /// `sections` are one section, and perhaps those inside it.
    pub fn keep_as_context(&mut self, sections: Vec<&Section>, listed_as: &str, reason: Reason) {
        let lines: Vec<_> = sections.iter().flat_map(|it| it.lines()).cloned().collect();
        if let Some(first) = sections.first().filter(|_| !lines.is_empty()) {
            self.leave_out(listed_as, reason);
            self.context.push((first.title.clone(), lines));
        }
    }

    /// Says which sections gave no required task, and which may have given a wrong one, with a line for each reason.
    pub fn account(&self) -> Vec<String> {
        let mut left_out = self.left_out.clone();
        left_out.sort_by_key(|(reason, _)| *reason);
        let mut seen = std::collections::HashSet::new();
        left_out.retain(|entry| seen.insert(entry.clone()));
        let line = |group: &[(Reason, String)]| {
            let why = match group[0].0 {
                Reason::OutOfScope => "Left out as out of scope",
                Reason::PutOff => "Not required, as deferred or optional",
                Reason::MayBePutOff => {
                    "May be deferred, so they are optional and a task has the agent decide"
                }
                Reason::ForPeople => "Not required, as they seem to need people or a live service",
                Reason::SaidByStories => {
                    "Left out as the stories usually say the same, and kept as context"
                }
                Reason::BeyondTheFirstRelease => {
                    "Not quoted, as they seem to describe later releases too, and a task has the agent read each"
                }
                Reason::LeftToTheAgent => {
                    "May or may not be work, so a task has the agent read each"
                }
                Reason::CheckedLast => "Kept as context, and checked by the last task",
                Reason::TakenAsWork => "Taken as work, so delete their tasks if they are not",
                Reason::Background => "Left out as background, and kept as context",
                Reason::Schedule => "Left out as a schedule, but for work that only it names",
                Reason::NoWork => {
                    "Left out as they are not among the requirements, and kept as context"
                }
            };
            format!("{why}: {}", text::list(group.iter().map(|(_, title)| title), 20))
        };
        let mut account: Vec<_> = left_out.chunk_by(|a, b| a.0 == b.0).map(line).collect();
        account.extend(self.remarks.iter().map(|it| (*it).to_owned()));
        if self.tasks.iter().all(|task| task.done || task.optional) {
            account.push(
                "The document marks all of its required work as done, so a run has nothing to \
                 do. Open or add a task in the plan first."
                    .to_owned(),
            );
        }
        account
    }

    fn context_for_prompt(&self) -> String {
        let mut context = String::new();
        for (title, lines) in &self.context {
            let entry = format!(
                "\n- {}: {}",
                escape(title, 100),
                escape(&lines.join(" / "), MAX_SECTION_CHARS)
            );
            if context.len() + entry.len() <= MAX_CONTEXT_BYTES {
                context += &entry;
            }
        }
        if context.is_empty() {
            context
        } else {
            format!(
                "\n\nContext from the requirements, which is not itself a list of tasks:\n{context}"
            )
        }
    }

    /// A paragraph that tells the agent what to do with a line that the rules took wrongly for work.
    pub fn caveat(&self) -> &'static str {
        match self.origin {
            Origin::AgentOrUser => "",
            Origin::Rules => {
                "\nThese tasks quote the requirements, and were picked by their headings alone. Read a \
                 task's section\nbefore you build it. Skip a task or a check if the requirements only \
                 explain it, put it off, rule it out\nor show it as built, or if only a person can do \
                 it. Close the task all the same, and say what you\nskipped and why.\n"
            }
        }
    }

    pub fn plan(&self) -> String {
        let mut plan = format!("# Plan\n{}", self.caveat());
        for optional in [false, true] {
            let mut heading = String::new();
            for task in self.tasks.iter().filter(|task| task.optional == optional) {
                let section = escape(&task.section, 100);
                // A section's name must not make its tasks optional, or be read as a legend.
                let is_safe = !section.is_empty()
                    && !text::pattern!(r"(?i)optional|future|nice.to.have|legend|status key|图例|^(task|iteration) [0-9]")
                        .is_match(&section);
                let section = if is_safe { &section } else { "Tasks" };
                let wanted = if optional { "Optional" } else { section };
                if wanted != heading {
                    plan += &format!("\n## {wanted}\n\n");
                    heading = wanted.to_owned();
                }
                let mark = if task.done { 'x' } else { ' ' };
                plan += &format!("- [{mark}] {}\n", escape(&task.title, 500));
                for criterion in &task.criteria {
                    plan += &format!("  - Check: {}\n", escape(criterion, 1000));
                }
            }
        }
        plan
    }

    /// Returns the template with the goal in place of its placeholder, or else at its end.
    pub fn prompt(&self, template: &str) -> String {
        let goal = format!(
            "{}\n\nThe full requirements are in `specs/requirements.md`. Where the plan and they \
             differ, they hold.",
            text::printable(&self.goal).trim()
        );
        let mut goal = goal.trim_start().to_owned();
        if !self.out_of_scope.is_empty() {
            goal += "\n\nOut of scope, so do not build:\n";
            let mut seen = std::collections::HashSet::new();
            for item in self.out_of_scope.iter().filter(|item| seen.insert(*item)) {
                goal += &format!("\n- {}", text::one_line(item, 500));
            }
        }
        goal += &self.context_for_prompt();
        match text::pattern!(r"(## Goal\s*)<!--[^>]*-->").captures(template) {
            Some(found) => template.replacen(&found[0], &format!("{}{goal}", &found[1]), 1),
            None => format!("{}\n\n## Goal\n\n{goal}\n", template.trim_end()),
        }
    }
}

/// Returns one line that cannot open a comment or a fence, or be read as another checkbox.
fn escape(line: &str, max: usize) -> String {
    let line = text::pattern!(r"^\*([^*]+)\*").replace(line, "$1");
    let line = line.trim_start_matches(['*', '\\', '=', ':', ' ']);
    let line = text::one_line(line, max)
        .replace("<!--", "&lt;!--")
        .replace("```", "'''")
        .replace("~~~", "---");
    // The brackets of a type such as `string[]`, or of an empty list, are no box.
    text::pattern!(r"((?:[A-Za-z]|[\x22'=]:? ?)\[\])|\[(\s*\S?\u{fe0f}?\s*)\]")
        .replace_all(&line, |found: &regex::Captures| match found.get(2) {
            Some(mark) => format!("({})", mark.as_str()),
            None => found[0].to_owned(),
        })
        .into_owned()
}
