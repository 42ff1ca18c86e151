//! Finds the headings of plain text by their numbers, and tells them from the items of numbered lists.
//!
//! One line does not show which it is. The whole run of numbers does: headings count up through the
//! document, and each has text under it.

use std::collections::BTreeMap;

use super::block::Style;
use super::line::item;
use crate::model::text::pattern;
use crate::setup::import::sections;

const MAX_WORDS_OF_A_TITLE: usize = 10;

/// A short line that begins with a number such as "3." or "3.1".
struct Numbered {
    index: usize,
    /// How many parts the number has.
    depth: usize,
    first_part: usize,
    indent: usize,
    /// Its title is a usual one for a section, such as "Goals".
    is_known: bool,
    body: Body,
}

/// What follows a numbered line.
#[derive(PartialEq, Eq)]
enum Body {
    /// The next number, or the rest of a sentence.
    Nothing,
    IndentedList,
    Text,
}

/// Marks the headings as Markdown does. Returns the style of each line, which is `Inner` for a
/// line among such headings.
pub fn mark_headings(lines: &mut [String]) -> Vec<Style> {
    let found: Vec<_> = (0..lines.len()).filter_map(|index| numbered(lines, index)).collect();
    let mut main = best_run(&found);
    if !are_main_sections(&main, lines) {
        main.clear();
    }
    let mut styles = vec![Style::Plain; lines.len()];
    if let Some(first) = main.first() {
        styles[first.index..].fill(Style::Inner);
    }
    let mut headings: BTreeMap<_, _> = main.iter().map(|it| (it.index, 2)).collect();
    let dotted: Vec<_> =
        found.iter().filter(|it| it.depth > 1 && it.body != Body::Nothing).collect();
    if !main.is_empty() || dotted.len() > 1 {
        headings.extend(dotted.iter().map(|it| (it.index, (it.depth + 1).min(5))));
    }
    let sections: Vec<_> = found.split(|it| headings.contains_key(&it.index)).collect();
    for run in sections.into_iter().map(best_run) {
        if let [first, .., last] = run[..]
            && run.iter().all(|it| it.body == Body::Text)
        {
            styles[first.index..last.index].fill(Style::Inner);
            // Headings such as "2.1" stand under these.
            let level = if main.is_empty() && dotted.len() > 1 { 2 } else { 6 };
            headings.extend(run.iter().map(|it| (it.index, level)));
        }
    }
    for (index, level) in headings {
        lines[index] = format!("{} {}", "#".repeat(level), lines[index].trim());
    }
    styles
}

/// Returns the line's indentation, its number and the text after the number.
fn split_number(line: &str) -> Option<(usize, &str, &str)> {
    let found = pattern!(
        r"^( *)(?:[^\x00-\x7f\p{L}•●·◦○▪■‣]+ ?)?\*{0,2}([0-9]{1,2}(?:\.[0-9]{1,2})*)(?:[.)]? +|[.、．])([^0-9 ].*)"
    )
    .captures(line)?;
    Some((found[1].len(), found.get(2)?.as_str(), found.get(3)?.as_str()))
}

fn numbered(lines: &[String], index: usize) -> Option<Numbered> {
    let (indent, number, title) = split_number(&lines[index])?;
    let title = title.trim_matches(['*', ' ']);
    if unicode_width::UnicodeWidthStr::width(title) > 70
        || title.split_whitespace().count() > MAX_WORDS_OF_A_TITLE
        || title.starts_with(char::is_lowercase)
        || title.ends_with(['.', '。', ',', '，', ';', '；'])
    {
        return None;
    }
    let depth = number.split('.').count();
    let next = lines[index + 1..].iter().take(10).find(|line| !line.is_empty());
    let body = match next.map(|next| (next, split_number(next))) {
        None => Body::Nothing,
        Some((_, Some((_, other, _)))) if other != "1" && other.split('.').count() <= depth => {
            Body::Nothing
        }
        Some((next, _)) if next.starts_with(char::is_lowercase) && item(next).is_none() => {
            Body::Nothing
        }
        Some((next, _))
            if item(next).is_some() && next.len() - next.trim_start().len() > indent =>
        {
            Body::IndentedList
        }
        Some(_) => Body::Text,
    };
    let first_part = number.split('.').next()?.parse().ok()?;
    let is_known = sections::likely_kind_of(title).is_some();
    Some(Numbered { index, depth, first_part, indent, is_known, body })
}

/// Of all the ways to count 1, 2, 3 through these lines, returns the one that most looks like headings.
fn best_run(found: &[Numbered]) -> Vec<&Numbered> {
    // For each number, the score of the best run that ends in it so far, and where that run ends.
    let mut best = BTreeMap::<usize, (i32, usize)>::new();
    let mut previous = vec![None; found.len()];
    for (at, line) in found.iter().enumerate().filter(|(_, it)| it.depth == 1) {
        // A run may skip one number, at a price.
        let before = [(1, 0), (2, -3)].into_iter().filter_map(|(step, price)| {
            let (score, end) = best.get(&line.first_part.checked_sub(step)?)?;
            Some((score + price, Some(*end)))
        });
        let start = (line.first_part <= 1).then_some((0, None));
        let Some((mut score, end)) = before.chain(start).max() else { continue };
        let has_subsections =
            found.get(at + 1).is_some_and(|it| it.depth == 2 && it.first_part == line.first_part);
        let is_shifted = end.is_some_and(|end| found[end].indent != line.indent);
        score += if line.body == Body::Nothing { -2 } else { 2 };
        score +=
            3 * (i32::from(line.is_known) + i32::from(has_subsections) - i32::from(is_shifted));
        if best.get(&line.first_part).is_none_or(|(known, _)| *known < score) {
            best.insert(line.first_part, (score, at));
            previous[at] = end;
        }
    }
    let last = best.into_values().max().map(|(_, end)| end);
    let mut run: Vec<_> =
        std::iter::successors(last, |at| previous[*at]).map(|at| &found[at]).collect();
    run.reverse();
    run
}

/// Whether the run heads the document's own sections, and not the features in one of them.
fn are_main_sections(run: &[&Numbered], lines: &[String]) -> bool {
    let Some(first) = run.first() else { return false };
    let known = run.iter().filter(|it| it.is_known).count();
    let with_body = run.iter().filter(|it| it.body != Body::Nothing).count();
    let follows_a_section = lines[..first.index]
        .iter()
        .any(|line| sections::is_list_heading(line) && !sections::names_the_document(line));
    known > 1 && 4 * with_body >= 3 * run.len() && (!follows_a_section || 2 * known > run.len())
}
