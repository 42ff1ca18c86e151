//! Finds the headings and lists of a document, be it Markdown or text as people type it.

use super::sections::{self, Kind};
use crate::model::text::{self, pattern};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Block {
    Heading {
        level: usize,
        title: String,
    },
    Item(ListItem),
    Prose(String),
    /// A paragraph that begins with a name in bold.
    NamedProse(String),
}
use Block::{Heading, Item, NamedProse, Prose};

/// A list item or a table row.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ListItem {
    /// An item of a greater depth stands under the item before it.
    pub depth: usize,
    pub text: String,
    pub done: bool,
    pub has_box: bool,
    /// Set if its own words or its table's columns make it optional, or rule it out.
    pub standing: Option<Kind>,
}

/// The level of a line such as "Acceptance criteria:", which only introduces a list. It is deeper
/// than any real heading.
pub const LABEL: usize = 9;

pub fn blocks(source: &str) -> Vec<Block> {
    let source = &text::as_typed(source);
    let source =
        pattern!(r"(?ms)\A---\n[A-Za-z_]+:.*?^---$|<!--.*?-->|^ *```.*?^ *```|^ *~~~.*?^ *~~~")
            .replace_all(source, "");
    let mut lines: Vec<_> =
        source.lines().map(|line| line.replace('\t', "    ").trim_end().to_owned()).collect();
    let is_markdown = lines.iter().any(|line| line.starts_with("## "))
        || lines.iter().filter(|line| line.starts_with("# ")).count() > 1;
    if !is_markdown {
        mark_bare_lists(&mut lines);
    }
    let (mut blocks, mut header) = (Vec::new(), Vec::new());
    let has_content = |line: &str| !line.is_empty() && !is_rule(line);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| has_content(line)) {
        let follows_gap = index == 0 || !has_content(&lines[index - 1]);
        let directly_below = lines.get(index + 1).map_or("", String::as_str);
        let next = lines[index + 1..].iter().take(10).find(|line| !line.is_empty());
        let next = next.map_or("", String::as_str);
        let block = if line.trim_start().starts_with('|') {
            let (cells, is_first) = (cells(line), is_rule(directly_below));
            if is_first {
                header.clone_from(&cells);
            }
            // A digit in the first cell shows that a table has no header row.
            let is_data = !is_first
                || cells.first().is_some_and(|first| first.contains(|c: char| c.is_ascii_digit()));
            if is_data {
                blocks.extend(row(cells, if is_first { &[] } else { &header }));
            }
            None
        } else {
            heading(line, directly_below, next, follows_gap, is_markdown).or_else(|| item(line)).or(
                Some(if has_name(line, is_markdown) { NamedProse } else { Prose }(strip_bold(
                    line,
                ))),
            )
        };
        match (block, blocks.last_mut()) {
            // Join a wrapped line. A PDF has a gap after every line, so there lower case is the
            // sign.
            (
                Some(Prose(more)),
                Some(Item(ListItem { text, .. }) | Prose(text) | NamedProse(text)),
            ) if !follows_gap || (!is_markdown && more.starts_with(char::is_lowercase)) => {
                *text += if more.starts_with(|c| c >= '\u{2e80}') { "" } else { " " };
                *text += &more;
            }
            (block, _) => blocks.extend(block),
        }
    }
    for block in &mut blocks {
        if let Item(item) = block {
            item.standing = item.standing.or_else(|| sections::standing_in(&item.text));
        }
    }
    blocks
}

