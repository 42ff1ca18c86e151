//! Chooses, among the sections that could give tasks, those that hold the document's work.

use std::collections::HashSet;

use super::gaps::Coverage;
use super::releases::{self, Releases};
use super::{people, tasks, wording};
use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections::Kind;
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

/// The requirements stand alone once they give this many tasks, or twice as many tasks and criteria.
const ENOUGH_TASKS: usize = 4;

/// How sure it is that a section holds the work. The surest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Stories,
    Requirements,
    /// The list of a release that is due, which often repeats the requirements.
    Release,
    /// A section such as "Team features". It is work, and the sections beside it may be too.
    Features,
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
    /// The title under which the account lists it, if it is left out.
    pub listed_as: &'a str,
}

impl<'a> Part<'a> {
    pub fn new(section: &'a Section, source: Source, tasks: Vec<DraftTask>) -> Self {
        Self { section, source, tasks, listed_as: &section.title }
    }

    /// A box says that the author means work, wherever it stands.
    fn has_boxes(&self) -> bool {
        matches!(self.source, Source::Other | Source::Schedule)
            && !self.listed_as.is_empty()
            && self.section.all().iter().any(|it| it.items().any(|item| item.has_box))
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
            _ if listed_as.is_empty() => {}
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
    pub fn into_draft(mut self, document: &Section) -> Option<Draft> {
        let mut planned = self.choose_tasks(document);
        let Self { mut draft, closing, .. } = self;
        for section in closing {
            let tasks = match planned.is_empty() {
                true => tasks::of_group(section, &mut draft),
                false => tasks::of_whole(section, &mut draft),
            };
            planned.extend(tasks);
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
        let with_criteria = self.required(Source::Release).map(|task| 1 + task.criteria.len());
        self.required(Source::Release).count() >= ENOUGH_TASKS
            || with_criteria.sum::<usize>() >= 2 * ENOUGH_TASKS
    }

    /// Stories with criteria are the work, and a list of requirements beside them says it again.
    fn has_full_stories(&self) -> bool {
        let full = self.required(Source::Stories).filter(|task| !task.criteria.is_empty());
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

    fn choose_tasks(&mut self, document: &Section) -> Vec<DraftTask> {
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
        let only_scheduled = releases::not_among(scheduled, &planned);
        planned.extend(only_scheduled);
        self.fill_gaps(document, unplanned, &mut planned);
        planned
    }

    /// Plans what these parts ask for and no task covers, and leaves the rest of them out.
    fn fill_gaps(
        &mut self,
        document: &Section,
        unplanned: Vec<Part<'a>>,
        planned: &mut Vec<DraftTask>,
    ) {
        let in_tasks = planned.iter().flat_map(|task| task.criteria.iter().chain([&task.title]));
        let in_checks = self.closing.iter().flat_map(|it| it.all()).flat_map(Section::lines);
        let coverage = Coverage::of(in_tasks.chain(in_checks));
        let is_open = planned.iter().any(|task| !task.done && !task.optional);
        for part in unplanned {
            let Part { section, source, .. } = part;
            if is_open
                && source == Source::Other
                && !part.listed_as.is_empty()
                && !part.tasks.is_empty()
                && coverage.misses(section)
            {
                self.closing.push(section);
                continue;
            }
            part.leave_out(&mut self.draft);
        }
        if is_open {
            for (section, task) in coverage.technical_demands(document) {
                self.draft.left_out.retain(|(_, title)| *title != section.title);
                planned.push(task);
            }
        }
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
