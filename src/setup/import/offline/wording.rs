//! Gives each task a short title, and criteria that say something to check.

use unicode_width::UnicodeWidthStr;

use crate::model::text::pattern;
use crate::setup::import::draft::DraftTask;
use crate::setup::import::sections;

const MAX_TITLE_WIDTH: usize = 90;
const MAX_CELL_WIDTH: usize = 30;
const MAX_NAME_WIDTH: usize = 70;

pub fn tidy(task: &mut DraftTask) {
    if let Some((name, description)) = split(&task.title) {
        task.criteria.insert(0, description.to_owned());
        task.title = name.to_owned();
    }
    task.title = task.title.trim_end_matches([':', '：', ' ']).to_owned();
    task.criteria.retain(|line| says_something_to_check(line));
}

/// The title as [`tidy`] will leave it.
pub fn short_title(title: &str) -> &str {
    split(title).map_or(title, |(name, _)| name)
}

/// Splits a line that is too long for a title after the name that begins it, or else after its first sentence.
fn split(line: &str) -> Option<(&str, &str)> {
    if line.width() <= MAX_TITLE_WIDTH {
        return None;
    }
    let is_only_an_id = pattern!(
        r"^\P{L}*(?:[A-Z][A-Za-z-]{0,11}[ _-]?[0-9][0-9.a-z]*|(?i-u:user story)[^:]*)?\P{L}*$"
    );
    let is_a_boundary = |at: &regex::Match| {
        let name = &line[..at.start()];
        let is_enclosed = name.matches(['(', '（', '[', '“']).count()
            > name.matches([')', '）', ']', '”']).count()
            || name.matches('`').count() % 2 == 1
            || name.matches('"').count() % 2 == 1;
        let ends_a_sentence = at.as_str().starts_with(['.', '。']);
        let is_abbreviated = pattern!(r"(?i-u:\b(?:e\.g|i\.e|vs|etc))$").is_match(name);
        !is_enclosed
            && !is_only_an_id.is_match(name)
            && !is_abbreviated
            && at.end() < line.len()
            && (ends_a_sentence || (name.width() <= MAX_NAME_WIDTH && !is_a_story(name)))
    };
    let mut at =
        pattern!(r": |：| [-–—] |——|\. |。").find_iter(line).take(8).find(is_a_boundary)?;
    // The short cells of a table's row, such as its area and its name, stay together.
    while let Some((cell, _)) = line[at.end()..].split_once(" - ").filter(|_| at.as_str() == " - ")
        && cell.width() <= MAX_CELL_WIDTH
        && let Some(next) = pattern!(" - ").find_at(line, at.end()).filter(is_a_boundary)
    {
        at = next;
    }
    Some((line[..at.start()].trim_end(), line[at.end()..].trim_start()))
}

fn is_a_story(line: &str) -> bool {
    pattern!(r"(?i-u:\bas an? )|作为|作為").is_match(line)
}

/// A label whose text was a code block says nothing, and a rank or a reason cannot be checked.
pub fn says_something_to_check(line: &str) -> bool {
    let is_about_the_task = pattern!(
        r"^[*_ ]*(?:(?i-u:id|priority|status|effort|estimate|complexity|story points|owner|why[a-z' ]{0,20}|rationale)|优先级|用户价值|用户痛点)[*_ ]*[:：]"
    );
    // "Priority: low, medium or high" and "Status: 404" describe the product.
    let lists_values =
        pattern!(r"(?i-u:^status:).*[0-9,/|→`]|(?i-u:^priority:[ -~]*(?:,[ -~]*,| or ))")
            .is_match(line);
    line.contains(char::is_alphanumeric)
        && !line.starts_with("![")
        && !pattern!(r"^[^:：]{0,40}[:：][*_ ]*$").is_match(line)
        && (lists_values || !is_about_the_task.is_match(line))
}

/// A rule, a number, a remark in brackets or a line of the document's header is no task, and nor is
/// a section of a template that was filled in with "n/a".
pub fn says_something(task: &DraftTask) -> bool {
    let is_in_brackets = pattern!(r"^[(（][^()（）]*[)）]$").is_match(&task.title);
    let is_in_the_header = task.section.is_empty() && sections::speaks_of_the_document(&task.title);
    match &task.criteria[..] {
        [] => {
            let gives_a_date = pattern!(r"^[^:：]{1,24}(?:[:：]| -) ?20[0-9]{2}[-/年][-/0-9月日]+$").is_match(&task.title);
            task.title.contains(char::is_alphabetic) && !is_in_brackets && !is_in_the_header && !gives_a_date
        }
        [only] => {
            !pattern!(r"^\P{L}*(?:(?i-u:n/a|none|not applicable)|无|不适用)\P{L}*$|^(?i-u:n/a|not applicable)(?: [-–—] |[.,:] )").is_match(only)
        }
        _ => true,
    }
}

/// Whether the line is one of those that a template gives each feature.
pub fn is_a_field(line: &str) -> bool {
    pattern!(r"^(?:(?i-u:description|what it does|behaviou?r)|功能描述|描述)(?:[:：]|$)")
        .is_match(line)
}

/// Among a feature's details, "Phone (optional)" is an input that a user may leave blank.
pub fn is_an_optional_input(detail: &str) -> bool {
    pattern!(r"[(（,，] ?(?:(?i-u:optional)|可选)[,，)）]").is_match(detail)
        && !pattern!(
            r"(?i-u:\b(?:support|integration|compatibility|mode|system|phase)\b)|支持|集成"
        )
        .is_match(detail)
}

pub fn is_a_denial(line: &str) -> bool {
    pattern!(r"(?i-u:\b(?:no|not|never|without|remove)\b)|不|无").is_match(line)
}

/// The id, such as "FR-AUTH-3", that begins the line.
pub fn id_of(line: &str) -> Option<&str> {
    Some(pattern!(r"^([A-Z]+(?:-[A-Z]+)*-[0-9]+)(?:[: ]|$)").captures(line)?.get(1)?.as_str())
}
