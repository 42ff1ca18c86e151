//! Marks what a document puts off only by its order or its ranks, as "Phase 2" after "Phase 1: MVP".

use super::outline::Block;
use super::sections::{self, Kind};
use super::stages;
use super::tree::Section;
use crate::model::text::pattern;

/// `title` is the document's first line.
pub fn mark(document: &mut Section, title: &str) {
    keep_the_version_at_hand(document, version_in(title).as_deref());
    keep_the_only_version(document);
    mark_features_beyond_the_mvp(document);
    let all = document.all();
    let says_phase_one_is_the_mvp = |line: &String| {
        pattern!(r"(?i-u:phase 1\b)|第一阶段").is_match(line) && line.contains("MVP")
    };
    let ranks = Ranks {
        first_put_off: document
            .all_lines_and_titles()
            .filter_map(|line| rank_put_off_by(line))
            .min(),
        phase_one_is_due: document.all_lines_and_titles().any(says_phase_one_is_the_mvp)
            && !all.iter().any(|it| stages::is_a_release(&it.title) && it.is_finished()),
    };
    ranks.mark(document);
    mark_later_releases(document);
    keep_optional_inputs(document);
}

/// The version that the line names, with "2.0" given as "2".
fn version_in(line: &str) -> Option<String> {
    let found = pattern!(r"(?i-u:\bv(?:ersion )?([0-9]+(?:\.[1-9][0-9]*)?))").captures(line)?;
    Some(found[1].to_owned())
}

/// A later version is not put off in a document, or in a section, that is about that very version.
fn keep_the_version_at_hand(section: &mut Section, outer: Option<&str>) {
    let own = if section.kind.is_none() { version_in(&section.title) } else { None };
    let at_hand = own.as_deref().or(outer);
    for child in &mut section.children {
        if child.kind == Some(Kind::Optional)
            && !sections::is_put_off_in_words(&child.title)
            && at_hand.is_some()
            && version_in(&child.title).as_deref() == at_hand
        {
            let name = child.title.split(['(', '（']).next().unwrap_or_default();
            let named = sections::likely_kind_of(name).filter(|it| *it != Kind::Optional);
            child.kind = named.or(Some(Kind::Requirements));
        }
        keep_the_version_at_hand(child, at_hand);
    }
}

/// "v2 requirements" are not put off if all that stands before them is background.
fn keep_the_only_version(document: &mut Section) {
    let has_a_list = document.items().next().is_some();
    let is_background = |it: &&mut Section| {
        matches!(sections::likely_kind_of(&it.title), Some(Kind::Context | Kind::Goals))
    };
    if let Some(first) = document.children.iter_mut().find(|it| !is_background(it))
        && !has_a_list
        && stages::names_a_later_version(&first.title)
        && !sections::is_put_off_in_words(&first.title)
    {
        first.kind = Some(Kind::Requirements);
    }
}

/// After "Core features (MVP)", "Advanced features" are what the MVP does not have.
fn mark_features_beyond_the_mvp(section: &mut Section) {
    let goes_beyond = pattern!(
        r"^\P{L}*(?:(?i-u:(?:extended|advanced|enhanced|additional) (?:features|functionality))|(?:扩展|增强|高级|进阶)功能)"
    );
    let is_the_mvp = |it: &Section| it.kind == Some(Kind::Requirements) && it.title.contains("MVP");
    for later in section.children.iter_mut().skip_while(|it| !is_the_mvp(it)) {
        if goes_beyond.is_match(&later.title) && !later.title.contains("MVP") {
            later.kind = Some(Kind::Optional);
        }
    }
    section.children.iter_mut().for_each(mark_features_beyond_the_mvp);
}

/// Beside a list that is labelled "Required:", one labelled "Optional:" holds what a user may leave blank.
fn keep_optional_inputs(section: &mut Section) {
    let is_labelled =
        |it: &Section, name: &str| it.is_a_label() && it.title.eq_ignore_ascii_case(name);
    if section.kind.is_none() && section.children.iter().any(|it| is_labelled(it, "required")) {
        let optional = section.children.iter_mut().filter(|it| is_labelled(it, "optional"));
        optional.for_each(|it| it.kind = None);
    }
    section.children.iter_mut().for_each(keep_optional_inputs);
}

/// Whether the section is the release to build now: the MVP, or one that is under way.
pub fn is_due(section: &Section) -> bool {
    stages::is_under_way(&section.title) || sections::names_the_first_release(&section.title)
}

