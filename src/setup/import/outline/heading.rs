//! Tells a heading, or a label that introduces a list, from other lines.

use super::block::Block::{self, Heading};
use super::block::{BOLD_LINE, LABEL, PLAIN_ASIDE, Style};
use super::line::{
    has_name, is_a_name_above, is_a_name_above_a_sentence, is_a_numbered_name, is_rule, item,
    strip_bold,
};
use crate::model::text::{self, pattern};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;

pub fn heading(
    line: &str,
    directly_below: &str,
    next: &str,
    follows_gap: bool,
    style: Style,
) -> Option<Block> {
    let is_markdown = style == Style::Markdown;
    let found = |level, title: &str| {
        let title = strip_bold(title).trim_end_matches([':', '：', '#', ' ']).to_owned();
        Some(Heading { level, title })
    };
    let (bare, as_item) = (strip_bold(line), item(line));
    if let Some(marked) = pattern!(r"^ {0,3}(#{1,6})(?: +|([^#\x00-\x7f]))(.*)").captures(line) {
        let first_letter = marked.get(2).map_or("", |letter| letter.as_str());
        return found(marked[1].len(), &format!("{first_letter}{}", &marked[3]));
    }
    // A short rule after a list only ends the list.
    let is_underlined = as_item.is_none()
        || (line.starts_with(|c: char| c.is_ascii_digit())
            && directly_below.len() > 5
            && directly_below.len() + 2 >= line.len());
    if is_underlined && follows_gap && is_rule(directly_below) {
        return found(if directly_below.starts_with('=') { 1 } else { 2 }, line);
    }
    let is_short = bare.chars().count() <= 60
        && !bare.ends_with(['.', '。', ',', ';', '!', '?', '；'])
        && bare.contains(char::is_alphabetic);
    let describes_a_story =
        pattern!(r"^[-*• ]*(?:(?i-u:description|as (?:an?|the) |acceptance|user story)|作为|描述)");
    if bare.chars().count() <= 100
        && !bare.ends_with(['.', '。'])
        && sections::is_one_story(line)
        && !line.starts_with([' ', '-', '*', '•'])
        && describes_a_story.is_match(&strip_bold(next))
    {
        return found(6, line);
    }
    // "F4.1: Sequential mode" above bullets, or above "F4.1.1", names what follows.
    if is_short
        && follows_gap
        && let Some(id) = pattern!(r"^([A-Z]{1,4}-?[0-9]+)((?:\.[0-9]+)*): \S").captures(line)
    {
        let next_is_a_part = next.starts_with(&format!("{}{}.", &id[1], &id[2]));
        if (next_is_a_part && directly_below.is_empty())
            || pattern!(r"^[-*•] ").is_match(directly_below)
        {
            return found(if id[2].is_empty() { 5 } else { 6 }, line);
        }
    }
    if as_item.is_none() && is_a_numbered_name(&bare) && !next.is_empty() {
        return found(if is_markdown { BOLD_LINE } else { 4 }, line);
    }
    // Cells that are lined up with spaces are a row of a table.
    if as_item.is_none() && pattern!(r"\S {3,}\S.* {3,}\S|\S {6,}\S").is_match(line) {
        return None;
    }
    let names_a_phase = || {
        stages::is_a_release(&bare)
            && pattern!(r"^[^:：–—(-]{4,14}(?: [-–—] |: | \()[^.。]*$").is_match(&bare)
    };
    if !is_markdown
        && as_item.is_none()
        && follows_gap
        && directly_below.is_empty()
        && names_a_phase()
        && !begins_a_list(next)
        && !stages::is_a_release(next)
        && bare.chars().count() <= 80
    {
        return found(6, line);
    }
    if !is_markdown && is_short && !line.starts_with("  ") {
        // "2. Scope" heads a section if what follows is not simply the list's next number.
        if let Some(numbered) =
            pattern!(r"^(?:([0-9]+(?:\.[0-9]+)*)[.)、]? +|[一二三四五六七八九十]+、)(.+)")
                .captures(&bare)
        {
            let number_depth = |line: &str| {
                pattern!(r"^ *([0-9]+(?:\.[0-9]+)*)[.)、]? ")
                    .captures(line)
                    .map(|found| found[1].split('.').count())
            };
            let depth = number_depth(&bare).unwrap_or(1);
            let has_body = !next.is_empty()
                && !next.starts_with(' ')
                && number_depth(next).is_none_or(|next| next > depth);
            let is_known = sections::is_known(&numbered[2])
                && !sections::is_only_tagged(&numbered[2])
                && numbered[2].split_whitespace().count() <= 3;
            let heads_prose = (follows_gap || !directly_below.is_empty())
                && has_body
                && item(next).is_none()
                && !next.starts_with(char::is_lowercase)
                && sections::likely_kind_of(&numbered[2]).is_some();
            let is_named = (is_known || heads_prose)
                && (has_body || (follows_gap && directly_below.is_empty()));
            let heads_a_list =
                has_body && item(next).is_some() && follows_gap && !bare.ends_with(':');
            if numbered.get(1).is_none() || (style == Style::Plain && (is_named || heads_a_list)) {
                return found(1 + depth, &bare);
            }
        } else if as_item.is_none()
            && let Some(level) = level_of_a_bare_line(line, next, follows_gap, style)
        {
            return found(level, line);
        }
    }
    if as_item.is_some() { None } else { label(line, next, is_short, is_markdown) }
}

