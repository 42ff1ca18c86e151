//! Compares each open task with what the document says elsewhere is built.
//!
//! To tick a task wrongly loses its work. So only a line with the same id or words does that.
//! A task that merely resembles built work tells the agent to look first.

use std::collections::HashSet;

use super::leftovers::LAST_CHECK;
use super::reading;
use super::wording::{id_of, is_a_denial};
use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask};
use crate::setup::import::terms::{Terms, resembles_any, terms};
use crate::setup::import::tree::Section;

/// Comparing more tasks, or more lines, than this would take too long.
pub const MAX_TO_COMPARE: usize = 300;
/// A longer task is judged by this many of its lines.
pub const MAX_LINES_OF_A_TASK: usize = 40;
const MIN_LINES_MOSTLY_BUILT: usize = 6;
const MAY_BE_BUILT: &str = " (may be built already: check it, and add only what is missing)";

/// The required tasks that are open and quote the document.
pub fn quoting(tasks: &mut [DraftTask]) -> impl Iterator<Item = &mut DraftTask> {
    tasks.iter_mut().filter(|it| {
        !it.done && !it.optional && !reading::only_names_sections(it) && it.title != LAST_CHECK
    })
}

/// Ticks a task that the document shows as done in another place, and marks one that may be built.
pub fn compare(
    document: &Section,
    open_boxes: &HashSet<&str>,
    tasks: &mut [DraftTask],
    draft: &mut Draft,
) {
    let ids = ids_shown_as_done(document);
    let is_tracked =
        |task: &&mut DraftTask| !task.done && id_of(&task.title).is_some_and(|it| ids.contains(it));
    let mut tracked: Vec<_> = tasks.iter_mut().filter(is_tracked).collect();
    if !tracked.is_empty() {
        draft.remarks.push("The requirements that \"Traceability\" shows as complete are ticked.");
    }
    tracked.iter_mut().for_each(|task| task.done = true);
    let is_said_to_be_built = is_said_to_be_built(document);
    let mut lines = Vec::new();
    finished_lines(document, false, &mut lines);
    let finished_titles: HashSet<_> =
        lines.iter().copied().filter(|it| text::words(it).len() > 1).collect();
    let finished: Vec<Terms> = lines.into_iter().take(MAX_TO_COMPARE).map(terms).collect();
    if finished.is_empty() && !is_said_to_be_built {
        return;
    }
    let is_like_built_work = |line: &String| resembles_any(&terms(line), &finished);
    // Where most boxes are ticked, the sections without marks describe that work too.
    let is_mostly_built = is_said_to_be_built
        || finished.len() >= MIN_LINES_MOSTLY_BUILT && finished.len() >= open_boxes.len();
    let left = what_is_left(document);
    let unmarked = quoting(tasks).filter(|task| !open_boxes.contains(&*task.title));
    for task in unmarked.take(MAX_TO_COMPARE) {
        let criteria = &task.criteria[..task.criteria.len().min(MAX_LINES_OF_A_TASK)];
        let alike = criteria.iter().filter(|it| is_like_built_work(it)).count();
        let is_alike = is_like_built_work(&task.title) || alike > 0 && 2 * alike >= criteria.len();
        if criteria.is_empty() && finished_titles.contains(&*task.title) {
            task.done = true;
        } else if is_alike || is_mostly_built && !left.contains(&*task.title) {
            task.title += MAY_BE_BUILT;
        }
    }
}

/// Whether a status in the document's header, or in its first sections, says that the product exists.
fn is_said_to_be_built(document: &Section) -> bool {
    let label = pattern!(
        r"^\P{L}*(?:(?i-u:(?:(?:project|product|implementation) )?status)|(?:项目)?状态)(?:[:：]|$)"
    );
    let says_built = |line: &String| {
        let sentence = line.split(". ").next().unwrap_or_default();
        pattern!(
            r"(?i-u:\b(?:implemented|delivered|shipped|built|live in production)\b)|已(?:实现|上线)"
        )
        .is_match(sentence)
            && !is_a_denial(sentence)
    };
    // The items under "Status" may be the states of an order.
    let has_such_a_status = |section: &Section| {
        section.lines().any(|it| label.is_match(it) && says_built(it))
            || label.is_match(&section.title) && section.paragraphs().any(says_built)
    };
    [document].into_iter().chain(document.children.iter().take(2)).any(has_such_a_status)
}

/// The ids of rows such as "IO-1 | Phase 2 | Complete". With no phase, a mark may only mean "tested" or "reviewed".
fn ids_shown_as_done(document: &Section) -> HashSet<&str> {
    let tracks = |it: &&Section| it.title.eq_ignore_ascii_case("traceability");
    let rows = document.all().into_iter().filter(tracks).flat_map(Section::items);
    let is_of_a_phase = pattern!(r"^\S+ - Phase [0-9.]+$");
    rows.filter(|it| it.done && is_of_a_phase.is_match(&it.text))
        .filter_map(|it| id_of(&it.text))
        .collect()
}

/// The items that the author has marked as open, which only a status beside their id can tick.
pub fn open_boxes(document: &Section) -> HashSet<&str> {
    let items = document.all().into_iter().flat_map(Section::items);
    items.filter(|it| it.has_box && !it.done).map(|it| &*it.text).collect()
}

/// The titles and items that have no mark where their neighbours are ticked, or that stand under a
/// heading such as "To do". They are what is left of a product that is mostly built.
fn what_is_left(document: &Section) -> HashSet<&str> {
    let is_to_do = pattern!(
        r"(?i-u:\b(?:to ?do|remaining|still|to build|new|next|pending|in progress|planned|missing|gaps|changes|proposed)\b)|待[开办实完]|未[完实]|开发中|新增"
    );
    let mut left = HashSet::new();
    for section in document.all() {
        if section.items().any(|it| it.done || it.has_box) {
            left.extend(section.lines().chain([&section.title]).map(String::as_str));
        }
        let has_a_finished_part =
            !section.title.is_empty() && section.children.iter().any(|it| it.done);
        let is_open = |it: &&Section| {
            has_a_finished_part
                || is_to_do.is_match(&it.title)
                || it.children.iter().any(|part| part.is_a_label() && part.has_boxes())
        };
        let open = section.children.iter().filter(is_open);
        left.extend(open.flat_map(Section::all_lines_and_titles).map(String::as_str));
    }
    left
}

fn finished_lines<'a>(section: &'a Section, is_finished: bool, lines: &mut Vec<&'a str>) {
    // Such a list ticks off the document itself, and not the product.
    if pattern!(r"(?i-u:checklist|review)").is_match(&section.title) {
        return;
    }
    let is_finished = is_finished || section.done;
    // Authors also use a check mark as the bullet of a criterion.
    let lists_criteria =
        pattern!(r"(?i-u:criteria|success|validation)|验收").is_match(&section.title);
    let done =
        section.items().filter(|it| is_finished || (it.done && (it.has_box || !lists_criteria)));
    lines.extend(done.map(|it| &*it.text));
    section.children.iter().for_each(|child| finished_lines(child, is_finished, lines));
}
