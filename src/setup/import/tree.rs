//! A document as sections inside sections.

use super::outline::{self, BOLD_LINE, Block, LABEL, ListItem, PLAIN_ASIDE};
use super::sections::{self, Kind};
use super::stages;
use crate::model::text::pattern;

#[derive(Debug, Default)]
pub struct Section {
    level: usize,
    number: Option<String>,
    /// Without its number or a check mark.
    pub title: String,
    pub kind: Option<Kind>,
    pub done: bool,
    /// What stands before its first subsection.
    pub blocks: Vec<Block>,
    pub children: Vec<Section>,
}

impl Section {
    /// The whole document, as a section with no title.
    pub fn of_document(source: &str) -> Self {
        let blocks = outline::blocks(source);
        let top_headings =
            blocks.iter().filter(|block| matches!(block, Block::Heading { level: 1, .. })).count();
        let begins_with_a_list = matches!(blocks.get(1), Some(Block::Item(_)));
        let (mut open, mut headings) = (vec![Self::default()], 0);
        for block in blocks {
            let Block::Heading { level, title } = block else {
                if let Some(section) = open.last_mut() {
                    section.blocks.push(block.clone());
                }
                continue;
            };
            // The document's title and subtitle say nothing about what stands under them.
            headings += 1;
            let is_the_first_line = headings == 1 && open[0].blocks.is_empty();
            if (headings == 1 && level == 1 && top_headings == 1)
                || (is_the_first_line && level == BOLD_LINE && !begins_with_a_list)
                || (headings <= 2 && sections::names_the_document(&title))
            {
                continue;
            }
            let numbered = pattern!(
                r"^[^\p{L}\p{N}]*(?:([0-9]+(?:\.[0-9]+)*)(?:[.)、．]? +|[、．])|[一二三四五六七八九十]+、|第.{1,2}(?:部分|章)[:： ]*)"
            )
            .captures(&title);
            let number =
                numbered.as_ref().and_then(|it| it.get(1)).map(|it| it.as_str().to_owned());
            let title = &title[numbered.map_or(0, |it| it[0].len())..];
            // In front of a heading, a check mark is as often an ornament.
            let (title, done) = outline::without_check_mark(outline::without_leading_marks(title));
            let is_a_title = pattern!(r"(?i-u:requirements? document)|需求文档").is_match(&title);
            let ends = level_that_it_ends(&open, number.as_deref(), level);
            close_while(&mut open, |outer| {
                outer.ends_at(ends) && !outer.holds_by_number(number.as_deref(), level)
            });
            open.push(Self {
                level: if level == PLAIN_ASIDE { level } else { ends },
                number,
                kind: sections::kind_of(&title).filter(|_| !is_a_title),
                done: done
                    || (level < BOLD_LINE && sections::names_finished_work(&title))
                    || (level <= 2 && sections::says_done(&title)),
                title,
                ..Self::default()
            });
        }
        close_while(&mut open, |section| section.level > 0);
        let mut document = open.pop().unwrap_or_default();
        // One heading above all the others is a title too, however it is marked.
        if let [only] = &mut document.children[..]
            && only.kind.is_none()
            && only.children.iter().filter(|it| it.kind == Some(Kind::Context)).count() > 1
        {
            document.blocks.append(&mut only.blocks);
            document.children = std::mem::take(&mut only.children);
        }
        // A document with no headings may be one outline, whose outer items name its sections.
        let outer = || document.items().filter(|item| item.depth == 0);
        let names = |kind| outer().any(|item| sections::kind_of(&item.text) == Some(kind));
        if document.children.is_empty()
            && names(Kind::Context)
            && names(Kind::Requirements)
            && 2 * outer().count() <= document.items().count()
        {
            document.lift_items(0);
        }
        document
    }

    /// Whether a heading of this level begins something else.
    fn ends_at(&self, level: usize) -> bool {
        match self.level {
            // A bold line that is put off must not take the labels after it along.
            BOLD_LINE if self.kind.is_some() => true,
            PLAIN_ASIDE if level <= 2 => true,
            PLAIN_ASIDE if self.is_set_aside() => {
                level == BOLD_LINE && self.items().next().is_some()
            }
            PLAIN_ASIDE => level >= BOLD_LINE && !self.blocks.is_empty(),
            own => own >= level,
        }
    }

    /// Whether a heading of the same level belongs under it, as "4.1" does under "4", and as "1" does
    /// under a bare "Features".
    fn holds_by_number(&self, number: Option<&str>, level: usize) -> bool {
        const MAX_DEPTH: usize = 8;
        // A numbered heading with nothing under it holds the headings up to the next number.
        if number.is_none() && level == self.level && level < PLAIN_ASIDE && self.number.is_some() {
            return self.blocks.is_empty()
                && self.children.iter().all(|it| it.level == level && it.number.is_none());
        }
        let Some(number) =
            number.filter(|it| level == self.level && it.split('.').count() <= MAX_DEPTH)
        else {
            return false;
        };
        match &self.number {
            Some(own) => number.strip_prefix(own).is_some_and(|rest| rest.starts_with('.')),
            None => {
                self.kind == Some(Kind::Requirements)
                    && self.items().next().is_none()
                    && (number == "1"
                        || !self.children.is_empty() && self.children[0].number.is_some())
            }
        }
    }

