//! Gives a heading to a story or a requirement whose author began it in another way.

use std::collections::HashMap;

use crate::model::text::pattern;

/// Rewrites a story that is written as fields, "ID: US-1" and "Title: Log in", with one heading.
pub fn mark_stories(lines: &mut [String]) {
    join_fields_with_values(lines);
    let id = pattern!(
        r"^ *(#*)[-*+ ]*(?:[0-9]+\. )?\**(?:ID\**[:：]?\** *)?([A-Z]{1,4}-?[0-9]{1,3})[*:： ]*$"
    );
    let title = pattern!(r"^[#*+ -]*(?:Title|标题)[*:： ]+(.+)");
    let field =
        pattern!(r"^[#+ -]*(?:\* )?(\**(?:Description|Acceptance [Cc]riteria|描述|验收标准).*)");
    let (mut last_heading, mut is_in_a_story) = (String::new(), false);
    for index in 0..lines.len() {
        let next = next_after(lines, index);
        if let Some(id) = id.captures(&lines[index]).filter(|it| !last_heading.contains(&it[2]))
            && let Some(next) = next
            && let Some(title) = title.captures(&lines[next])
        {
            let marks = if id[1].is_empty() { "######" } else { &id[1] };
            lines[index] = format!("{marks} {}: {}", &id[2], &title[1]);
            lines[next].clear();
            is_in_a_story = true;
        } else if let Some(field) = field.captures(&lines[index]).filter(|_| is_in_a_story) {
            lines[index] = field[1].to_owned();
        } else if lines[index].starts_with('#') {
            last_heading.clone_from(&lines[index]);
            is_in_a_story = false;
        }
    }
}

/// Marks the headings of Markdown that loses its marks halfway, as a copy from a chat does. After
/// "## 5. Features" a bare "6. Constraints" is a heading, and so is "Feature 2" after "### Feature 1".
pub fn mark_headings_that_count_on(lines: &mut [String]) {
    let numbered = pattern!(
        r"^(#*) ?[^\p{L}\p{N}*+>|-]*((?:Feature|Epic) )?([0-9]{1,2})[.:] \p{Lu}[^.:]{2,50}$"
    );
    let Some(last_marked) = lines.iter().rposition(|line| line.starts_with('#')) else { return };
    // For each series, the marks and the number of its last heading.
    let mut series = HashMap::<String, (String, usize)>::new();
    let mut last_item = 0;
    for index in 0..lines.len() {
        let Some(found) = numbered.captures(&lines[index]) else { continue };
        let name = found.get(2).map_or("", |it| it.as_str()).to_owned();
        let Ok(number) = found[3].parse::<usize>() else { continue };
        if !found[1].is_empty() {
            series.insert(name, (found[1].to_owned(), number));
            continue;
        }
        let goes_on_with_a_list = name.is_empty() && number == last_item + 1;
        match series.get_mut(&name) {
            Some((marks, last))
                if index > last_marked
                    && number == *last + 1
                    && !goes_on_with_a_list
                    && lines[index - 1].is_empty() =>
            {
                *last = number;
                lines[index] = format!("{marks} {}", lines[index]);
            }
            _ => last_item = number,
        }
    }
}

/// Puts all of "**FR-3:** Log out" in bold, if every such line is a short name above a list.
pub fn mark_names_after_bold_ids(lines: &mut [String]) {
    let with_an_id = pattern!(r"^\*\*([A-Z]{1,4}(?:-[A-Z]+)*-?[0-9]+)[:*]{2,3} (.*)");
    let is_a_name = pattern!(r"^\p{Lu}[^*.]{0,36}$");
    let found: Vec<_> = (0..lines.len()).filter(|it| with_an_id.is_match(&lines[*it])).collect();
    let heads_a_list = |index: &usize| {
        is_a_name.is_match(&with_an_id.replace(&lines[*index], "$2"))
            && lines
                .get(index + 1)
                .is_some_and(|below| below.starts_with(['-', '*']) && !below.starts_with("**"))
    };
    if found.len() > 1 && found.iter().all(heads_a_list) {
        for index in found {
            lines[index] = with_an_id.replace(&lines[index], "**$1: $2**").into_owned();
        }
    }
}

/// Rewrites a line "Priority" and the line "P2" below it as one.
pub fn with_ranks_joined(source: &str) -> String {
    pattern!(r"(?m)^(Priority):?\n{1,2}(P[0-4])$").replace_all(source, "$1: $2").into_owned()
}

/// Puts the value of a heading that only says "ID" or "Title" on the heading's own line.
fn join_fields_with_values(lines: &mut [String]) {
    for index in 0..lines.len() {
        if !pattern!(r"^#+ *ID:?$").is_match(&lines[index]) {
            continue;
        }
        let fields: Vec<_> =
            std::iter::successors(Some(index), |at| next_after(lines, *at)).take(4).collect();
        if let [id, id_value, title, title_value] = fields[..]
            && pattern!(r"^#+ *Title:?$").is_match(&lines[title])
        {
            for (field, value) in [(id, id_value), (title, title_value)] {
                let value = std::mem::take(&mut lines[value]);
                lines[field] += &format!(" {value}");
            }
        }
    }
}

/// Makes a heading of the bold name that begins a paragraph such as "**3.1 Export:** It writes CSV."
pub fn with_numbered_names_marked(source: &str) -> String {
    pattern!(r"(?m)^\*\*([0-9]{1,2}(?:\.[0-9]{1,2})+\.? +[^*\n]{3,80})\*\*[:：]? *")
        .replace_all(source, "###### $1\n")
        .into_owned()
}

/// The index of the next line that is not empty, if it is near.
fn next_after(lines: &[String], index: usize) -> Option<usize> {
    (index + 1..lines.len()).take(5).find(|it| !lines[*it].is_empty())
}
