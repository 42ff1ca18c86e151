//! Compares a document's features with its roadmap, by their words.

use super::people;
use super::terms::{Terms, terms, terms_of_task};
use crate::model::text::pattern;
use crate::setup::import::draft::DraftTask;
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

const MAX_WORDS_OF_A_NAME: usize = 6;
/// Comparing every line of a roadmap with more tasks than this would take too long.
const MAX_TASKS_TO_COMPARE: usize = 500;

fn lines(sections: &[&Section]) -> Vec<Terms> {
    sections.iter().flat_map(|it| it.all_lines_and_titles()).map(|line| terms(line)).collect()
}

/// The parts of a document's roadmaps, by when they are due.
#[derive(Default)]
pub struct Releases<'a> {
    pub finished: Vec<&'a Section>,
    pub due: Vec<&'a Section>,
    pub later: Vec<&'a Section>,
}

impl Releases<'_> {
    /// A feature that only a finished release names is done. One that only later releases name is optional.
    pub fn place(&self, tasks: &mut [DraftTask]) {
        let (finished, later) = (lines(&self.finished), lines(&self.later));
        let due: Terms = lines(&self.due).into_iter().flatten().collect();
        for task in tasks {
            let name = pattern!(
                r"^\P{L}*[A-Za-z]{1,8}[ -]?[0-9][0-9.]*[:：]? *|[(（][^)）]*[)）]|.优先级$"
            )
            .replace_all(&task.title, "");
            let name = name.split([':', '：']).next().unwrap_or_default();
            let is_short = name.split_whitespace().count() <= MAX_WORDS_OF_A_NAME;
            let name = terms(name);
            let is_mostly_in = |terms: &Terms| 2 * name.intersection(terms).count() > name.len();
            if name.is_empty() || !is_short || is_mostly_in(&due) {
                continue;
            }
            let says_it_is_due = [&task.title, &task.section]
                .iter()
                .any(|it| pattern!(r"(?-u:\b(?:MVP|P0)\b)").is_match(it));
            // A feature that the release describes in other words is still part of it.
            let is_named_by = |line: &Terms| name.is_subset(line) && 3 * name.len() >= line.len();
            if finished.iter().any(is_mostly_in) {
                task.done = true;
            } else if !due.is_empty() && !says_it_is_due && later.iter().any(is_named_by) {
                task.optional = true;
            }
        }
    }
}

/// Adds a release's list to the plan. An item that repeats a planned task becomes a criterion of
/// that task, and an item of the first phase that sets the project up goes first.
pub fn merge(listed: Vec<DraftTask>, planned: &mut Vec<DraftTask>) {
    let compared = planned.iter().take(MAX_TASKS_TO_COMPARE);
    let known: Vec<_> = compared.map(|it| (terms(&it.title), terms_of_task(it))).collect();
    let mut first = Vec::new();
    let first_phase = listed.first().map(|item| item.section.clone());
    for item in listed {
        let is_early = first_phase.as_ref() == Some(&item.section);
        let own = terms(&item.title);
        let likeness = |(index, (title, all)): (usize, &(Terms, Terms))| {
            let (in_title, in_all) =
                (own.intersection(title).count(), own.intersection(all).count());
            let is_alike =
                (in_all > 1 && 5 * in_all >= 2 * own.len()) || 2 * in_title > title.len();
            let task = &planned[index];
            (is_alike && !task.optional && task.done == item.done)
                .then_some((in_title + in_all, std::cmp::Reverse(index)))
        };
        let is_timed = stages::gives_a_duration(&item.section);
        match known.iter().enumerate().filter_map(likeness).max().filter(|_| !item.optional) {
            _ if !known.is_empty() && is_early && sets_up(&item.title) => first.push(item),
            Some((_, std::cmp::Reverse(index))) => {
                let task = &mut planned[index];
                if !own.is_subset(&known[index].0) {
                    task.criteria.push(item.title);
                }
                task.criteria.extend(item.criteria);
            }
            // A timed plan also has steps such as a design review, which are not the agent's.
            None if is_timed && !known.is_empty() && people::is_their_step(&item.title) => {}
            None => planned.push(item),
        }
    }
    planned.splice(..0, first);
}

pub fn sets_up(title: &str) -> bool {
    pattern!(r"(?i-u:\b(?:set ?up|initiali[sz]|scaffold|bootstrap))|初始化|搭建").is_match(title)
}

/// Whether a line of a phase says what the phase does not have.
pub fn says_what_is_lacking(line: &str) -> bool {
    pattern!(r"^(?:不(?:含|包含|包括|做)|[Nn]o )|(?i-u:out of scope)").is_match(line)
}

/// Returns the work of a roadmap that the `planned` tasks do not have, less what only people can do.
/// A phase with a duration only shares out the planned work over time.
pub fn not_among(scheduled: Vec<DraftTask>, planned: &[DraftTask]) -> Vec<DraftTask> {
    let known: Terms = planned.iter().flat_map(terms_of_task).collect();
    let is_new = |task: &DraftTask| {
        let words = terms(&task.title);
        words.len() > 1
            && 2 * words.intersection(&known).count() <= words.len()
            && !people::is_their_step(&task.title)
            && !says_what_is_lacking(&task.title)
            && !stages::is_a_stage(&task.title)
    };
    if scheduled.iter().any(|task| stages::gives_a_duration(&task.section)) {
        return Vec::new();
    }
    scheduled.into_iter().filter(is_new).collect()
}