    /// Whether its heading is only a line that introduces a list.
    pub fn is_a_label(&self) -> bool {
        self.level >= BOLD_LINE
    }

    /// Whether its heading is a label such as "Details:", and not a name in bold.
    pub fn only_leads_in(&self) -> bool {
        self.level == LABEL
    }

    /// Whether it is put off or ruled out.
    pub fn is_set_aside(&self) -> bool {
        matches!(self.kind, Some(Kind::Optional | Kind::OutOfScope))
    }

    /// Whether its heading, or else every one of its items, is marked as done.
    pub fn is_finished(&self) -> bool {
        let parts = self.all();
        let mut items = parts.iter().flat_map(|it| it.items()).peekable();
        self.done || (items.peek().is_some() && items.all(|item| item.done))
    }

    /// Turns a list of phases, each with its work indented under it, into subsections.
    fn lift_stages(&mut self) {
        let Some(depth) = self.items().map(|item| item.depth).min() else { return };
        let is_set_aside =
            |text: &str| matches!(sections::kind_of(text), Some(Kind::Optional | Kind::OutOfScope));
        let is_a_stage = |text: &str| {
            stages::is_a_stage(text)
                || (text.len() < 60 && sections::names_the_first_release(text))
                || is_set_aside(text)
        };
        let outer = || self.items().filter(|item| item.depth == depth);
        if !outer().all(|item| is_a_stage(&item.text))
            || outer().all(|item| is_set_aside(&item.text))
            || 2 * outer().count() > self.items().count()
        {
            return;
        }
        self.lift_items(depth);
    }

    /// Makes a subsection of each item at this depth, with what stands under it.
    fn lift_items(&mut self, depth: usize) {
        let mut lifted: Vec<Self> = Vec::new();
        for block in std::mem::take(&mut self.blocks) {
            match (block, lifted.last_mut()) {
                (Block::Item(item), _) if item.depth == depth => {
                    let title = item.text.trim_end_matches([':', '：']).to_owned();
                    let kind = sections::kind_of(&title);
                    lifted.push(Self {
                        level: LABEL,
                        title,
                        kind,
                        done: item.done,
                        ..Self::default()
                    });
                }
                (block, Some(stage)) => stage.blocks.push(block),
                (block, None) => self.blocks.push(block),
            }
        }
        self.children.splice(..0, lifted);
    }

    pub fn items(&self) -> impl Iterator<Item = &ListItem> + Clone {
        self.blocks.iter().filter_map(|block| match block {
            Block::Item(item) if item.text.contains(char::is_alphanumeric) => Some(item),
            _ => None,
        })
    }

    pub fn paragraphs(&self) -> impl Iterator<Item = &String> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Prose(text) | Block::NamedProse(text, _) => Some(text),
            _ => None,
        })
    }

    /// Its own paragraphs and items, in order.
    pub fn lines(&self) -> impl Iterator<Item = &String> + Clone {
        self.blocks.iter().filter_map(|block| match block {
            Block::Prose(text)
            | Block::NamedProse(text, _)
            | Block::Item(ListItem { text, .. }) => {
                Some(text).filter(|it| it.contains(char::is_alphanumeric))
            }
            Block::Heading { .. } => None,
        })
    }

    /// Itself, and every section inside it.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::all)).collect()
    }

    /// Its own paragraphs and items, and those of every section inside it.
    pub fn all_lines(&self) -> impl Iterator<Item = &String> {
        self.all().into_iter().flat_map(Self::lines)
    }

    /// The length of [`Self::all_lines`] together.
    pub fn bytes_of_text(&self) -> usize {
        self.all_lines().map(String::len).sum()
    }

    /// Whether `other` is this very section, or one inside it.
    pub fn contains(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.children.iter().any(|child| child.contains(other))
    }

    pub fn all_lines_and_titles(&self) -> impl Iterator<Item = &String> {
        self.all().into_iter().flat_map(|it| it.lines().chain([&it.title]))
    }

    /// Whether it, or a section inside it, has an item with a checkbox.
    pub fn has_boxes(&self) -> bool {
        self.all().iter().any(|it| it.items().any(|item| item.has_box))
    }

    /// Whether two or more of its own paragraphs begin with a name.
    pub fn has_named_paragraphs(&self) -> bool {
        self.blocks.iter().filter(|it| matches!(it, Block::NamedProse(..))).count() > 1
    }
}

/// The level down to which a heading ends the open sections. That is mostly its own, but "3." ends
/// "2." even if it is marked as deeper.
fn level_that_it_ends(open: &[Section], number: Option<&str>, level: usize) -> usize {
    if level == PLAIN_ASIDE {
        return 2;
    }
    let whole = |number: Option<&str>| number?.parse::<usize>().ok();
    let Some(before) = whole(number).and_then(|it| it.checked_sub(1)) else { return level };
    let mut forerunners = open.iter().filter(|it| whole(it.number.as_deref()) == Some(before));
    match (forerunners.next(), forerunners.next()) {
        (Some(only), None) if only.level <= 2 && level <= 3 => only.level.min(level),
        _ => level,
    }
}

fn close_while(open: &mut Vec<Section>, is_over: impl Fn(&Section) -> bool) {
    while let Some(mut section) = open.pop_if(|section| is_over(section)) {
        section.lift_stages();
        if let Some(parent) = open.last_mut() {
            parent.children.push(section);
        }
    }
}
