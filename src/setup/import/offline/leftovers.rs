//! Decides what becomes of the sections that stand outside a document's requirements.
//!
//! Rules cannot tell whether such a section asks for work, and the agent can. So tasks quote one
//! only if it is long and shows clear signs of work. Otherwise a task has the agent read it and build
//! what is missing, and the plan's last task has it check the design against all that was built.

use std::collections::HashSet;

use super::gaps::{self, Coverage, Gap};
use super::part::{Part, Source, are_enough};
use super::quote::task;
use super::reading::{self, THE_WHOLE};
use crate::model::text::pattern;
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections;
use crate::setup::import::tree::Section;

pub const LAST_CHECK: &str =
    "Check the whole against the rest of the requirements, and mend what falls short";
/// A document that has fewer bytes than this outside its tasks needs no last check.
const MIN_BYTES_TO_CHECK: usize = 300;
const MAX_SECTIONS_TO_CHECK: usize = 30;
/// One task has the agent read this many short sections.
const SHORT_SECTIONS_IN_A_TASK: usize = 4;

/// What the plan's last task is to check of a section, which is given by its title.
#[derive(PartialEq, Eq)]
enum Check {
    Design(String),
    Schedule(String),
    Goals(String),
    /// A section that may or may not ask for anything.
    Other(String),
}

impl Check {
    /// Mere background has nothing to check.
    fn of(part: &Part) -> Option<Self> {
        let Part { section, source, listed_as, .. } = *part;
        let title = listed_as.to_owned();
        let is_a_schedule = pattern!(r"(?i-u:milestones|timeline)|里程碑").is_match(listed_as);
        let sets_goals = pattern!(
            r"^\P{L}*(?i-u:(?:(?:product|project|primary|core|key|design) )?(?:goals|objectives)\b|(?:mvp )?success criteria)"
        );
        match source {
            Source::Prose | Source::Goals
                if sets_goals.is_match(&section.title) && !section.is_a_label() =>
            {
                Some(Self::Goals(section.title.clone()))
            }
            Source::Prose if sections::is_only_background(listed_as) => None,
            Source::Schedule => Some(Self::Schedule(title)),
            Source::Prose if is_a_schedule => Some(Self::Schedule(title)),
            Source::Prose => {
                let own = if section.is_a_label() { "" } else { &section.title };
                let design =
                    [listed_as, own].into_iter().find(|it| sections::describes_the_design(it));
                design.map(|it| Self::Design(it.to_owned()))
            }
            Source::Other if sections::names_the_document(listed_as) => None,
            Source::Other if sections::describes_the_design(listed_as) => Some(Self::Design(title)),
            Source::Other | Source::Features => {
                gaps::may_ask_for_work(section).then_some(Self::Other(title))
            }
            Source::Stories
            | Source::Requirements
            | Source::Release
            | Source::Preface
            | Source::Goals => None,
        }
    }

    fn enter_in_the_account(&self, draft: &mut Draft) {
        match self {
            Self::Schedule(title) => draft.leave_out(title, Reason::Schedule),
            Self::Design(title) | Self::Goals(title) | Self::Other(title) => {
                draft.leave_out(title, Reason::CheckedLast)
            }
        }
    }

    fn criterion(&self) -> String {
        match self {
            Self::Design(title) => {
                format!("The work keeps to the section \"{title}\" of the requirements")
            }
            Self::Schedule(title) => format!(
                "The code, tests and documentation that \"{title}\" plans for this release exist. Leave later \
                 releases, and steps that need people"
            ),
            Self::Goals(title) => {
                format!("The software meets \"{title}\", as far as code and tests can show it")
            }
            Self::Other(title) => {
                format!("The software does what \"{title}\" asks of it now, if that is anything")
            }
        }
    }
}

/// How far the requirements alone have brought the plan.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Plan {
    Empty,
    /// It has few tasks, and the document has little else.
    Small,
    /// All its tasks are done, so what is left of the document mostly describes them.
    Finished,
    Open,
}

pub struct Leftovers<'a> {
    coverage: Coverage,
    plan: Plan,
    has_unread_text: bool,
    /// The tasks of long sections that are clearly work.
    pub tasks: Vec<DraftTask>,
    to_read_apart: Vec<&'a str>,
    to_read_together: Vec<&'a str>,
    to_check: Vec<Check>,
}

impl<'a> Leftovers<'a> {
    /// `closing` are the sections that become one task each after the `planned` ones.
    pub fn beside(document: &Section, planned: &[DraftTask], closing: &[&Section]) -> Self {
        let in_plan = || {
            let in_tasks = planned.iter().flat_map(|it| it.criteria.iter().chain([&it.title]));
            in_tasks.chain(closing.iter().flat_map(|it| it.all_lines()))
        };
        let unread = document.bytes_of_text().saturating_sub(in_plan().map(String::len).sum());
        let has_unread_text = unread >= MIN_BYTES_TO_CHECK;
        let required = || planned.iter().filter(|task| !task.optional);
        let has_tasks = required().next().is_some();
        let plan = if !has_tasks && closing.is_empty() {
            Plan::Empty
        } else if has_tasks && required().all(|task| task.done) {
            Plan::Finished
        } else if !are_enough(required()) && !has_unread_text {
            Plan::Small
        } else {
            Plan::Open
        };
        Self {
            coverage: Coverage::of(in_plan()),
            plan,
            has_unread_text,
            tasks: Vec::new(),
            to_read_apart: Vec::new(),
            to_read_together: Vec::new(),
            to_check: Vec::new(),
        }
    }

