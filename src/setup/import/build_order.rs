//! Tells phases that only give the order of the work from phases that put it off.
//!
//! "Phase 2" after "Phase 1: MVP" may be either. If the requirements specify that phase's work, or
//! the phase has a week in the calendar, then all phases are wanted, in that order. That does not
//! hold if the author speaks of putting work off, or if a phase looks beyond the requirements.

use super::sections::{self, Kind};
use super::stages;
use super::terms::{Terms, is_covered_by_any, terms};
use super::tree::Section;
use crate::model::text::pattern;

/// Comparing more lines than this would take too long.
const MAX_LINES_TO_COMPARE: usize = 1000;

pub fn keep_specified_phases(document: &mut Section) {
    let puts_work_off = pattern!(
        r"(?i-u:\b(?:defer|postpone|resist)[a-z]* [ -~]*\b(?:phases?|mvp)\b|\bmvp (?:explicitly )?excludes|\b(?:only|just) (?:the )?(?:mvp|phase 1)\b|\b(?:mvp|phase 1) only\b)"
    );
    if document.all_lines_and_titles().any(|line| puts_work_off.is_match(line)) {
        return;
    }
    let mut lines = Vec::new();
    lines_of_requirements(document, false, &mut lines);
    let specified: Vec<_> = lines.into_iter().take(MAX_LINES_TO_COMPARE).map(terms).collect();
    let mut lines_left = MAX_LINES_TO_COMPARE;
    keep_in(document, &specified, &mut lines_left);
}

fn lines_of_requirements<'a>(section: &'a Section, is_inside: bool, lines: &mut Vec<&'a str>) {
    if section.is_set_aside() || stages::is_a_release(&section.title) {
        return;
    }
    let is_inside = is_inside || matches!(section.kind, Some(Kind::Requirements | Kind::Stories));
    if is_inside {
        let items = section.items().filter(|it| it.standing.is_none()).map(|it| &it.text);
        lines.extend(items.chain(section.paragraphs()).chain([&section.title]).map(String::as_str));
    }
    section.children.iter().for_each(|child| lines_of_requirements(child, is_inside, lines));
}

fn keep_in(section: &mut Section, specified: &[Terms], lines_left: &mut usize) {
    // The phases of a rollout are releases, each to be shipped before the next is begun.
    let is_a_rollout = pattern!(r"(?i-u:rollout|release|launch)|发布").is_match(&section.title);
    if is_a_rollout || section.kind == Some(Kind::Optional) {
        return;
    }
    let is_only_later = |it: &Section| {
        it.kind == Some(Kind::Optional)
            && stages::is_a_release(&it.title)
            && !sections::is_put_off_in_words(&it.title)
            && !pattern!(r"(?i-u:\bv(?:ersion )?[2-9])").is_match(&it.title)
    };
    let is_in_the_calendar = |it: &Section| pattern!(r"(?i-u:\bweeks? [0-9])").is_match(&it.title);
    let later = || section.children.iter().filter(|it| is_only_later(it));
    let parts: Vec<_> = later().map(|it| Specified::of(it, specified, lines_left)).collect();
    let finishes_the_work =
        pattern!(r"(?i-u:polish|test|refine|deploy|launch|publish|document)|测试|优化|完善|上线");
    let looks_beyond = later()
        .zip(&parts)
        .any(|(it, part)| part.is_small() && !finishes_the_work.is_match(&it.title));
    if later().any(is_in_the_calendar) || parts.iter().any(Specified::is_large) && !looks_beyond {
        // A phase with no name of its own is an outlook, unless it is specified too.
        let is_named =
            |it: &Section| it.title.split_whitespace().count() > 2 || !it.title.is_ascii();
        for (phase, part) in section.children.iter_mut().filter(|it| is_only_later(it)).zip(parts) {
            if is_named(phase) || part.is_large() {
                phase.kind = None;
            }
        }
    }
    section.children.iter_mut().for_each(|child| keep_in(child, specified, lines_left));
}

/// How many of a phase's lines the requirements have too.
struct Specified {
    known: usize,
    lines: usize,
}

impl Specified {
    fn of(phase: &Section, specified: &[Terms], lines_left: &mut usize) -> Self {
        let lines: Vec<_> = phase.all_lines().take(*lines_left).map(|line| terms(line)).collect();
        *lines_left -= lines.len();
        let known = lines.iter().filter(|own| is_covered_by_any(own, specified)).count();
        Self { known, lines: lines.len() }
    }

    /// Two fifths or more.
    fn is_large(&self) -> bool {
        self.known > 1 && 5 * self.known >= 2 * self.lines
    }

    /// A quarter or less.
    fn is_small(&self) -> bool {
        4 * self.known <= self.lines
    }
}
