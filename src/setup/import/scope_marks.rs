//! Tells check marks that mean "wanted" from those that mean "done".
//!
//! Some authors put a check mark before all that is in scope, and a cross or an empty box before all
//! that is not. They then use the check mark as a bullet all through the document.

use super::outline::{Block, ListItem};
use super::sections::Kind;
use super::tree::Section;
use crate::model::text::pattern;

/// Takes off the check marks if they mean "wanted", and returns whether it did.
pub fn untick_what_is_only_wanted(document: &mut Section) -> bool {
    rule_out_crosses(document, false);
    let mut items = Items::default();
    items.sort(document, None);
    // A document that also shows what is open, or calls a section finished, does track its progress.
    let tracks_progress = items.others.iter().any(|item| is_shown_as_open(item))
        || document.all().iter().any(|section| section.done);
    let are_bullets = items.use_ticks_for_the_scope() && !tracks_progress;
    if are_bullets {
        untick(document);
    }
    are_bullets
}

fn is_a_scope(section: &Section) -> bool {
    pattern!(r"(?i-u:\bscope\b)|范围|範圍").is_match(&section.title)
}

fn is_crossed(item: &ListItem) -> bool {
    item.text.starts_with(['❌', '✗', '✘', '🚫']) && !is_shown_as_open(item)
}

fn is_shown_as_open(item: &ListItem) -> bool {
    (item.has_box && !item.done)
        || item.text.starts_with(['⬜', '🔲', '⏳', '🚧', '🔄'])
        || pattern!(
            r"^[❌✗✘].*[(（](?:(?i-u:to ?do|not started|not yet|pending|in progress)|未完成|未开始|待开发)"
        )
        .is_match(&item.text)
}

/// In a scope, a cross rules an item out. Elsewhere it may as well mean "not done yet".
fn rule_out_crosses(section: &mut Section, is_in_a_scope: bool) {
    let is_in_a_scope = is_in_a_scope || is_a_scope(section);
    for block in &mut section.blocks {
        if let Block::Item(item) = block
            && is_in_a_scope
            && is_crossed(item)
        {
            item.standing = Some(Kind::OutOfScope);
        }
    }
    section.children.iter_mut().for_each(|child| rule_out_crosses(child, is_in_a_scope));
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    In,
    Out,
}

/// The outer items of a document's lists.
#[derive(Default)]
struct Items<'a> {
    in_scope: Vec<&'a ListItem>,
    out_of_scope: Vec<&'a ListItem>,
    others: Vec<&'a ListItem>,
}

impl<'a> Items<'a> {
    fn sort(&mut self, section: &'a Section, outer: Option<Side>) {
        let side = if section.is_set_aside() {
            Some(Side::Out)
        } else {
            outer.or(is_a_scope(section).then_some(Side::In))
        };
        let outermost = section.items().map(|item| item.depth).min();
        for item in section.items().filter(|item| Some(item.depth) == outermost) {
            match side {
                Some(Side::In) if item.standing.is_none() => self.in_scope.push(item),
                Some(_) => self.out_of_scope.push(item),
                None => self.others.push(item),
            }
        }
        section.children.iter().for_each(|child| self.sort(child, side));
    }

    fn use_ticks_for_the_scope(&self) -> bool {
        let has_the_opposite_mark =
            self.out_of_scope.iter().any(|item| item.has_box || is_crossed(item));
        let has_an_opposite =
            !self.out_of_scope.is_empty() || self.others.iter().any(|item| is_crossed(item));
        let ticks_nothing_else = !self.others.iter().any(|item| item.done);
        let has_no_boxes = !self.in_scope.iter().any(|item| item.has_box);
        !self.in_scope.is_empty()
            && self.in_scope.iter().all(|item| item.done)
            && (has_the_opposite_mark || (has_an_opposite && ticks_nothing_else && has_no_boxes))
    }
}

fn untick(section: &mut Section) {
    for block in &mut section.blocks {
        if let Block::Item(item) = block {
            (item.done, item.has_box) = (false, false);
        }
    }
    section.children.iter_mut().for_each(untick);
}