fn mark_later_releases(section: &mut Section) {
    section.children.iter_mut().for_each(mark_later_releases);
    // What comes after a phase that is put off is put off too.
    let is_a_phase = |it: &&mut Section| pattern!(r"^\P{L}*(?i-u:phase) [0-9]").is_match(&it.title);
    let phases = section.children.iter_mut().filter(is_a_phase);
    for later in phases.skip_while(|it| {
        !sections::is_put_off_in_words(&it.title) || it.title.to_lowercase().contains("optional")
    }) {
        later.kind = later.kind.or(Some(Kind::Optional));
    }
    // Once all before it is built, the next phase is the work, unless other words put it off too.
    let is_next = pattern!(r"(?i-u:next (?:phase|iteration))|下一阶段");
    let finished = section.children.iter().take_while(|it| it.is_finished()).count();
    if let Some(open) = section.children.get_mut(finished).filter(|_| finished > 0)
        && is_next.is_match(&open.title)
        && !sections::is_put_off_in_words(&is_next.replace(&open.title, ""))
    {
        open.kind = None;
    }
    let is_shipped = |it: &Section| stages::is_a_release(&it.title) && it.is_finished();
    let Some(due) = section.children.iter().rposition(|it| {
        (is_due(it) && !stages::is_a_period(&it.title) && it.kind != Some(Kind::Optional))
            || is_shipped(it)
    }) else {
        return;
    };
    let is_finished = section.children[due].is_finished();
    // The phases after one that is only under way are still to do.
    let title = &section.children[due].title;
    let is_the_mvp = stages::is_a_release(title) && sections::names_the_first_release(title);
    let begins_with_mvp = pattern!(r"^\P{L}*MVP").is_match(title);
    let mut later = section.children[due + 1..]
        .iter_mut()
        .filter(|it| stages::is_a_release(&it.title) && !it.title.starts_with("MVP"));
    if !is_finished {
        let is_first = |it: &Section| {
            pattern!(r"^\P{L}*(?:(?i-u:(?:phase|milestone|stage|m) ?[01]\b)|第一|阶段一)")
                .is_match(&it.title)
        };
        // An "MVP" that is followed by phase 1 is built in those phases.
        let mut later: Vec<_> = later.collect();
        let is_built_in_phases = begins_with_mvp && later.iter().any(|it| is_first(it));
        if is_the_mvp && !is_built_in_phases {
            let holds_mvp_work =
                |it: &Section| it.all_lines_and_titles().any(|line| line.contains("(MVP)"));
            later.retain(|it| {
                !is_first(it) && !holds_mvp_work(it) && it.kind != Some(Kind::OutOfScope)
            });
            later.into_iter().for_each(|it| it.kind = Some(Kind::Optional));
        }
    } else if let Some(next) = later.next().filter(|it| !sections::is_put_off_in_words(&it.title)) {
        next.kind = next.kind.filter(|kind| *kind != Kind::Optional);
    }
}

/// The ranks that the line names, as the 2 of "P2".
fn ranks_in(line: &str) -> impl Iterator<Item = u8> {
    pattern!(r"(?-u:\bP[0-4]\b)").find_iter(line).map(|rank| rank.as_str().as_bytes()[1] - b'0')
}

/// The rank from which this line says that work can wait, as in "P2: nice to have" or "The MVP is P0 and P1".
fn rank_put_off_by(line: &str) -> Option<u8> {
    // P1 means "should have" where the MVP is P0, unless the document says that only P0 is required.
    const FIRST_THAT_CAN_WAIT: u8 = 2;
    let legend = pattern!(
        r"(?-u:\bP[0-4])\P{L}{0,6}(?:(?i-u:is|are|for|low|medium|priority|features?)\P{L}{1,4}|增强功能\P{L}{0,4}){0,3}(?:(?i-u:nice[ -]to[ -]have|could[ -]have|can wait|optional|future|later|deferred|stretch|post-mvp)|可选|可選|后续|後續|未来|暂不)"
    );
    if pattern!(r"(?i-u:\bonly P0\b[a-z ]*\b(?:required|needed|mvp)\b)").is_match(line) {
        return Some(1);
    }
    let first = match legend.find(line) {
        Some(found) => ranks_in(found.as_str()).next()?,
        None if line.contains("MVP") => ranks_in(line).max()? + 1,
        None => return None,
    };
    Some(first.max(FIRST_THAT_CAN_WAIT))
}

/// How the document uses its ranks, which decides what a tag such as "(P2)" means.
struct Ranks {
    /// The document says that work of this rank can wait, and so can work with a greater number.
    first_put_off: Option<u8>,
    phase_one_is_due: bool,
}

impl Ranks {
    fn put_off(&self, line: &str) -> bool {
        let is_low = pattern!(
            r"(?:^\P{L}*|[(（\[【] ?| [-–—] |(?:(?i-u:priority)|优先级)[:：] ?)P[1-4](?: ?[)）\]】:：(（,，]| [-–—] |$)"
        );
        let is_later = pattern!(
            r"(?:[(（\[【]| [-–—] )(?:(?i-u:phase [2-9]\+?)|第[二三四]阶段)(?:[)）\]】][.。]?$| - |$)"
        );
        let can_wait = self.first_put_off.is_some_and(|first| ranks_in(line).all(|it| it >= first));
        (can_wait && is_low.is_match(line)) || (self.phase_one_is_due && is_later.is_match(line))
    }

    fn is_given_a_low_rank(&self, section: &Section) -> bool {
        // A feature's rank may stand after its last label.
        let labels = section.children.iter().filter(|it| it.only_leads_in());
        let lines = section.lines().chain(labels.flat_map(Section::lines));
        !section.only_leads_in()
            && lines.filter(|it| stages::gives_a_rank(it)).any(|it| self.put_off(it))
    }

    fn mark(&self, section: &mut Section) {
        let is_put_off = self.put_off(&section.title) || self.is_given_a_low_rank(section);
        if is_put_off && matches!(section.kind, None | Some(Kind::Requirements | Kind::Stories)) {
            section.kind = Some(Kind::Optional);
        }
        for block in &mut section.blocks {
            match block {
                Block::Item(item) if item.standing.is_none() && self.put_off(&item.text) => {
                    item.standing = Some(Kind::Optional)
                }
                Block::NamedProse(text, standing @ None) if self.put_off(text) => {
                    *standing = Some(Kind::Optional)
                }
                _ => {}
            }
        }
        section.children.iter_mut().for_each(|child| self.mark(child));
    }
}
