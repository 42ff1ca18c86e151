//! Puts back the marks that a document loses when it is typed, pasted or exported.

use std::collections::HashMap;

use super::block::Style;
use super::line::{has_name, is_a_name_above, is_a_numbered_name, item};
use super::{fences, numbering, records};
use crate::model::text::{self, pattern};
use crate::setup::import::{sections, stages};

/// Returns the document's lines without its code and comments, and the style of each.
pub fn lines(source: &str) -> (Vec<String>, Vec<Style>) {
    let source = text::as_typed(source);
    let unread = pattern!(r"(?ms)\A---\n[A-Za-z_]+:.*?^---$|<!--.*?-->");
    let only_text = |source: &str| fences::without_code(&unread.replace_all(source, ""));
    let source = only_text(&source);
    // Word processors put a backslash before punctuation, fences included, when they export Markdown.
    let source = pattern!(r"(?m)\\([-`#*+.!_&=<>()\[\]]|$)").replace_all(&source, "$1");
    let source = only_text(&source);
    let is_markdown = source.lines().any(|line| line.starts_with("## "))
        || source.lines().filter(|line| line.starts_with('#') && line.contains("# ")).count() > 1;
    let mut source = records::with_ranks_joined(&with_tab_tables_marked(&source));
    if is_markdown {
        source = records::with_numbered_names_marked(&source);
    }
    let mut lines: Vec<_> = source
        .lines()
        .map(|line| line.replace('\t', "    ").replace("&nbsp;", " ").trim_end().to_owned())
        .collect();
    lines.iter_mut().filter(|line| is_about_the_document(line)).for_each(String::clear);
    records::mark_stories(&mut lines);
    let mut styles = vec![Style::Markdown; lines.len()];
    if is_markdown {
        records::mark_names_after_bold_ids(&mut lines);
        records::mark_headings_that_count_on(&mut lines);
    } else {
        mark_tables_of_single_cells(&mut lines);
        styles = numbering::mark_headings(&mut lines);
        mark_headings_with_emoji(&mut lines, &styles);
        mark_repeated_labels(&lines, &mut styles);
        mark_indented_lists(&mut lines);
        mark_bare_lists(&mut lines);
    }
    mark_lists_after_colons(&mut lines, is_markdown);
    indent_bullets_under_numbers(&mut lines);
    (lines, styles)
}

/// Rewrites a table that was pasted with tabs between its cells as a Markdown table.
fn with_tab_tables_marked(source: &str) -> String {
    let is_a_row = |line: &&str| line.trim().split('\t').filter(|it| !it.is_empty()).count() > 2;
    let mark = |paragraph: &str| {
        let lines: Vec<_> = paragraph.lines().collect();
        let rows: Vec<_> = (0..lines.len()).filter(|index| is_a_row(&lines[*index])).collect();
        let [first, _, .., last] = rows[..] else { return paragraph.to_owned() };
        let mut marked = lines[..first].join("\n");
        for (index, line) in lines.iter().enumerate().take(last + 1).skip(first) {
            marked += if index == first + 1 { "\n|-|-|" } else { "" };
            // A line between two rows goes on with a cell of the row above.
            marked += if is_a_row(line) { "\n| " } else { " " };
            marked += &line.trim().replace('\t', " | ");
        }
        format!("{marked}\n\n{}", lines[last + 1..].join("\n"))
    };
    source.split("\n\n").map(mark).collect::<Vec<_>>().join("\n\n")
}

