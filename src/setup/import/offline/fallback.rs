//! Hands the planning to the agent where the rules could not read a document.

use super::leftovers::LAST_CHECK;
use super::part::ENOUGH_TASKS;
use super::reading;
use crate::model::text::pattern;
use crate::setup::import::draft::{Draft, DraftTask};
use crate::setup::import::tree::Section;

/// Less prose than this, with no list and no heading, is taken for the wrong file.
const MIN_BYTES_OF_PROSE: usize = 500;
const MIN_BYTES_OF_A_LONG_DOCUMENT: usize = 1500;

/// Puts a task to plan the work in place of the `planned` ones, or before them, if they are no plan.
pub fn apply(document: &Section, planned: &mut Vec<DraftTask>, draft: &mut Draft) {
    let in_the_opening: usize = document.lines().map(String::len).sum();
    let is_all_prose =
        planned.is_empty() && draft.tasks.is_empty() && in_the_opening >= MIN_BYTES_OF_PROSE;
    if is_all_prose || are_headings(planned) {
        *planned = vec![reading::of_document()];
        draft.remarks.push(
            "The document has no list of requirements that the rules can read, so the one task has \
             the agent plan the work.",
        );
    } else if quote_little_of(document, planned) {
        planned.insert(0, reading::of_document());
        draft.remarks.push(
            "The rules found few tasks in a long document, so the first task has the agent plan the rest.",
        );
    }
}

/// Whether several tasks have names such as "Overview", which shows that headings were taken for items.
fn are_headings(tasks: &[DraftTask]) -> bool {
    let usual = pattern!(
        r"^(?i-u:overview|introduction|background|problem statement|risks(?: (?:and|&) mitigations?)?|success metrics|timeline|appendix|approvals|requirements)$"
    );
    let names = || tasks.iter().filter(|it| !it.optional).map(|it| &it.title);
    // A product may have the pages "Overview", "Timeline" and "Approvals", but no such feature.
    let is_never_work =
        pattern!(r"^(?i-u:problem statement|success metrics|appendix|requirements)$");
    names().filter(|it| usual.is_match(it)).count() > 2
        && names().any(|it| is_never_work.is_match(it))
}

/// Whether a few tasks have less than a quarter of a long document, and none has the agent read more.
fn quote_little_of(document: &Section, tasks: &[DraftTask]) -> bool {
    let tasks: Vec<_> = tasks.iter().filter(|it| it.title != LAST_CHECK).collect();
    let quoted: usize = tasks.iter().map(|it| it.title.len() + it.criteria.concat().len()).sum();
    let in_all = document.bytes_of_text();
    (1..ENOUGH_TASKS).contains(&tasks.len())
        && tasks.iter().all(|it| !it.done && !reading::only_names_sections(it))
        && in_all >= MIN_BYTES_OF_A_LONG_DOCUMENT
        && 4 * quoted < in_all
}
