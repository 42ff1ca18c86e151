//! Chooses, among the sections that could give tasks, those that hold the document's work.

use std::collections::HashSet;

use super::gaps::{self, Coverage, Unplanned};
use super::releases::{self, Releases};
use super::{people, tasks, wording};
use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

/// The requirements stand alone once they give this many tasks, or twice as many tasks and criteria.
const ENOUGH_TASKS: usize = 4;
const MAX_LINES_OF_ONE_TASK: usize = 20;
const MIN_WORDS_OF_A_PARAGRAPH: usize = 12;
const MAX_SECTIONS_TO_CHECK: usize = 30;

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
    fn has_boxes(&self) -> bool {
        matches!(self.source, Source::Preface | Source::Other | Source::Schedule)
            && !self.listed_as.is_empty()
            && self.section.has_boxes()
    }

    /// Whether it only lists requirements, and does not describe each under a heading of its own.
    fn is_a_list_of_requirements(&self) -> bool {
        let describes_one = |it: &Section| {
            tasks::has_criteria(it)
                || !it.is_a_label() && pattern!("^[A-Z]+-?[0-9]").is_match(&it.title)
        };
        self.source == Source::Requirements
            && pattern!("(?i-u:requirements)|需求").is_match(&self.section.title)
            && !self.section.all().into_iter().any(describes_one)
    }

    fn is_too_long_for_one_task(&self) -> bool {
        let lines = self.section.all_lines().count();
        tasks::has_subsections(self.section)
            && !self.tasks.is_empty()
            && lines > MAX_LINES_OF_ONE_TASK
    }

    /// What the plan's last task is to check of it. Mere background has nothing to check.
    fn to_check(&self) -> Option<Unplanned> {
        let Self { section, listed_as, .. } = *self;
        let is_a_schedule = pattern!(r"(?i-u:milestones|timeline)|里程碑").is_match(listed_as);
        match self.source {
            Source::Preface if section.title.is_empty() => {
                let long = section
                    .paragraphs()
                    .filter(|it| text::words(it).len() >= MIN_WORDS_OF_A_PARAGRAPH);
                (long.count() > 1).then_some(Unplanned::Opening)
            }
            _ if sections::is_only_background(listed_as) => None,
            Source::Schedule => Some(Unplanned::Schedule(listed_as.to_owned())),
            Source::Prose if is_a_schedule => Some(Unplanned::Schedule(listed_as.to_owned())),
            Source::Prose => {
                let own = if section.is_a_label() { "" } else { &section.title };
                [listed_as, own]
                    .into_iter()
                    .find(|it| sections::describes_the_design(it))
                    .map(|it| Unplanned::Design(it.to_owned()))
            }
            Source::Other if sections::names_the_document(listed_as) => None,
            Source::Other => {
                let says_something = !gaps::lines_to_build(section).is_empty();
                (says_something || sections::describes_the_design(listed_as))
                    .then(|| Unplanned::Design(listed_as.to_owned()))
            }
            _ => None,
        }
    }

    /// Keeps its optional tasks, and makes the rest context.
    fn leave_out(self, draft: &mut Draft) {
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

/// All that was found in a document.
#[derive(Default)]
pub struct Findings<'a> {
    pub draft: Draft,
    pub parts: Vec<Part<'a>>,
    /// Sections about the whole, each of which becomes one task at the end.
    pub closing: Vec<&'a Section>,
    pub releases: Releases<'a>,
}

impl<'a> Findings<'a> {
    /// Returns `None` if nothing is required.
    pub fn into_draft(mut self) -> Option<Draft> {
        let (mut planned, unplanned) = self.choose_tasks();
        let to_check = self.fill_gaps(unplanned, &mut planned);
        let Self { mut draft, closing, .. } = self;
        for section in closing {
            let tasks = match planned.is_empty() {
                true => tasks::of_group(section, &mut draft),
                false => tasks::of_whole(section, &mut draft),
            };
            planned.extend(tasks);
        }
        if !to_check.is_empty() {
            planned.push(gaps::last_check(&to_check));
        }
        if planned.is_empty() {
            // The whole document is about that version.
            draft
                .tasks
                .iter_mut()
                .filter(|task| stages::names_a_later_version(&task.section))
                .for_each(|task| task.optional = false);
        }
        for task in planned.iter_mut().filter(|task| !task.done && task.criteria.is_empty()) {
            task.optional |= people::are_needed_for(&task.title);
        }
        draft.tasks.splice(..0, planned);
        draft.tasks.iter_mut().for_each(wording::tidy);
        remove_repeats(&mut draft.tasks);
        draft.tasks.iter().any(|task| !task.optional).then_some(draft)
    }

