//! Chooses, among the sections that could give tasks, those that hold the document's work.

use std::collections::HashSet;

use super::first_release::FirstRelease;
use super::leftovers::Leftovers;
use super::order::Chosen;
use super::part::{ENOUGH_TASKS, Part, Source, are_enough};
use super::releases::Releases;
use super::{built, fallback, feature, later, reading, shape, tasks, wording};
use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections::Kind;
use crate::setup::import::tree::Section;

/// Sections such as "Team features" stand for the requirements only once they have this many lines.
const ENOUGH_LINES_OF_FEATURES: usize = 40;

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
        let open_boxes = built::open_boxes(document);
        let of_features = FirstRelease::of(document)
            .map_or(Vec::new(), |it| it.cut_features_down(&mut self.parts, &mut self.draft));
        let (mut planned, unplanned) = self.choose_tasks(&open_boxes, !of_features.is_empty());
        planned.extend(of_features);
        set_questions_aside(&mut planned, &mut self.draft);
        let Self { mut draft, closing, releases, .. } = self;
        let mut leftovers = Leftovers::beside(document, &planned, &closing);
        leftovers.sort(unplanned, &mut draft);
        planned.append(&mut leftovers.tasks);
        for section in &closing {
            let tasks = match planned.is_empty() {
                true => tasks::of_group(section, &mut draft),
                false => feature::of_whole(section, &mut draft),
            };
            planned.extend(tasks);
        }
        leftovers.add_what_the_tasks_miss(document, &planned, &mut draft);
        let mut to_decide = later::make_hinted_tasks_optional(document, &mut planned, &mut draft);
        if leftovers.has_unread_text() {
            to_decide.extend(later::put_off_by_order(document));
        }
        planned.extend(reading::to_decide(&to_decide));
        built::compare(document, &open_boxes, &mut planned, &mut draft);
        planned.extend(leftovers.closing_tasks());
        fallback::apply(document, &mut planned, &mut draft);
        // A line that is struck out and answered is settled, which need not mean that it is unwanted.
        draft.out_of_scope.retain(|line| !line.starts_with("~~") || line.ends_with("~~"));
        draft.tasks.splice(..0, planned);
        draft.tasks.iter_mut().for_each(wording::tidy);
        draft.tasks.retain(wording::says_something);
        remove_repeats(&mut draft.tasks);
        later::compare(document, &mut draft, &releases.due_lines());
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

    /// The least sure source whose tasks are planned, where the requirements are not enough.
    fn last_source(&self) -> Source {
        let has_work = |source| {
            let parts = self.parts.iter().filter(|part| part.source == source);
            parts.flat_map(|part| &part.tasks).any(|task| !task.optional)
        };
        if self.required(Source::Other).any(|task| !reading::only_names_sections(task)) {
            Source::Other
        } else if has_work(Source::Schedule) {
            Source::Schedule
        } else if !self.closing.is_empty() || self.required(Source::Other).next().is_some() {
            Source::Other
        } else {
            [Source::Prose, Source::Goals]
                .into_iter()
                .find(|it| has_work(*it))
                .unwrap_or(Source::Other)
        }
    }

    /// Returns the tasks of the surest parts, and the other parts. `is_one_release` says that a
    /// release's list is all the requirements there are, however short it is.
    fn choose_tasks(
        &mut self,
        open_boxes: &HashSet<&str>,
        is_one_release: bool,
    ) -> (Vec<DraftTask>, Vec<Part<'a>>) {
        let (is_enough, has_full_stories) =
            (is_one_release || self.is_enough(), self.has_full_stories());
        let is_all_done = self.required(Source::Features).all(|task| task.done);
        let last = if is_enough { Source::Features } else { self.last_source() };
        let has_lists = self
            .parts
            .iter()
            .any(|it| it.source <= last && !it.tasks.is_empty() && !it.is_a_remark());
        let mut unplanned = Vec::new();
        let mut chosen = Chosen::default();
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
                    chosen
                        .scheduled
                        .extend(part.tasks.iter().filter(|task| !task.optional).cloned());
                }
                unplanned.push(part);
            } else if matches!(source, Source::Release | Source::Schedule) {
                chosen.releases.push(part);
            } else if source == Source::Stories && is_enough && !has_full_stories {
                chosen.stories.extend(part.tasks);
            } else {
                if source == Source::Other && !part.has_boxes() && !section.done {
                    part.enter_as_a_guess(&mut self.draft);
                }
                chosen.requirements.extend(part.tasks);
            }
        }
        (chosen.in_order(&self.releases, open_boxes, &mut self.draft), unplanned)
    }

    /// A long list will have something that no story has, so it is checked at the end.
    fn leave_to_the_stories(&mut self, part: Part<'a>) {
        let all = part.section.all();
        if all.iter().map(|it| it.items().count()).sum::<usize>() > ENOUGH_TASKS {
            self.closing.retain(|other| !part.section.contains(other));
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
