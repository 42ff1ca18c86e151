//! Tells a legend, which explains the marks, from a list or a table of tasks.
//!
//! A legend shows each mark once, and the plan has its tasks elsewhere. That is true of some short
//! lists of tasks too, so it takes a further sign. In doubt a box is a task.

use std::collections::HashSet;

use super::boxes::{self, Checkbox, Place};
use crate::model::text::pattern;

const MAX_MARKS: usize = 10;

/// The boxes of lines that follow one another.
struct Group<'a> {
    boxes: Vec<&'a Checkbox<'a>>,
    first_line: usize,
    /// The header of its table, if it is in one.
    header: &'a str,
    /// It is the plan's first group, or its last.
    is_at_an_end: bool,
}

/// Takes the boxes of legends out. There is one item of each slice for each line.
pub fn remove(checkboxes: &mut [Option<Checkbox>], lines: &[&str]) {
    checkboxes.iter_mut().for_each(|checkbox| drop(checkbox.take_if(|it| is_a_tag(it, lines))));
    let groups = groups(checkboxes, lines);
    let (legends, others): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group.is_a_legend());
    // If all have the shape, the plan has no tasks elsewhere, unless only some say what they are.
    let has_tasks = !others.is_empty() || legends.iter().any(|group| !group.defines_its_marks());
    let removed =
        legends.iter().filter(|it| has_tasks && (!others.is_empty() || it.defines_its_marks()));
    let ranges: Vec<_> = removed.map(|it| it.first_line..it.first_line + it.boxes.len()).collect();
    ranges.into_iter().for_each(|range| checkboxes[range].fill_with(|| None));
}

fn groups<'a>(checkboxes: &'a [Option<Checkbox<'a>>], lines: &[&'a str]) -> Vec<Group<'a>> {
    let (mut groups, mut first_line) = (Vec::new(), 0_usize);
    for run in checkboxes.split(Option::is_none) {
        if !run.is_empty() {
            let header = first_line.checked_sub(2).map_or("", |line| lines[line]);
            groups.push(Group {
                boxes: run.iter().flatten().collect(),
                first_line,
                header,
                is_at_an_end: groups.is_empty(),
            });
        }
        first_line += run.len() + 1;
    }
    if let Some(last) = groups.last_mut() {
        last.is_at_an_end = true;
    }
    groups
}

/// Whether the mark is a letter that stands after the boxes of other lines, as spec-kit's `[P]` does.
fn is_a_tag(checkbox: &Checkbox, lines: &[&str]) -> bool {
    const MAX_LINES_SEARCHED: usize = 500;
    let follows_a_box = |line: &&str| {
        line.split_once(']').is_some_and(|(_, rest)| rest.contains(&format!("[{}]", checkbox.mark)))
    };
    checkbox.has_letter_mark() && lines.iter().take(MAX_LINES_SEARCHED).any(follows_a_box)
}

impl Group<'_> {
    fn all(&self, has: impl Fn(&Checkbox) -> bool) -> bool {
        self.boxes.iter().all(|checkbox| has(checkbox))
    }

    fn is_a_legend(&self) -> bool {
        let count = self.boxes.len();
        let marks = || self.boxes.iter().map(|it| it.mark.trim().to_lowercase());
        if count > MAX_MARKS || marks().collect::<HashSet<_>>().len() < count {
            return false;
        }
        let has_at_most = |words| {
            self.all(|it| {
                it.title.split_whitespace().count() <= words && it.title.len() <= 15 * words
            })
        };
        // Work is mostly done from the top, whereas a legend begins with the empty box.
        let is_open_first = marks()
            .position(|mark| mark.is_empty())
            .zip(marks().position(|mark| boxes::is_done(&mark)))
            .is_some_and(|(open, done)| open < done);
        let quotes_marks_first = self.all(|it| it.is_quoted && it.place == Place::FirstCell);
        let has_ids = self.all(|it| it.title.contains(|c: char| c.is_ascii_digit()));
        match count {
            _ if self.defines_its_marks() => true,
            _ if has_ids => false,
            // Any two tasks show each mark once when one of them is done.
            0..=2 => quotes_marks_first && is_open_first && has_at_most(5),
            _ => {
                quotes_marks_first
                    || (self.is_at_an_end && has_at_most(if is_open_first { 3 } else { 2 }))
            }
        }
    }

    /// Whether each title is a definition or only a state, or the table calls itself a legend.
    fn defines_its_marks(&self) -> bool {
        let defines = pattern!(
            r"^(?:[=:：→]|[-–—] |(?:means|indicates|bedeutet|signifie|significa) |表示|代表)"
        );
        let names_itself = self.header.split('|').any(|cell| {
            ["meaning", "legend"].iter().any(|name| cell.trim().eq_ignore_ascii_case(name))
        });
        let is_two_columns = || self.header.trim().trim_matches('|').split('|').count() == 2;
        (names_itself && self.header.contains('|') && is_two_columns())
            || (self.boxes.len() > 1
                && self.all(|it| defines.is_match(&it.title) || boxes::is_state(&it.title)))
    }
}

/// Whether the line only explains a mark, as "- [ ] Not started" does under "Legend".
pub fn is_entry_by_its_words(checkbox: &Checkbox, section: &str) -> bool {
    let in_legend = section.to_lowercase().contains("legend") || section.contains("图例");
    let title = checkbox.title.trim_start_matches(['=', '-', ':', ' ']);
    let names_a_state =
        || title.split(['(', ':', ',', '/', '-']).next().is_some_and(boxes::is_state);
    let is_odd_mark = !checkbox.mark.trim().is_empty()
        && !checkbox.is_done()
        && title.split_whitespace().count() <= 4;
    ((in_legend || checkbox.place != Place::List) && names_a_state()) || (in_legend && is_odd_mark)
}