/// The level of the heading that a short line of plain text is, if it has no number and no bullet.
fn level_of_a_bare_line(line: &str, next: &str, follows_gap: bool, style: Style) -> Option<usize> {
    let bare = strip_bold(line);
    let list_follows = begins_a_list(next);
    let is_capitals = bare.contains(char::is_uppercase)
        && !bare.contains(char::is_lowercase)
        && bare.is_ascii()
        && bare.len() > 3;
    let is_named = sections::is_known(&bare)
        && (list_follows || !sections::is_only_tagged(&bare))
        && text::words(&bare).len() <= 5
        && !bare.trim_end_matches([':', '：']).contains([':', '：']);
    // A few words above "What it does: ..." name a feature.
    let names_what_follows = is_a_name_above(&bare, next) && follows_gap;
    if names_what_follows && !is_named && !is_capitals {
        return Some(BOLD_LINE);
    }
    let leads_a_feature = has_name(line, false) && bare.ends_with([':', '：']);
    if !bare.starts_with(char::is_lowercase)
        && !leads_a_feature
        && (is_named || (follows_gap && (is_capitals || list_follows)))
    {
        let is_an_aside =
            matches!(sections::kind_of(&bare), Some(Kind::OutOfScope | Kind::Optional));
        let level = match style {
            Style::Plain
                if is_named
                    && !is_capitals
                    && (is_an_aside || sections::opens_the_document(&bare)) =>
            {
                PLAIN_ASIDE
            }
            Style::Plain if is_named || is_capitals => 2,
            Style::Plain if !bare.ends_with([':', '：']) && !stages::is_a_stage(&bare) => {
                BOLD_LINE
            }
            _ => LABEL,
        };
        return Some(level);
    }
    if follows_gap && is_a_name_above_a_sentence(&bare, next) {
        return Some(BOLD_LINE);
    }
    None
}

/// Reads a line that is no heading and no item, but may introduce what follows it.
fn label(line: &str, next: &str, is_short: bool, is_markdown: bool) -> Option<Block> {
    let found = |level, title: &str| {
        Some(Heading { level, title: title.trim_end_matches([':', '：', ' ']).to_owned() })
    };
    let bare = strip_bold(line);
    let list_follows = begins_a_list(next);
    let rules_out = pattern!(r"(?i-u)^(?:out of scope|non-goals?)\b|\b(?:following|these|below)\b[ -~]*\b(?:(?:out of|outside|not (?:with)?in) (?:the )?scope|excluded|not (?:be )?included)").is_match(&bare);
    let name = bare.split([':', '：']).next().unwrap_or_default();
    // "Priority: P2" is the rank of the feature above it, and not of the list below it alone.
    if stages::gives_a_rank(&bare) && !bare.ends_with([':', '：']) {
        return None;
    }
    if list_follows && sections::standing_of(name) == Some(Kind::Optional) {
        return found(LABEL, name);
    }
    if list_follows && rules_out {
        return found(LABEL, "Out of scope");
    }
    if line.starts_with("  ") {
        return None;
    }
    let ends_in_colon = bare.ends_with([':', '：']);
    let is_bold = is_short && pattern!(r"^\*\*[^*]+\*\*(?: ?[(（].*[)）])?$").is_match(line);
    if is_bold && !ends_in_colon && !sections::is_known(&bare) {
        let has_body = !next.is_empty() && !next.starts_with('#') && !is_rule(next);
        return if has_body { found(BOLD_LINE, &bare) } else { None };
    }
    // In plain text, "Reminders: these are sent for:" is a feature with a list, and not a label.
    let is_a_feature = !is_markdown && has_name(line, false) && !stages::is_a_stage(&bare);
    let introduces = is_bold
        || (is_short && (sections::is_known(&bare) || stages::is_a_release(&bare)))
        || (ends_in_colon && !is_a_feature);
    if introduces && list_follows { found(LABEL, &bare) } else { None }
}

fn begins_a_list(line: &str) -> bool {
    item(line).is_some() || line.starts_with('|')
}