/// Rewrites a table that was pasted with each cell on a line of its own as a Markdown table. The
/// sign is an id or a rank, alone on its line, that comes back at even intervals.
fn mark_tables_of_single_cells(lines: &mut [String]) {
    const MIN_ROWS: usize = 3;
    const MAX_COLUMNS: usize = 6;
    let is_a_key = |line: &String| pattern!(r"^\s*[A-Z]{1,4}-?[0-9]{1,3}$").is_match(line);
    for first in 0..lines.len() {
        if !is_a_key(&lines[first]) {
            continue;
        }
        let next = lines[first + 1..].iter().take(MAX_COLUMNS).position(is_a_key);
        let Some(columns) = next.map(|it| it + 1).filter(|it| (2..=first).contains(it)) else {
            continue;
        };
        let is_full = |row: &[String]| row.iter().all(|it| !it.is_empty() && item(it).is_none());
        let rows = lines[first..]
            .chunks_exact(columns)
            .take_while(|row| is_a_key(&row[0]) && is_full(row))
            .count();
        let header = &lines[first - columns..first];
        if rows < MIN_ROWS || !is_full(header) || header.iter().any(|it| text::words(it).len() > 4)
        {
            continue;
        }
        let table = &mut lines[first - columns..first + rows * columns];
        let mut marked: Vec<_> =
            table.chunks(columns).map(|row| format!("| {} |", row.join(" | "))).collect();
        marked.insert(1, "|-|-|".to_owned());
        marked.resize(table.len(), String::new());
        table.clone_from_slice(&marked);
    }
}

/// Whether the line is a wrapping tag, or part of a header or a footer such as "Last updated: May".
fn is_about_the_document(line: &str) -> bool {
    pattern!(
        r"^ *</?[A-Za-z]+>$|^#+$|^[*_> ]*(?:(?i-u:document (?:version|owner|status)|last (?:updated|modified)|next review|prepared by)|文档(?:版本|状态|维护)|最后更新|创建日期|编制日期|编制人|更新日期)[*_ ]*[:：]|^[*_ -]*(?i-u:end of (?:document|prd))"
    )
    .is_match(line)
}

/// Where several usual headings begin with an emoji, the other short lines that do are headings too.
fn mark_headings_with_emoji(lines: &mut [String], styles: &[Style]) {
    let has_emoji = pattern!(r"^[\u{1f300}-\u{1faff}\u{2699}][^\p{L}\p{N}]*\p{Lu}[^.:]{2,50}$");
    let mut found: Vec<_> = lines
        .iter_mut()
        .zip(styles)
        .filter(|(line, style)| {
            **style == Style::Plain && has_emoji.is_match(line) && !stages::is_a_stage(line)
        })
        .map(|(line, _)| line)
        .collect();
    if found.iter().filter(|line| sections::is_known(line)).count() > 1 {
        found.iter_mut().for_each(|line| line.insert_str(0, "## "));
    }
}

/// A label that comes back, as "Acceptance criteria:" does, belongs each time to the feature above it.
fn mark_repeated_labels(lines: &[String], styles: &mut [Style]) {
    let mut counts = HashMap::<&str, usize>::new();
    lines.iter().for_each(|line| *counts.entry(line).or_default() += 1);
    for (line, style) in lines.iter().zip(styles) {
        // A table of contents repeats each heading once.
        let enough = if line.ends_with([':', '：']) { 2 } else { 3 };
        if !line.is_empty() && counts[&**line] >= enough {
            *style = Style::Inner;
        }
    }
}

/// Adds bullets to an outline that has only its indentation, under lines that end in a colon.
fn mark_indented_lists(lines: &mut [String]) {
    let mut leads: Vec<usize> = Vec::new();
    for line in lines.iter_mut().filter(|line| !line.is_empty()) {
        let indent = line.len() - line.trim_start_matches(' ').len();
        leads.retain(|lead| *lead < indent);
        let is_unmarked = item(line).is_none() && line[indent..].starts_with(char::is_uppercase);
        if is_unmarked && !leads.is_empty() {
            line.insert_str(indent, "- ");
        }
        if is_unmarked && line.ends_with(':') {
            leads.push(indent);
        }
    }
}

