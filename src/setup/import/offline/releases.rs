//! Compares a document's features with its roadmap, by their words.

use std::collections::HashSet;

use super::part::Part;
use super::{people, reading};
use crate::model::text::pattern;
use crate::setup::import::draft::DraftTask;
use crate::setup::import::terms::{Terms, lines_of_task, resembles_any, terms, terms_of_task};
use crate::setup::import::tree::Section;
use crate::setup::import::{postponed, stages};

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
    pub fn due_lines(&self) -> Vec<Terms> {
        let mut lines = lines(&self.due);
        lines.truncate(MAX_TASKS_TO_COMPARE);
        lines
    }

    /// A feature that only a finished release names is done. One that only later releases name is optional.
    pub fn place(&self, tasks: &mut [DraftTask], open_boxes: &HashSet<&str>) {
        let (finished, later) = (lines(&self.finished), lines(&self.later));
        let due_lines = self.due_lines();
        let due: Terms = due_lines.iter().flatten().cloned().collect();
        for task in tasks.iter_mut().take(MAX_TASKS_TO_COMPARE) {
            let name = pattern!(
                r"^\P{L}*[A-Za-z]{1,8}[ -]?[0-9][0-9.]*[:：]? *|[(（][^)）]*[)）]|.优先级$"
            )
            .replace_all(&task.title, "");
            let name = name.split([':', '：']).next().unwrap_or_default();
            let is_short = name.split_whitespace().count() <= MAX_WORDS_OF_A_NAME;
            let name = terms(name);
            let is_mostly_in = |terms: &Terms| 2 * name.intersection(terms).count() > name.len();
            let says_it_is_due = [&task.title, &task.section]
                .iter()
                .any(|it| pattern!(r"(?-u:\b(?:MVP|P0)\b)").is_match(it));
            if !due.is_empty() && !says_it_is_due && is_mostly_later(task, &due_lines, &later) {
                task.optional = true;
            }
            if name.is_empty() || !is_short || is_mostly_in(&due) {
                continue;
            }
            // A feature that the release describes in other words is still part of it.
            let is_named_by = |line: &Terms| name.is_subset(line) && 3 * name.len() >= line.len();
            if finished.iter().any(is_mostly_in) && !open_boxes.contains(&*task.title) {
                task.done = true;
            } else if !due.is_empty() && !says_it_is_due && later.iter().any(is_named_by) {
                task.optional = true;
            }
        }
    }
}

/// Whether later releases list a quarter or more of what the task has, and the release that is due none.
fn is_mostly_later(task: &DraftTask, due: &[Terms], later: &[Terms]) -> bool {
    const MAX_LINES: usize = 50;
    let lines: Vec<_> = lines_of_task(task).take(MAX_LINES).map(terms).collect();
    let found = |release: &[Terms]| {
        release.iter().take(MAX_TASKS_TO_COMPARE).filter(|own| resembles_any(own, &lines)).count()
    };
    let in_later = found(later);
    in_later > 1 && 4 * in_later >= lines.len() && found(due) == 0
}

/// Returns the items of the releases' lists, and a task for each phase that is not to be quoted.
///
/// Beside enough requirements, a phase after the first release either says them again or looks
/// beyond them, and its words do not show which.
pub fn split(releases: Vec<Part>, has_requirements: bool) -> (Vec<DraftTask>, Vec<DraftTask>) {
    let (mut listed, mut phases) = (Vec::new(), Vec::new());
    for Part { section, mut tasks, .. } in releases {
        let is_a_further_phase = (stages::is_a_release(&section.title)
            || stages::is_a_period(&section.title))
            && !postponed::is_due(section)
            && !section.has_boxes();
        if has_requirements && is_a_further_phase && tasks.iter().any(|it| !it.done && !it.optional)
        {
            phases.push(reading::of_phase(&section.title));
            tasks.retain(|it| it.done || it.optional);
        }
        listed.extend(tasks);
    }
    (listed, phases)
}

