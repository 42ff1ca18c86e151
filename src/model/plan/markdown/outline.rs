//! Finds a checklist's headings, and the fences and comments in which a box is no task.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::model::text::{self, pattern};

pub struct Heading {
    pub start: usize,
    pub level: HeadingLevel,
    pub title: String,
}

/// Returns the headings, and the byte ranges of fenced code and comments.
pub fn outline(source: &str) -> (Vec<Heading>, Vec<Range<usize>>) {
    let (mut headings, mut hidden, mut in_heading) = (Vec::<Heading>::new(), Vec::new(), false);
    for (event, range) in Parser::new_ext(source, Options::empty()).into_offset_iter() {
        match event {
            // Several lines above a rule are a paragraph or front matter, whatever CommonMark says.
            Event::Start(Tag::Heading { level, .. })
                if source[range.clone()].lines().count() <= 2 =>
            {
                headings.push(Heading { start: range.start, level, title: String::new() });
                in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => in_heading = false,
            Event::Text(part) | Event::Code(part) if in_heading => {
                if let Some(heading) = headings.last_mut() {
                    heading.title.push_str(&part);
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
                if is_closed(&source[range.clone()]) =>
            {
                hidden.push(range);
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = pattern!(r"(?s)<!--.*?-->").find_iter(&source[range.clone()]);
                hidden.extend(comments.map(|c| range.start + c.start()..range.start + c.end()));
            }
            _ => {}
        }
    }
    (headings, hidden)
}

/// A fence that nobody closed must not swallow the rest of the plan.
fn is_closed(fenced: &str) -> bool {
    let last = fenced.trim_end().lines().skip(1).last().unwrap_or_default();
    last.ends_with("```") || last.ends_with("~~~")
}

/// Replaces the ranges with spaces, so that offsets and line numbers stay the same.
pub fn blank_out(source: &str, ranges: &[Range<usize>]) -> String {
    let mut bytes = source.as_bytes().to_vec();
    for range in ranges {
        bytes[range.clone()].iter_mut().filter(|b| **b != b'\n').for_each(|b| *b = b' ');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn is_optional(heading: &str, phrases: &[Vec<String>]) -> bool {
    let words = text::words(heading);
    let matches_at = |phrase: &[String], at: usize| {
        let negated = at > 0 && matches!(&*words[at - 1], "not" | "non")
            || words.get(at + 1).is_some_and(|next| next.starts_with("proof"));
        // "Nice to haves" matches, but "Futures trading" is not about the future.
        let same = |(word, wanted): (&String, &String)| {
            word == wanted || (phrase.len() > 1 && word.strip_suffix('s') == Some(wanted))
        };
        !negated
            && !phrase.is_empty()
            && words.len() - at >= phrase.len()
            && words[at..].iter().zip(phrase).all(same)
    };
    phrases.iter().any(|phrase| (0..words.len()).any(|at| matches_at(phrase, at)))
}

/// If one fence runs from end to end, as in a copy from a chat, returns the text without it.
/// A title or a remark may stand before and after it. Line numbers stay the same.
pub fn without_outer_fence(source: &str) -> Option<String> {
    const MAX_LINES_OUTSIDE: usize = 3;
    let mut lines: Vec<_> = source.split('\n').collect();
    let filled =
        || lines.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| !line.is_empty());
    let is_fence = |(_, line): &(usize, &str)| line.starts_with("```") || line.starts_with("~~~");
    let (first, opening) = filled().take(MAX_LINES_OUTSIDE + 1).find(is_fence)?;
    let (last, _) = filled().rev().take(MAX_LINES_OUTSIDE + 1).find(is_fence)?;
    let language = opening.trim_start_matches(['`', '~', ' ']).to_lowercase();
    let is_a_box_outside = |(index, line): (usize, &str)| {
        (index < first || index > last) && pattern!(r"\[[ xX]\]").is_match(line)
    };
    if first == last
        || filled().any(is_a_box_outside)
        || !["", "md", "markdown", "text", "txt", "plaintext"].contains(&&*language)
    {
        return None;
    }
    (lines[first], lines[last]) = ("", "");
    Some(lines.join("\n"))
}

/// Whether a whole part of the heading is such a phrase, as in "Sync (optional)" or "Future work".
/// Other tools name a heading for its feature, and "Optional due dates" is wanted.
pub fn is_tagged_optional(heading: &str, phrases: &[Vec<String>]) -> bool {
    const FILLERS: [&str; 9] = [
        "work",
        "enhancements",
        "improvements",
        "tasks",
        "features",
        "extras",
        "ideas",
        "steps",
        "phase",
    ];
    pattern!(r"[()\[\]（）:：,/–—]| - ").split(heading).any(|part| {
        let mut words = text::words(part);
        words.retain(|word| {
            !FILLERS.contains(&&**word) && !word.starts_with(|c: char| c.is_ascii_digit())
        });
        !words.is_empty() && phrases.contains(&words)
    })
}
