//! Compares a document's features with its roadmap, by their words.

use std::collections::HashSet;

use crate::model::text::{self, pattern};
use crate::setup::import::draft::DraftTask;
use crate::setup::import::tree::Section;

const MAX_WORDS_OF_A_NAME: usize = 6;

fn stems(line: &str) -> HashSet<String> {
    text::words(line).iter().map(|word| word.chars().take(5).collect()).collect()
}

fn lines(section: &Section) -> Vec<HashSet<String>> {
    section
        .all()
        .iter()
        .flat_map(|it| it.lines().chain([&it.title]))
        .map(|line| stems(line))
        .collect()
}

pub fn is_finished(release: &Section) -> bool {
    let parts = release.all();
    let mut items = parts.iter().flat_map(|it| it.items()).peekable();
    release.done || (items.peek().is_some() && items.all(|item| item.done))
}

/// A feature that a finished first release names is done. One that only `later` phases name is optional.
pub fn place(task: &mut DraftTask, first: &Section, later: &[Section]) {
    let name = stems(task.title.split([':', '：']).next().unwrap_or_default());
    if name.is_empty() || name.len() > MAX_WORDS_OF_A_NAME {
        return;
    }
    let in_first: HashSet<_> = lines(first).into_iter().flatten().collect();
    let is_in_first = 2 * name.intersection(&in_first).count() > name.len();
    if is_finished(first) {
        task.done |=
            is_in_first && !later.iter().flat_map(Section::all).any(|it| it.title == task.section);
    } else {
        task.optional |=
            !is_in_first && later.iter().flat_map(lines).any(|line| name.is_subset(&line));
    }
}

/// Returns the work of a roadmap that the `planned` tasks do not have, less what only people can do.
pub fn not_among(scheduled: Vec<DraftTask>, planned: &[DraftTask]) -> Vec<DraftTask> {
    let known: HashSet<_> = planned
        .iter()
        .flat_map(|it| it.criteria.iter().chain([&it.title]))
        .flat_map(|line| stems(line))
        .collect();
    let is_for_people = pattern!(
        r"(?i-u:\b(?:launch|marketing|advertis|campaign|beta|feedback|interview|deploy|review|research|user testing|partner|press|week|month|day|sprint|q[1-4]))|推广|上线|评审|部署|需求|周"
    );
    let is_new = |task: &DraftTask| {
        let mut words = stems(&task.title);
        words.retain(|word| word.len() > 2);
        words.len() > 1
            && 2 * words.intersection(&known).count() < words.len()
            && !is_for_people.is_match(&task.title)
    };
    let split = |task: DraftTask| match task.title.contains("MVP") && !task.criteria.is_empty() {
        true => task
            .criteria
            .iter()
            .map(|step| DraftTask { title: step.clone(), criteria: Vec::new(), ..task.clone() })
            .collect(),
        false => vec![task],
    };
    scheduled.into_iter().flat_map(split).filter(is_new).collect()
}