    fn required(&self, up_to: Source) -> impl Iterator<Item = &DraftTask> {
        let parts = self.parts.iter().filter(move |part| part.source <= up_to);
        parts.flat_map(|part| &part.tasks).filter(|task| !task.optional)
    }

    fn is_enough(&self) -> bool {
        are_enough(self.required(Source::Release))
    }

    /// Stories with criteria are the work, and a list of requirements beside them says it again.
    fn has_full_stories(&self) -> bool {
        let full =
            self.required(Source::Stories).filter(|task| task.done || !task.criteria.is_empty());
        2 * full.count() > self.required(Source::Stories).count()
            && self.parts.iter().any(|part| {
                part.source == Source::Stories
                    && part.section.all().iter().any(|it| it.kind == Some(Kind::Criteria))
            })
    }

    /// The least sure source whose tasks are planned.
    fn last_source(&self) -> Source {
        let first_with_work = [Source::Other, Source::Schedule, Source::Prose, Source::Goals]
            .into_iter()
            .find(|it| self.required(*it).next().is_some());
        match first_with_work {
            _ if self.is_enough() => Source::Features,
            Some(found) if self.closing.is_empty() || found == Source::Schedule => found,
            _ => Source::Other,
        }
    }

    /// Returns the tasks of the surest parts, and the other parts.
    fn choose_tasks(&mut self) -> (Vec<DraftTask>, Vec<Part<'a>>) {
        let (is_enough, has_full_stories) = (self.is_enough(), self.has_full_stories());
        let is_all_done = self.required(Source::Features).all(|task| task.done);
        let last = self.last_source();
        let mut unplanned = Vec::new();
        let [mut planned, mut stories, mut listed, mut scheduled] = [const { Vec::new() }; 4];
        for part in std::mem::take(&mut self.parts) {
            let Part { section, source, .. } = part;
            // Where all the requirements are finished, the work that is left stands elsewhere.
            let is_what_is_left =
                is_all_done && source == Source::Other && tasks::lists_work(section);
            if has_full_stories && part.is_a_list_of_requirements() {
                self.leave_to_the_stories(part);
            } else if part.tasks.is_empty()
                || !(source <= last || part.has_boxes() || is_what_is_left)
            {
                if source == Source::Schedule {
                    scheduled.extend(part.tasks.iter().filter(|task| !task.optional).cloned());
                }
                unplanned.push(part);
            } else if matches!(source, Source::Release | Source::Schedule) {
                listed.extend(part.tasks);
            } else if source == Source::Stories && is_enough && !has_full_stories {
                // Stories with no criteria try out what the requirements build.
                stories.extend(part.tasks);
            } else {
                if source == Source::Other && !part.has_boxes() {
                    self.draft.leave_out(part.listed_as, Reason::TakenAsWork);
                }
                planned.extend(part.tasks);
            }
        }
        if planned.is_empty() {
            planned.append(&mut stories);
        }
        // A release's list also says what the release lacks.
        let is_a_lack = |task: &mut DraftTask| releases::says_what_is_lacking(&task.title);
        self.draft.out_of_scope.extend(listed.extract_if(.., is_a_lack).map(|task| task.title));
        self.releases.place(&mut planned);
        releases::merge(listed, &mut planned);
        planned.append(&mut stories);
        let mut only_scheduled = releases::not_among(scheduled, &planned);
        planned.splice(..0, only_scheduled.extract_if(.., |task| releases::sets_up(&task.title)));
        planned.extend(only_scheduled);
        (planned, unplanned)
    }

