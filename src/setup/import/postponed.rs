//! Marks what a document puts off only by its order or its ranks, as "Phase 2" after "Phase 1: MVP".

use super::outline::Block;
use super::sections::{self, Kind};
use super::stages;
use super::tree::Section;
use crate::model::text::pattern;

pub fn mark(document: &mut Section) {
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
}

/// Whether the section is the release to build now: the MVP, or one that is under way.
pub fn is_due(section: &Section) -> bool {
    stages::is_under_way(&section.title) || sections::names_the_first_release(&section.title)
}

fn mark_later_releases(section: &mut Section) {
    section.children.iter_mut().for_each(mark_later_releases);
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
            later.retain(|it| !is_first(it) && it.kind != Some(Kind::OutOfScope));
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
    // P1 means "should have" even where the MVP is only P0.
    const FIRST_THAT_CAN_WAIT: u8 = 2;
    let legend = pattern!(
        r"(?-u:\bP[0-4])\P{L}{0,6}(?:(?i-u:is|are|for|low|medium|priority|features?)\P{L}{1,4}|增强功能\P{L}{0,4}){0,3}(?:(?i-u:nice[ -]to[ -]have|could[ -]have|can wait|optional|future|later|deferred|stretch|post-mvp)|可选|可選|后续|後續|未来|暂不)"
    );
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
            r"(?:^\P{L}*|[(（\[【] ?| [-–—] |(?:(?i-u:priority)|优先级)[:：] ?)P[2-4](?: ?[)）\]】:：(（,，]| [-–—] |$)"
        );
        let is_later = pattern!(
            r"(?:[(（\[【]| [-–—] )(?:(?i-u:phase [2-9]\+?)|第[二三四]阶段)(?:[)）\]】][.。]?$| - |$)"
        );
        let can_wait = self.first_put_off.is_some_and(|first| ranks_in(line).all(|it| it >= first));
        (can_wait && is_low.is_match(line)) || (self.phase_one_is_due && is_later.is_match(line))
    }

    fn is_given_a_low_rank(&self, section: &Section) -> bool {
        let gives_its_rank =
            |line: &&String| pattern!(r"^(?:(?i-u:priority)|优先级)[:：]").is_match(line);
        // A feature's rank may stand after its last label.
        let labels = section.children.iter().filter(|it| it.only_leads_in());
        let lines = section.lines().chain(labels.flat_map(Section::lines));
        !section.only_leads_in() && lines.filter(gives_its_rank).any(|it| self.put_off(it))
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