/// Adds the bullets that a PDF draws as graphics, which leaves bare lines under a heading.
fn mark_bare_lists(lines: &mut [String]) {
    const FULL_LINE: usize = 65;
    let is_full = |line: &String| unicode_width::UnicodeWidthStr::width(&**line) >= FULL_LINE;
    let mut paragraphs = lines
        .split_mut(|line| line.is_empty())
        .filter(|paragraph| !paragraph.is_empty())
        .peekable();
    while let Some(paragraph) = paragraphs.next() {
        if paragraph.len() != 1
            || item(&paragraph[0]).is_some()
            || !sections::is_list_heading(&paragraph[0])
        {
            continue;
        }
        let Some(list) = paragraphs.next() else { break };
        let first_below = paragraphs.peek().map(|it| it[0].clone()).unwrap_or_default();
        let is_unmarked =
            list.iter().all(|line| item(line).is_none() && !line.starts_with(['|', '#']));
        let is_a_heading = is_a_numbered_name(&list[0])
            || is_a_name_above(&list[0], list.get(1).map_or(&first_below, |it| it));
        // In a paragraph every line but the last is full.
        let is_list = list.iter().rev().skip(1).any(|line| !is_full(line))
            || list.last().is_some_and(|last| !last.ends_with(['.', ':', '。', '：']));
        if list.len() == 1 || !is_unmarked || !is_list || is_a_heading {
            continue;
        }
        let mut wraps = false;
        for line in list {
            let begins_item =
                !wraps && !line.starts_with(char::is_lowercase) && !sections::is_known(line);
            wraps = is_full(line) && !line.ends_with('.');
            line.insert_str(0, if begins_item { "- " } else { "" });
        }
    }
}

/// Adds bullets to the short lines that follow a colon, which lose theirs when a document is pasted.
fn mark_lists_after_colons(lines: &mut [String], is_markdown: bool) {
    const MAX_WIDTH: usize = 100;
    let is_an_entry = |line: &str| {
        line.trim_start().starts_with(|c: char| c.is_alphanumeric() && !c.is_lowercase())
            && unicode_width::UnicodeWidthStr::width(line) <= MAX_WIDTH
            && !line.ends_with([':', '：', ','])
            && item(line).is_none()
            && !sections::is_known(line.split([':', '：']).next().unwrap_or_default())
            && !is_a_numbered_name(line)
    };
    for lead in 0..lines.len() {
        if !lines[lead].trim_end_matches('*').ends_with([':', '：']) || lines[lead].starts_with('#')
        {
            continue;
        }
        let mut list: Vec<usize> = Vec::new();
        for index in (lead + 1..lines.len()).filter(|index| !lines[*index].is_empty()) {
            let line = &lines[index];
            // A list keeps its spacing and its form, so a change in either ends it.
            let is_spaced_alike = !matches!(list[..], [.., a, b] if index - b > b - a);
            let is_formed_alike =
                list.first().is_none_or(|it| has_name(&lines[*it], false) == has_name(line, false));
            let below = lines[index + 1..].iter().take(2).find(|it| !it.is_empty());
            let leads_on = below.is_some_and(|it| {
                it.starts_with(char::is_lowercase)
                    || it.starts_with(['-', '*', '•', '=']) && !is_markdown
            });
            if !is_an_entry(line) || !is_spaced_alike || !is_formed_alike || leads_on {
                break;
            }
            list.push(index);
        }
        if list.len() > 1 {
            let bullet = if item(&lines[lead]).is_some() { "    - " } else { "- " };
            list.into_iter().for_each(|index| lines[index].insert_str(0, bullet));
        }
    }
}

/// Bullets that follow a numbered item belong to it, even if their author did not indent them.
fn indent_bullets_under_numbers(lines: &mut [String]) {
    let mut follows_a_number = false;
    for line in lines.iter_mut().filter(|line| !line.is_empty()) {
        if follows_a_number && pattern!(r"^ *[-*+•] ").is_match(line) {
            line.insert_str(0, "  ");
        } else if !line.starts_with(' ') {
            follows_a_number = pattern!(r"^[0-9]{1,3}[.)] ").is_match(line)
                && (line.contains("**") || line.ends_with([':', '：']));
        }
    }
}
