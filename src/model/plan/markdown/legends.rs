//! Tells a legend, which explains the marks, from a list or a table of tasks.
//!
//! A legend shows each mark once, and the plan has its tasks elsewhere. That is true of some short
//! lists of tasks too, so it takes one more sign. In doubt a box is a task.

use std::collections::HashSet;

use super::boxes::{self, Checkbox, Place};

/// Takes the boxes of legends out. There is one item of each slice for each line.
pub fn remove(checkboxes: &mut [Option<Checkbox>], lines: &[&str]) {
    let mut under_header = false;
    for (checkbox, line) in checkboxes.iter_mut().zip(lines) {
        under_header = line.contains('|') && (under_header || has_legend_header(line));
        checkbox.take_if(|checkbox| under_header || is_a_tag(checkbox, lines));
    }
    let groups = checkboxes.split_mut(Option::is_none).filter(|group| !group.is_empty());
    let (legends, others): (Vec<_>, Vec<_>) = groups.partition(|group| is_legend(group));
    // If all have the shape, the plan has no tasks elsewhere, unless only some quote their marks.
    let has_unquoted = legends.iter().any(|group| !is_quoted(group));
    for group in legends {
        if !others.is_empty() || (has_unquoted && is_quoted(group)) {
            group.fill_with(|| None);
        }
    }
}

fn has_legend_header(row: &str) -> bool {
    row.split('|')
        .any(|cell| ["meaning", "legend"].iter().any(|name| cell.trim().eq_ignore_ascii_case(name)))
}

/// Whether the mark is a letter that stands after the boxes of other lines, as spec-kit's `[P]` does.
fn is_a_tag(checkbox: &Checkbox, lines: &[&str]) -> bool {
    const MAX_LINES_SEARCHED: usize = 500;
    let follows_a_box = |line: &&str| {
        line.split_once(']').is_some_and(|(_, rest)| rest.contains(&format!("[{}]", checkbox.mark)))
    };
    checkbox.has_letter_mark() && lines.iter().take(MAX_LINES_SEARCHED).any(follows_a_box)
}

fn is_quoted(group: &[Option<Checkbox>]) -> bool {
    group.iter().flatten().all(|checkbox| checkbox.is_quoted)
}

fn is_legend(group: &[Option<Checkbox>]) -> bool {
    const MAX_MARKS: usize = 10;
    if !(2..=MAX_MARKS).contains(&group.len()) {
        return false;
    }
    let all = |has: fn(&Checkbox) -> bool| group.iter().flatten().all(has);
    let marks: Vec<_> = group.iter().flatten().map(|it| it.mark.trim().to_lowercase()).collect();
    if marks.iter().collect::<HashSet<_>>().len() < marks.len() {
        return false;
    }
    // Work is done from the top, whereas a legend begins with the empty box.
    let open = marks.iter().position(String::is_empty);
    let runs_backwards = open
        .zip(marks.iter().position(|mark| boxes::is_done(mark)))
        .is_some_and(|(open, done)| open < done);
    let is_short =
        all(|it| it.title.split_whitespace().count() <= 4 && it.title.chars().count() <= 30);
    if all(|it| it.place == Place::List) {
        all(|it| it.title.starts_with(['=', ':', '：', '-', '–', '—', '→']))
            || all(|it| boxes::is_state(&it.title))
            || (marks.len() > 2 && runs_backwards && is_short)
    } else {
        let has_ids = all(|it| it.title.contains(|c: char| c.is_ascii_digit()));
        let signs = [
            all(|it| it.place == Place::FirstCell) || is_quoted(group),
            runs_backwards || marks.len() > 2,
        ];
        !has_ids && signs == [true; 2]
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
