//! The plainest ways of taking a document's text into a draft, which features and groups share.

use crate::model::text::pattern;
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections;
use crate::setup::import::tree::Section;

pub fn rule_out(section: &Section, draft: &mut Draft) {
    for part in section.all() {
        let is_bare =
            part.children.is_empty() && part.kind.is_none() && part.items().next().is_none();
        draft
            .out_of_scope
            .extend(is_bare.then(|| part.title.clone()).into_iter().chain(part.lines().cloned()));
    }
    draft.leave_out(&section.title, Reason::OutOfScope);
}

/// Whether the section's own prose demands something, which the ticks in its lists do not speak for.
pub fn demands_in_prose(section: &Section) -> bool {
    section.paragraphs().any(|it| pattern!(r"(?i-u:\b(?:must|shall)\b)|必须").is_match(it))
}

/// The section's own sentences with "must", "shall" or "should".
pub fn of_sentences(section: &Section) -> Vec<DraftTask> {
    let requires =
        pattern!(r"(?i-u:\b(?:must|shall|should)\b|^as an? [ -~]* I want)|必须|应当|需要");
    let wanted = section.paragraphs().filter(|it| sections::standing_in(it).is_none());
    let sentences = wanted
        .flat_map(|it| it.split_inclusive(['。', '；']))
        .flat_map(|part| part.split_inclusive(". "));
    // "Must Have" is the name of a rank, and asks for nothing.
    let rank = pattern!(r"(?:Must|Should)[ -]Have|(?i-u:(?:must|should)-have)");
    let demands = sentences.filter(|it| requires.is_match(&rank.replace_all(it, "")));
    demands.map(|it| task(it.trim(), &section.title)).collect()
}

pub fn task(title: &str, section: &str) -> DraftTask {
    DraftTask { title: title.to_owned(), section: section.to_owned(), ..DraftTask::default() }
}