    /// Plans what these parts ask for and no task covers, and makes the rest context. Returns
    /// what the plan's last task is to check.
    fn fill_gaps(
        &mut self,
        unplanned: Vec<Part<'a>>,
        planned: &mut Vec<DraftTask>,
    ) -> Vec<Unplanned> {
        let in_tasks = planned.iter().flat_map(|task| task.criteria.iter().chain([&task.title]));
        let in_checks = self.closing.iter().flat_map(|it| it.all_lines());
        let coverage = Coverage::of(in_tasks.chain(in_checks));
        let is_open = planned.iter().any(|task| !task.done && !task.optional);
        let needs_a_last_check = is_open && are_enough(planned.iter().filter(|it| !it.optional));
        let (mut to_check, mut to_build) = (Vec::new(), Vec::new());
        // The requirements have such sections too, as in "Technical requirements".
        for (reason, title) in &mut self.draft.left_out {
            if needs_a_last_check
                && to_check.len() < MAX_SECTIONS_TO_CHECK
                && *reason == Reason::Background
                && sections::describes_the_design(title)
            {
                *reason = Reason::CheckedLast;
                if !to_check.contains(&Unplanned::Design(title.clone())) {
                    to_check.push(Unplanned::Design(title.clone()));
                }
            }
        }
        for part in unplanned {
            let may_be_work =
                is_open && part.source <= Source::Other && part.source != Source::Preface;
            if may_be_work && coverage.misses(part.section) {
                self.draft.leave_out(part.listed_as, Reason::TakenAsWork);
                if part.is_too_long_for_one_task() {
                    planned.extend(part.tasks);
                } else {
                    to_build.push(part.section);
                }
            } else if let Some(checked) = part.to_check().filter(|_| needs_a_last_check) {
                match &checked {
                    Unplanned::Design(title) => self.draft.leave_out(title, Reason::CheckedLast),
                    Unplanned::Schedule(title) => self.draft.leave_out(title, Reason::Schedule),
                    Unplanned::Opening => {}
                }
                if to_check.len() < MAX_SECTIONS_TO_CHECK && !to_check.contains(&checked) {
                    to_check.push(checked);
                }
                Part { listed_as: "", ..part }.leave_out(&mut self.draft);
            } else {
                part.leave_out(&mut self.draft);
            }
        }
        self.closing.splice(..0, to_build);
        to_check
    }

    /// A long list will have something that no story has, so it is checked at the end.
    fn leave_to_the_stories(&mut self, part: Part<'a>) {
        let all = part.section.all();
        if all.iter().map(|it| it.items().count()).sum::<usize>() > ENOUGH_TASKS {
            self.closing.retain(|other| !all.iter().any(|inner| std::ptr::eq(*inner, *other)));
            self.closing.insert(0, part.section);
        } else {
            self.draft.tasks.extend(part.tasks.into_iter().filter(|task| task.optional));
            self.draft.keep_as_context(all, part.listed_as, Reason::SaidByStories);
        }
    }
}

fn are_enough<'a>(tasks: impl Iterator<Item = &'a DraftTask>) -> bool {
    let lines: Vec<_> = tasks.map(|task| 1 + task.criteria.len()).collect();
    lines.len() >= ENOUGH_TASKS || lines.iter().sum::<usize>() >= 2 * ENOUGH_TASKS
}

/// Removes a bare title that another task spells out, and a task that its section has had before.
fn remove_repeats(tasks: &mut Vec<DraftTask>) {
    let spelled_out = tasks.iter().filter(|task| !task.optional && !task.criteria.is_empty());
    let spelled_out: HashSet<_> = spelled_out.map(|task| task.title.clone()).collect();
    let (mut titles, mut seen) = (HashSet::new(), HashSet::new());
    tasks.retain(|task| {
        let is_new_title = titles.insert(task.title.clone());
        let is_new = seen.insert((task.section.clone(), task.title.clone(), task.criteria.clone()));
        let is_bare = task.criteria.is_empty()
            && text::words(&task.title).len() > 1
            && spelled_out.contains(&task.title);
        if task.optional { is_new_title } else { is_new && !is_bare }
    });
}