    pub fn has_unread_text(&self) -> bool {
        self.has_unread_text
    }

    /// Gives each part its place, and enters that in the draft's account.
    pub fn sort(&mut self, parts: Vec<Part<'a>>, draft: &mut Draft) {
        // The requirements have design sections too, as in "Technical requirements".
        for (reason, title) in &mut draft.left_out {
            if *reason == Reason::Background
                && self.may_check(title)
                && sections::describes_the_design(title)
            {
                *reason = Reason::CheckedLast;
                self.add_check(Check::Design(title.clone()));
            }
        }
        for part in parts {
            let check = Check::of(&part);
            match self.gap_in(&part, check.as_ref()) {
                Gap::Work if part.source != Source::Prose && part.is_too_long_for_one_task() => {
                    part.enter_as_a_guess(draft);
                    self.tasks.extend(part.tasks);
                }
                Gap::Work | Gap::Large => {
                    self.to_read_apart.push(&part.section.title);
                    part.leave_to_the_agent(Reason::LeftToTheAgent, draft);
                }
                Gap::Small if matches!(check, Some(Check::Other(_))) => {
                    self.to_read_together.push(&part.section.title);
                    part.leave_to_the_agent(Reason::LeftToTheAgent, draft);
                }
                // The agent reads it with the section around it.
                _ if self.to_read_apart.last() == Some(&part.listed_as) => {
                    part.leave_out_unlisted(draft)
                }
                Gap::Small | Gap::None => match check.filter(|_| self.may_check(part.listed_as)) {
                    Some(check) => {
                        check.enter_in_the_account(draft);
                        self.add_check(check);
                        part.leave_out_unlisted(draft);
                    }
                    None => part.leave_out(draft),
                },
            }
        }
    }

    fn gap_in(&self, part: &Part, check: Option<&Check>) -> Gap {
        let may_be_work = match (part.source, check) {
            (Source::Prose, Some(Check::Design(title))) => {
                *title == part.listed_as && *title == part.section.title
            }
            (Source::Preface | Source::Schedule | Source::Prose | Source::Goals, _) => false,
            (
                Source::Stories
                | Source::Requirements
                | Source::Release
                | Source::Features
                | Source::Other,
                _,
            ) => true,
        };
        match (self.plan, check) {
            (Plan::Empty, Some(Check::Other(_))) => Gap::Large,
            (Plan::Finished, _) => Gap::None,
            _ if may_be_work => self.coverage.gap_in(part.section),
            _ => Gap::None,
        }
    }

    /// Has the agent read each section of the requirements whose text the `planned` tasks mostly lack.
    pub fn add_what_the_tasks_miss(
        &mut self,
        document: &'a Section,
        planned: &[DraftTask],
        draft: &mut Draft,
    ) {
        if self.plan == Plan::Finished {
            return;
        }
        let all = planned.iter().chain(&draft.tasks);
        let coverage = Coverage::of(all.flat_map(|it| it.criteria.iter().chain([&it.title])));
        let to_read = self.to_read_apart.iter().chain(&self.to_read_together);
        let titles = planned.iter().map(|it| it.title.clone());
        let titles: HashSet<_> =
            titles.chain(to_read.map(|it| reading::title_for(&[it]))).collect();
        let is_read = |section: &Section| titles.contains(&reading::title_for(&[&section.title]));
        for title in coverage.missed_requirements(document, &is_read) {
            draft.left_out.retain(|(_, other)| other != title);
            draft.leave_out(title, Reason::LeftToTheAgent);
            self.to_read_apart.push(title);
        }
    }

    /// Whether the last task may check a section with this title.
    fn may_check(&self, title: &str) -> bool {
        match self.plan {
            Plan::Open => true,
            Plan::Empty => !self.to_read_apart.is_empty(),
            Plan::Finished => sections::asks_by_name(title),
            Plan::Small => false,
        }
    }

    fn add_check(&mut self, check: Check) {
        if self.to_check.len() < MAX_SECTIONS_TO_CHECK && !self.to_check.contains(&check) {
            self.to_check.push(check);
        }
    }

    /// The tasks that have the agent read the rest of the document, which end the plan.
    pub fn closing_tasks(&self) -> Vec<DraftTask> {
        let groups = self
            .to_read_apart
            .chunks(1)
            .chain(self.to_read_together.chunks(SHORT_SECTIONS_IN_A_TASK));
        let mut tasks: Vec<_> = groups.map(|it| reading::of_sections(it, THE_WHOLE)).collect();
        let is_open = self.plan == Plan::Open || !tasks.is_empty();
        if !self.to_check.is_empty() || (is_open && self.has_unread_text) {
            let the_rest = "Nothing else that the requirements ask for in this release is missing. Read them from \
                 end to end, and add a task for each gap that is too large to close now";
            let criteria = self.to_check.iter().map(Check::criterion).chain([the_rest.to_owned()]);
            tasks.push(DraftTask { criteria: criteria.collect(), ..task(LAST_CHECK, THE_WHOLE) });
        }
        tasks
    }
}
