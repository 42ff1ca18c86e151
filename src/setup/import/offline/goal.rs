//! Picks the line of a document that best says what is to be built.

use crate::model::text::{self, pattern};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;

const SECTIONS_TO_LOOK_AT: usize = 8;
const MIN_WORDS: usize = 6;

/// Prefers a paragraph of the introduction, then an item of it, and then any early paragraph.
pub fn of(document: &Section) -> String {
    let mut first = document.all();
    first.truncate(SECTIONS_TO_LOOK_AT);
    let introduction: Vec<_> =
        first.iter().filter(|it| introduces_the_product(it)).flat_map(|it| it.all()).collect();
    let paragraphs = || introduction.iter().flat_map(|it| it.paragraphs());
    let is_about_the_product = |line: &&String| !sections::speaks_of_the_document(line);
    let early = first.iter().take(4).flat_map(|it| it.paragraphs());
    let mut lines = paragraphs()
        .filter(is_about_the_product)
        .chain(paragraphs())
        .chain(introduction.iter().flat_map(|it| it.lines()))
        .chain(early.filter(is_about_the_product));
    let line = lines.find(|line| text::words(line).len() >= MIN_WORDS);
    line.map(|line| text::one_line(line.trim_start_matches('>'), 1000)).unwrap_or_default()
}

fn introduces_the_product(section: &Section) -> bool {
    let says_so = pattern!(
        r"(?i-u:overview|summary|introduction|purpose|vision|goal|objective|solution)|概述|简介|定位|目标$"
    );
    says_so.is_match(&section.title)
        && matches!(sections::likely_kind_of(&section.title), Some(Kind::Context | Kind::Goals))
}