/// Adds the bullets that a PDF draws as graphics, which leaves bare lines under a heading.
fn mark_bare_lists(lines: &mut [String]) {
    const FULL_LINE: usize = 65;
    let is_full = |line: &String| unicode_width::UnicodeWidthStr::width(&**line) >= FULL_LINE;
    let mut paragraphs =
        lines.split_mut(|line| line.is_empty()).filter(|paragraph| !paragraph.is_empty());
    while let Some(paragraph) = paragraphs.next() {
        if paragraph.len() != 1
            || item(&paragraph[0]).is_some()
            || !sections::is_list_heading(&paragraph[0])
        {
            continue;
        }
        let Some(list) = paragraphs.next() else { break };
        let is_unmarked = list.iter().all(|line| item(line).is_none() && !line.starts_with('|'));
        // In a paragraph every line but the last is full.
        let is_list = list.iter().rev().skip(1).any(|line| !is_full(line))
            || list.last().is_some_and(|last| !last.ends_with(['.', ':', '。', '：']));
        if !is_unmarked || !is_list {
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

/// Plain text has no bold, so there a name is what stands before a colon.
fn has_name(line: &str, is_markdown: bool) -> bool {
    line.starts_with("**")
        || (!is_markdown
            && !line.starts_with(char::is_lowercase)
            && pattern!(r"^[^:：.,]{2,50}(?:: |：)\S").is_match(line))
}

fn is_rule(line: &str) -> bool {
    line.len() >= 3 && line.chars().all(|c| "-=_*|: ".contains(c)) && !line.trim().is_empty()
}

fn heading(
    line: &str,
    directly_below: &str,
    next: &str,
    follows_gap: bool,
    is_markdown: bool,
) -> Option<Block> {
    let found = |level, title: &str| {
        let title = strip_bold(title).trim_end_matches([':', '：', '#', ' ']).to_owned();
        Some(Heading { level, title })
    };
    let (bare, as_item) = (strip_bold(line), item(line));
    if let Some(marked) = pattern!(r"^ {0,3}(#{1,6})(?: +|([^#\x00-\x7f]))(.*)").captures(line) {
        let first_letter = marked.get(2).map_or("", |letter| letter.as_str());
        return found(marked[1].len(), &format!("{first_letter}{}", &marked[3]));
    }
    if as_item.is_none() && follows_gap && is_rule(directly_below) {
        return found(if directly_below.starts_with('=') { 1 } else { 2 }, line);
    }
    let is_short = bare.chars().count() <= 60
        && !bare.ends_with(['.', '。', ',', ';', '!', '?', '；'])
        && bare.contains(char::is_alphabetic);
    let list_follows = item(next).is_some() || next.starts_with('|');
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
            let is_known =
                sections::is_known(&numbered[2]) && numbered[2].split_whitespace().count() <= 3;
            let heads_prose = (follows_gap || !directly_below.is_empty())
                && has_body
                && item(next).is_none()
                && !next.starts_with(char::is_lowercase)
                && sections::likely_kind_of(&numbered[2]).is_some();
            let is_named = (is_known || heads_prose)
                && (has_body || (follows_gap && directly_below.is_empty()));
            if numbered.get(1).is_none()
                || is_named
                || (has_body && item(next).is_some() && follows_gap && !bare.ends_with(':'))
            {
                return found(1 + depth, &bare);
            }
        } else if as_item.is_none() {
            let is_capitals = bare.contains(char::is_uppercase)
                && !bare.contains(char::is_lowercase)
                && bare.is_ascii()
                && bare.len() > 3;
            let is_named = sections::is_known(&bare)
                && text::words(&bare).len() <= 5
                && !bare.trim_end_matches([':', '：']).contains([':', '：']);
            if !bare.starts_with(char::is_lowercase)
                && (is_named || (follows_gap && (is_capitals || list_follows)))
            {
                return found(if is_named || is_capitals { 2 } else { LABEL }, line);
            }
        }
    }
    let rules_out = pattern!(r"(?i-u)^(?:out of scope|non-goals?)\b|\b(?:following|these|below)\b[ -~]*\b(?:out of|not in) scope").is_match(&bare);
    let label = bare.split([':', '：']).next().unwrap_or_default();
    if as_item.is_none() && list_follows && sections::standing_of(label) == Some(Kind::Optional) {
        return found(LABEL, label);
    }
    if as_item.is_none() && list_follows && rules_out {
        return found(LABEL, "Out of scope");
    }
    let introduces = (is_short && sections::is_known(&bare))
        || bare.ends_with([':', '：'])
        || (is_short && line.trim().starts_with("**") && line.ends_with("**"));
    let is_label = as_item.is_none() && introduces && list_follows && !line.starts_with("  ");
    if is_label { found(LABEL, line) } else { None }
}

fn item(line: &str) -> Option<Block> {
    // A check mark can be the bullet too.
    let line = &pattern!("^( *)([✅✔✓☑])").replace(line, "$1- $2");
    let marked = pattern!(
        r"^([ >]*)(?:([-*+–—] |[•●·☐\u{f0b7}])|([◦○▪■‣]|o )|([0-9]{1,3}(?:\.[0-9]+)+\.? |[0-9]{1,3}(?:[.)] |[、．])|[(（][0-9]{1,3}[)）])|(\(?[a-z][.)] )|(?-u:\b)(?:([A-Z]{1,4}-?[0-9]+(?:\.[0-9]+)*[:.] )))(.*)"
    )
    .captures(line)?;
    let text = format!("{}{}", marked.get(6).map_or("", |id| id.as_str()), marked[7].trim());
    let (mark, text) = match pattern!(r"^\[([ xX~!?-])\] +(.*)").captures(&text) {
        Some(checkbox) => (Some(checkbox[1].to_lowercase()), strip_bold(&checkbox[2])),
        None => (None, strip_bold(&text)),
    };
    let (text, is_checked) = without_check_mark(&text);
    let depth = marked[1].len() + usize::from(marked.get(3).is_some() || marked.get(5).is_some());
    let done = is_checked || mark.as_deref() == Some("x");
    Some(Item(ListItem { depth, text, done, has_box: mark.is_some(), standing: None }))
}

/// Takes off a check mark or a "(done)" at either end of the text, or after its name.
pub fn without_check_mark(text: &str) -> (String, bool) {
    let mark = pattern!(
        r"^([^:：]*?) *(?:[✅✔✓☑]\u{fe0f}?|[(（\[](?:(?i-u:done|completed?|implemented|shipped)|已完成|已实现)[)）\]]) *(.*)|^(.*?) *[✅✔✓☑]\u{fe0f}?$"
    );
    let Some(found) = mark.captures(text) else { return (text.to_owned(), false) };
    let rest: Vec<_> = found.iter().skip(1).flatten().map(|part| part.as_str()).collect();
    (rest.join(" ").trim().to_owned(), true)
}

fn cells(row: &str) -> Vec<String> {
    row.trim().trim_matches('|').replace("\\|", "/").split('|').map(strip_bold).collect()
}

/// A column such as "Future" holds items of its own, or says with a yes or a no whether the row is one.
fn row(cells: Vec<String>, header: &[String]) -> Vec<Block> {
    let is_background = |first: &String| {
        pattern!(
            r"^(?:(?i-u:persona|user type|risk|metric|stakeholder|term)s?|用户类型|风险|指标|术语)$"
        )
        .is_match(first)
    };
    if header.first().is_some_and(is_background) {
        return vec![Prose(cells.join(" - "))];
    }
    let (mut whole, mut kept, mut apart) = (ListItem::default(), Vec::new(), Vec::new());
    let mut is_in_the_release = None;
    for (index, cell) in cells.into_iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let column = header.get(index).map_or("", String::as_str);
        let is_yes = pattern!(r"^(?:(?i-u:yes|y|x)|[✅✔✓☑是]\u{fe0f}?)$").is_match(&cell);
        let is_no = pattern!(r"^(?:(?i-u:no|n)|[-–—❌✗✘否])$").is_match(&cell);
        let asks_if_wanted =
            pattern!(r"(?i-u:\b(?:mvp|v1|required|in scope|must)\b)|必[须需]|本期")
                .is_match(column);
        match sections::standing_of(column) {
            Some(standing) if is_yes => whole.standing = whole.standing.or(Some(standing)),
            Some(_) if is_no => {}
            standing @ Some(_) => {
                apart.push(ListItem { text: cell, standing, ..ListItem::default() })
            }
            None if asks_if_wanted && (is_yes || is_no) => is_in_the_release = Some(is_yes),
            None if sections::says_done(&cell) => whole.done = true,
            None => {
                let standing = sections::standing_of(&cell);
                whole.standing =
                    whole.standing.or(standing.or_else(|| sections::standing_in(&cell)));
                kept.push(cell);
            }
        }
    }
    match is_in_the_release {
        Some(true) => whole.standing = None,
        Some(false) => whole.standing = whole.standing.or(Some(Kind::Optional)),
        None => {}
    }
    let (text, is_checked) = without_check_mark(&kept.join(" - "));
    let whole = ListItem { text, done: whole.done || is_checked, ..whole };
    [whole].into_iter().chain(apart).map(Item).collect()
}

fn strip_bold(markup: &str) -> String {
    markup.replace("**", "").trim().to_owned()
}
