//! Picks the line of a document that best says what is to be built.

use crate::model::text::{self, pattern};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;

const SECTIONS_TO_LOOK_AT: usize = 8;
const MIN_WORDS: usize = 6;

/// Prefers a paragraph of the introduction, then an item of it, any early paragraph, and the title.
pub fn of(document: &Section, first_line: &str) -> String {
    let mut first = document.all();
    first.truncate(SECTIONS_TO_LOOK_AT);
    let introduction = first.iter().filter(|it| introduces_the_product(it));
    let introduction: Vec<_> =
        introduction.flat_map(|it| it.all()).filter(|it| !it.is_set_aside()).collect();
    let paragraphs = || introduction.iter().flat_map(|it| it.paragraphs());
    let is_about_the_product = |line: &&String| !sections::speaks_of_the_document(line);
    let early = first.iter().take(4).flat_map(|it| it.paragraphs());
    let mut lines = paragraphs()
        .filter(is_about_the_product)
        .chain(paragraphs())
        .chain(introduction.iter().flat_map(|it| it.lines()))
        .chain(early.filter(is_about_the_product));
    let line =
        lines.find(|line| text::words(line).len() >= MIN_WORDS && !is_beside_the_point(line));
    let title = first_line.strip_prefix("# ").unwrap_or_default();
    text::one_line(line.map_or(title, |line| line.trim_start_matches('>')), 1000)
}

/// Whether the line only leads into a list, or tells of something other than the product to come.
fn is_beside_the_point(line: &str) -> bool {
    line.ends_with([':', '：'])
        || pattern!(
            r"^[!<]|^(?i-u:current state|problem|platform|timeline|for example|source|format|as an? \[|thank|the target audience|PRD\b|product requirements? document)"
        )
        .is_match(line)
}

fn introduces_the_product(section: &Section) -> bool {
    let says_so = pattern!(
        r"(?i-u:overview|summary|introduction|purpose|vision|goal|objective|solution)|概述|简介|定位|目标$"
    );
    says_so.is_match(&section.title)
        && matches!(sections::likely_kind_of(&section.title), Some(Kind::Context | Kind::Goals))
}
