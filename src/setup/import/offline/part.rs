//! A section of the document, with the tasks that it would add to the plan.

use super::{reading, shape};
use crate::model::text::pattern;
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::tree::Section;

/// The requirements stand alone once they give this many tasks, or twice as many tasks and criteria.
pub const ENOUGH_TASKS: usize = 4;
const MAX_LINES_OF_ONE_TASK: usize = 20;

/// How sure it is that a section holds the work. The surest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Stories,
    Requirements,
    /// The list of a release that is due, which often repeats the requirements.
    Release,
    /// A section such as "Team features". It is work, and the sections beside it may be too.
    Features,
    /// What stands before the subsections of a section that holds a whole document.
    Preface,
    Other,
    /// A roadmap, which mostly says the work again.
    Schedule,
    /// Sentences with "must" or "shall", in the background.
    Prose,
    Goals,
}

/// A section, and what it would add to the plan.
pub struct Part<'a> {
    pub section: &'a Section,
    pub source: Source,
    pub tasks: Vec<DraftTask>,
    /// The title under which the account lists it: its own, or that of the section around it. It is
    /// empty if the account has nothing to say of it, as for the text before the first heading.
    pub listed_as: &'a str,
}

impl<'a> Part<'a> {
    pub fn new(section: &'a Section, source: Source, tasks: Vec<DraftTask>) -> Self {
        Self { section, source, tasks, listed_as: &section.title }
    }

    /// A box says that the author means work, wherever it stands.
    pub fn has_boxes(&self) -> bool {
        matches!(self.source, Source::Preface | Source::Other | Source::Schedule)
            && !self.listed_as.is_empty()
            && self.section.has_boxes()
    }

    /// Whether it only lists requirements, and does not describe each under a heading of its own.
    pub fn is_a_list_of_requirements(&self) -> bool {
        let describes_one = |it: &Section| {
            shape::has_criteria(it)
                || !it.is_a_label() && pattern!("^[A-Z]+-?[0-9]").is_match(&it.title)
        };
        self.source == Source::Requirements
            && pattern!("(?i-u:requirements)|需求").is_match(&self.section.title)
            && !self.section.all().into_iter().any(describes_one)
    }

    /// Whether it tells people how to work, or has no list. Beside sections with lists, such a
    /// section is more often a remark than work.
    pub fn is_a_remark(&self) -> bool {
        let is_advice = pattern!(
            r"(?i-u:best practices|development (?:workflow|guidelines|process|rules)|conventions|cod(?:e|ing) (?:values|style|standards)|instructions for)|使用步骤|开发规范"
        );
        let is_prose = || match self.source {
            Source::Preface => self.section.items().next().is_none() || self.is_a_header(),
            _ => self.section.children.is_empty() && self.section.items().next().is_none(),
        };
        matches!(self.source, Source::Preface | Source::Other)
            && (is_advice.is_match(&self.section.title) || is_prose())
    }

    /// Whether it is a few facts such as "Owner: Ann" before the first of several headings.
    fn is_a_header(&self) -> bool {
        const MAX_LINES: usize = 12;
        let is_a_fact = |line: &String| pattern!(r"^[^:：]{1,24}(?:[:：]| - )").is_match(line);
        self.section.title.is_empty()
            && self.section.children.len() > 2
            && !self.section.items().any(|it| it.has_box)
            && self.section.items().count() <= MAX_LINES
            && self.section.items().all(|it| is_a_fact(&it.text))
    }

    pub fn is_too_long_for_one_task(&self) -> bool {
        let lines = self.section.all_lines().count();
        shape::has_subsections(self.section)
            && !self.tasks.is_empty()
            && lines > MAX_LINES_OF_ONE_TASK
    }

    /// Says in the account that it gave tasks, though its heading does not say that it is work.
    pub fn enter_as_a_guess(&self, draft: &mut Draft) {
        let is_quoted =
            self.tasks.iter().any(|task| !task.optional && !reading::only_names_sections(task));
        let reason = if is_quoted { Reason::TakenAsWork } else { Reason::LeftToTheAgent };
        draft.leave_out(self.listed_as, reason);
    }

    /// Keeps its optional tasks. The agent reads the rest in the document.
    pub fn leave_to_the_agent(self, reason: Reason, draft: &mut Draft) {
        draft.leave_out(&self.section.title, reason);
        draft.tasks.extend(self.tasks.into_iter().filter(|task| task.optional));
    }

    /// As [`Self::leave_out`], for a part that the account has listed already.
    pub fn leave_out_unlisted(self, draft: &mut Draft) {
        Self { listed_as: "", ..self }.leave_out(draft);
    }

    /// Keeps its optional tasks, and makes the rest context.
    pub fn leave_out(self, draft: &mut Draft) {
        let Self { section, source, tasks, listed_as } = self;
        if source <= Source::Schedule {
            draft.tasks.extend(tasks.into_iter().filter(|task| task.optional));
        }
        match source {
            Source::Prose | Source::Goals => {
                draft.keep_as_context(vec![section], listed_as, Reason::Background)
            }
            Source::Release => {}
            Source::Preface if listed_as.is_empty() => {}
            Source::Preface => draft.keep_as_context(vec![section], listed_as, Reason::NoWork),
            Source::Schedule => draft.keep_as_context(section.all(), listed_as, Reason::Schedule),
            _ => draft.keep_as_context(section.all(), listed_as, Reason::NoWork),
        }
    }
}

pub fn are_enough<'a>(tasks: impl Iterator<Item = &'a DraftTask>) -> bool {
    let lines: Vec<_> = tasks.map(|task| 1 + task.criteria.len()).collect();
    lines.len() >= ENOUGH_TASKS || lines.iter().sum::<usize>() >= 2 * ENOUGH_TASKS
}