/// Adds a release's list to the plan. An item that repeats a planned task becomes a criterion of
/// that task, and an item of the first phase that sets the project up goes first.
pub fn merge(listed: Vec<DraftTask>, planned: &mut Vec<DraftTask>, open_boxes: &HashSet<&str>) {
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
            // The author has made a task of an item with a box, so only the same words join it to another.
            let is_alike = match open_boxes.contains(&*item.title) {
                true => own.is_subset(title),
                false => (in_all > 1 && 5 * in_all >= 2 * own.len()) || 2 * in_title > title.len(),
            };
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
            None if !known.is_empty()
                && item.criteria.is_empty()
                && describes_its_phase(&item.title) => {}
            // A timed plan also has steps such as a design review, which are not the agent's.
            None if is_timed && !known.is_empty() && people::is_their_step(&item.title) => {}
            None => planned.push(item),
        }
    }
    planned.splice(..0, first);
}

/// Such a step has the words of the feature that it changes, and is still other work.
fn changes_what_exists(title: &str) -> bool {
    pattern!(r"^(?:(?i-u:(?:enhance|improve|strengthen|stabili[sz]e|optimi[sz]e|fix|refactor|extend|migrate|replace|remove) )|优化|修复|重构|改进)").is_match(title)
}

pub fn describes_its_phase(line: &str) -> bool {
    pattern!(r"^(?:(?i-u:goal|duration|timeline|dependencies|outcome|status|estimate[a-z ]*)|目标|时间|周期)[:：]").is_match(line)
}

fn sets_up(title: &str) -> bool {
    pattern!(r"(?i-u:\b(?:set ?up|initiali[sz]|scaffold|bootstrap))|初始化|搭建").is_match(title)
}

/// Whether a line of a phase says what the phase does not have.
pub fn says_what_is_lacking(line: &str) -> bool {
    pattern!(r"^(?:不(?:含|包含|包括|做)|[Nn]o )|(?i-u:out of scope)").is_match(line)
}

/// Adds the work of a roadmap that the `planned` tasks do not have, less what only people can do.
/// What sets the project up goes first. A phase is one task, since its steps mean little apart.
pub fn add_what_is_only_scheduled(scheduled: &[DraftTask], planned: &mut Vec<DraftTask>) {
    let known: Terms = planned.iter().flat_map(terms_of_task).collect();
    let is_new = |task: &DraftTask| {
        let words = terms(&task.title);
        let is_mostly_known = 2 * words.intersection(&known).count() > words.len();
        words.len() > 1 && (!is_mostly_known || changes_what_exists(&task.title))
    };
    let mut first = Vec::new();
    for (index, phase) in scheduled.chunk_by(|a, b| a.section == b.section).enumerate() {
        let name = &phase[0].section;
        // A roadmap that counts in months is a plan for the business.
        if pattern!(r"(?i-u:\b(?:months?|q[1-4])\b)|个月|季度").is_match(name) {
            continue;
        }
        let mut steps: Vec<_> =
            phase.iter().filter(|it| is_a_step_to_build(&it.title)).cloned().collect();
        if !stages::is_a_stage(name) {
            steps.retain(|it| is_new(it) && !stages::gives_a_duration(name));
            first.extend(steps.extract_if(.., |it| sets_up(&it.title)));
            if !steps.is_empty() {
                planned.push(reading::of_phase(name));
            }
            continue;
        }
        steps.retain(|it| !it.done);
        if steps.iter().any(is_new) {
            let lays_the_ground =
                index == 0 && (sets_up(name) || steps.iter().any(|it| sets_up(&it.title)));
            if lays_the_ground { &mut first } else { &mut *planned }.push(reading::of_phase(name));
        }
    }
    planned.splice(..0, first);
}

fn is_a_step_to_build(line: &str) -> bool {
    !people::is_their_step(line)
        && !says_what_is_lacking(line)
        && !stages::is_a_stage(line)
        && !describes_its_phase(line)
}
