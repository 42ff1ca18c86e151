//! Chooses, among the sections that could give tasks, those that hold the document's work.

use std::collections::HashSet;

use super::leftovers::{self, Leftovers};
use super::part::{ENOUGH_TASKS, Part, Source, are_enough};
use super::releases::{self, Releases};
use super::{elsewhere, feature, shape, tasks, wording};
use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections::Kind;
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

/// Sections such as "Team features" stand for the requirements only once they have this many lines.
const ENOUGH_LINES_OF_FEATURES: usize = 40;
/// Less prose than this, with no list and no heading, is taken for the wrong file.
const MIN_BYTES_OF_PROSE: usize = 500;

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
        let open_boxes = elsewhere::open_boxes(document);
        let (mut planned, unplanned) = self.choose_tasks(&open_boxes);
        set_questions_aside(&mut planned, &mut self.draft);
        let Self { mut draft, closing, releases, .. } = self;
        let mut leftovers = Leftovers::beside(document, &planned, &closing);
        leftovers.sort(unplanned, &mut draft);
        planned.append(&mut leftovers.tasks);
        for section in leftovers.to_build.iter().chain(&closing) {
            let tasks = match planned.is_empty() {
                true => tasks::of_group(section, &mut draft),
                false => feature::of_whole(section, &mut draft),
            };
            planned.extend(tasks);
        }
        elsewhere::compare_with_built_work(document, &open_boxes, &mut planned);
        planned.extend(leftovers.closing_tasks());
        let in_the_opening: usize = document.lines().map(String::len).sum();
        if planned.is_empty() && draft.tasks.is_empty() && in_the_opening >= MIN_BYTES_OF_PROSE {
            planned.push(leftovers::planning_task());
            draft.remarks.push("The document has no list of requirements, so the one task has the agent plan the work.");
        }
        if planned.is_empty() {
            // The whole document is about that version.
            draft
                .tasks
                .iter_mut()
                .filter(|task| stages::names_a_later_version(&task.section))
                .for_each(|task| task.optional = false);
        }
        draft.tasks.splice(..0, planned);
        draft.tasks.iter_mut().for_each(wording::tidy);
        draft.tasks.retain(wording::says_something);
        remove_repeats(&mut draft.tasks);
        elsewhere::compare_with_later_work(&mut draft, &releases.due_lines());
        draft.tasks.iter().any(|task| !task.optional).then_some(draft)
    }

    fn required(&self, up_to: Source) -> impl Iterator<Item = &DraftTask> {
        let parts = self.parts.iter().filter(move |part| part.source <= up_to);
        parts.flat_map(|part| &part.tasks).filter(|task| !task.optional)
    }

    fn is_enough(&self) -> bool {
        let in_features: usize =
            self.required(Source::Features).map(|task| 1 + task.criteria.len()).sum();
        are_enough(self.required(Source::Release)) || in_features >= ENOUGH_LINES_OF_FEATURES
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
    fn choose_tasks(&mut self, open_boxes: &HashSet<&str>) -> (Vec<DraftTask>, Vec<Part<'a>>) {
        let (is_enough, has_full_stories) = (self.is_enough(), self.has_full_stories());
        let is_all_done = self.required(Source::Features).all(|task| task.done);
        let last = self.last_source();
        let has_lists = self
            .parts
            .iter()
            .any(|it| it.source <= last && !it.tasks.is_empty() && !it.is_a_remark());
        let mut unplanned = Vec::new();
        let [mut planned, mut stories, mut listed, mut scheduled] = [const { Vec::new() }; 4];
        for part in std::mem::take(&mut self.parts) {
            let Part { section, source, .. } = part;
            // Where all the requirements are finished, the work that is left stands elsewhere.
            let is_what_is_left =
                is_all_done && source == Source::Other && shape::lists_work(section);
            if has_full_stories && part.is_a_list_of_requirements() {
                self.leave_to_the_stories(part);
            } else if part.tasks.is_empty()
                || !(source <= last || part.has_boxes() || is_what_is_left)
                || (has_lists && part.is_a_remark())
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
                if source == Source::Other && !part.has_boxes() && !section.done {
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
        self.releases.place(&mut planned, open_boxes);
        releases::merge(listed, &mut planned);
        planned.append(&mut stories);
        releases::add_what_is_only_scheduled(&scheduled, &mut planned);
        (planned, unplanned)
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

/// A question is no task, even in a list of them. The agent reads it, and its answer, as context.
fn set_questions_aside(planned: &mut Vec<DraftTask>, draft: &mut Draft) {
    const MIN_WORDS: usize = 4;
    let is_a_question = |task: &mut DraftTask| {
        let asks = pattern!(
            r"^(?:(?i-u:why|what|how|which|who|when|where|should|do|does|is|are|can|will) |.*\p{Han}).*[?？]$"
        );
        asks.is_match(&task.title) && text::words(&task.title).len() >= MIN_WORDS
    };
    for question in planned.extract_if(.., is_a_question) {
        draft.context.push((question.title, question.criteria));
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
