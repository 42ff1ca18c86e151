//! Reduces a line to its telling words, so that two lines can be compared.

use std::collections::HashSet;

use crate::model::text::{self, pattern};
use crate::setup::import::draft::DraftTask;

pub type Terms = HashSet<String>;

/// The stems of a line's words. Chinese has no spaces, so there each pair of characters is a term.
pub fn terms(line: &str) -> Terms {
    const FILLERS: &str =
        "a an and as at basic by each for from implement in is of on or support the to via with";
    let mut found = Terms::new();
    for run in pattern!(r"[\u{4e00}-\u{9fff}]+|[^\u{4e00}-\u{9fff}]+").find_iter(line) {
        let words = text::words(run.as_str());
        if run.as_str().starts_with(|c| ('\u{4e00}'..='\u{9fff}').contains(&c)) {
            found.extend(words.windows(2).map(<[String]>::concat));
        } else {
            let telling = words.iter().filter(|word| {
                word.contains(char::is_alphabetic) && !FILLERS.split(' ').any(|it| it == *word)
            });
            found.extend(telling.map(|word| word.trim_end_matches('s').chars().take(5).collect()));
        }
    }
    found.retain(|term| !["功能", "支持", "实现", "基础"].contains(&&**term));
    found
}

pub fn terms_of_task(task: &DraftTask) -> Terms {
    task.criteria.iter().chain([&task.title]).flat_map(|line| terms(line)).collect()
}

/// The task's criteria and title, with each item of a joined list as a line of its own.
pub fn lines_of_task(task: &DraftTask) -> impl Iterator<Item = &str> {
    task.criteria.iter().chain([&task.title]).flat_map(|it| it.split("; "))
}

pub fn shared(one: &Terms, other: &Terms) -> usize {
    one.intersection(other).count()
}

/// Whether one of the `lines` has half of these terms, and two of them at least.
pub fn resembles_any(own: &Terms, lines: &[Terms]) -> bool {
    own.len() > 1 && is_covered_by_any(own, lines)
}

/// As [`resembles_any`], but a single term counts too, if one of the `lines` has it.
pub fn is_covered_by_any(own: &Terms, lines: &[Terms]) -> bool {
    let mut counts = lines.iter().map(|line| shared(own, line));
    counts.any(|count| count >= own.len().clamp(1, 2) && 2 * count >= own.len())
}
