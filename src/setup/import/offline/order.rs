//! Puts the tasks of a document's requirements, stories and roadmap into one order.

use std::collections::HashSet;

use super::part::{ENOUGH_TASKS, Part, are_enough};
use super::reading;
use super::releases::{self, Releases};
use crate::setup::import::draft::{Draft, DraftTask};

/// The tasks that are to be in the plan, by where they come from.
#[derive(Default)]
pub struct Chosen<'a> {
    pub requirements: Vec<DraftTask>,
    /// Stories with no criteria, which try out what the requirements build.
    pub stories: Vec<DraftTask>,
    /// The lists of releases that are due.
    pub releases: Vec<Part<'a>>,
    /// The steps of a schedule, which mostly say the work again.
    pub scheduled: Vec<DraftTask>,
}

impl Chosen<'_> {
    pub fn in_order(
        self,
        roadmap: &Releases,
        open_boxes: &HashSet<&str>,
        draft: &mut Draft,
    ) -> Vec<DraftTask> {
        let Self { requirements: mut planned, mut stories, releases, scheduled } = self;
        if planned.is_empty() {
            planned.append(&mut stories);
        }
        let quoting = || planned.iter().filter(|task| !reading::only_names_sections(task));
        let has_requirements = are_enough(quoting()) || planned.len() >= 2 * ENOUGH_TASKS;
        // A few sections that may not be work go after the releases, which are.
        let is_unsure = !has_requirements && quoting().next().is_none();
        let unsure = if is_unsure { std::mem::take(&mut planned) } else { Vec::new() };
        let (mut listed, phases) = releases::split(releases, has_requirements);
        // A release's list also says what the release lacks.
        let is_a_lack = |task: &mut DraftTask| releases::says_what_is_lacking(&task.title);
        draft.out_of_scope.extend(listed.extract_if(.., is_a_lack).map(|task| task.title));
        roadmap.place(&mut planned, open_boxes);
        releases::merge(listed, &mut planned, open_boxes);
        planned.extend(stories.into_iter().chain(unsure).chain(phases));
        releases::add_what_is_only_scheduled(&scheduled, &mut planned);
        planned
    }
}
