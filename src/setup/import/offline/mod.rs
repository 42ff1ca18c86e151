//! Drafts a plan from a document's own headings and lists, with no model.
//!
//! A document's sections of requirements or stories say what its work is. Its other sections often
//! describe that work again, so `leftovers` compares them with the plan before they give tasks.

mod built;
mod fallback;
mod feature;
mod findings;
mod first_release;
mod gaps;
mod goal;
mod later;
mod leftovers;
mod order;
mod part;
mod people;
mod quote;
mod reading;
mod releases;
mod role;
mod shape;
mod signs;
mod tasks;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::HashSet;

use self::feature::Quoted;
use self::findings::Findings;
use self::part::{Part, Source};
use self::role::Role;
use super::draft::{Draft, DraftTask, Origin, Reason};
use super::sections::{self, Kind};
use super::tree::Section;
use super::{build_order, postponed, scope_marks, stages};
use crate::model::text;

const MAX_LINES_OF_A_LIST: usize = 20;
const MAX_BYTES_OF_A_LIST: usize = 1500;
/// A document this short has little room for anything but work.
const MAX_BYTES_OF_ONLY_WORK: usize = 1500;

#[derive(Default)]
struct Reader<'a> {
    found: Findings<'a>,
    /// The document is so long that a section with a name of its own is one feature, and no list of them.
    is_long: bool,
    quoted: Quoted,
}

/// Returns `None` if the document has nothing that reads as a requirement.
pub fn draft(source: &str) -> Option<Draft> {
    let mut document = Section::of_document(source);
    let were_ticks_bullets = scope_marks::untick_what_is_only_wanted(&mut document);
    let first_line = source.trim_start().lines().next().unwrap_or_default();
    postponed::mark(&mut document, first_line);
    build_order::keep_specified_phases(&mut document);
    let mut for_people = Vec::new();
    people::mark(&mut document, &mut for_people);
    let is_terse = document.bytes_of_text() <= MAX_BYTES_OF_ONLY_WORK;
    let quoted = if is_terse { Quoted::All } else { Quoted::OnlyClearWork };
    let mut reader = Reader { is_long: is_long(&document), quoted, ..Reader::default() };
    reader.found.draft.goal = goal::of(&document, first_line);
    reader.found.draft.origin = Origin::Rules;
    for_people.iter().for_each(|step| reader.found.draft.leave_out(step, Reason::ForPeople));
    if were_ticks_bullets {
        let remark = "The check marks were read as \"in scope\", and not as \"done\", and crosses in the scope as \"out of scope\". Tick what is built.";
        reader.found.draft.remarks.push(remark);
    }
    reader.read_unknown(&document);
    reader.found.into_draft(&document)
}

/// Whether the sections whose headings say nothing of their kind are more than one short list of
/// work. Where there are several, the whole document is measured, since some may be no work.
fn is_long(document: &Section) -> bool {
    let is_unknown = |it: &&Section| matches!(role::of(it, false), Role::Unknown);
    let unknown: Vec<_> = document.children.iter().filter(is_unknown).collect();
    let measured = if unknown.len() > 1 { vec![document] } else { unknown };
    let lines: Vec<_> = measured.into_iter().flat_map(Section::all_lines).collect();
    lines.len() > MAX_LINES_OF_A_LIST
        || lines.iter().map(|line| line.len()).sum::<usize>() > MAX_BYTES_OF_A_LIST
}

/// Drafts from a description. One with no list of requirements becomes a single story.
pub fn from_description(description: &str) -> Draft {
    // A description in a script is indented, which Markdown would read as code.
    let mut lines = description.lines();
    let first = lines.next().unwrap_or_default().trim();
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = lines.clone().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let rest: Vec<_> = lines.map(|line| line.get(least..).unwrap_or_default()).collect();
    let text = format!("{first}\n{}", rest.join("\n"));
    let mut draft = draft(&text).unwrap_or_else(|| Draft {
        tasks: vec![DraftTask { title: text::one_line(&text, 2000), ..DraftTask::default() }],
        ..Draft::default()
    });
    if draft.goal.trim().is_empty() {
        draft.goal = first.to_owned();
    }
    draft.left_out.clear();
    draft.origin = Origin::AgentOrUser;
    draft
}

impl<'a> Reader<'a> {
    fn read(&mut self, section: &'a Section) {
        self.read_as(role::of(section, self.is_long), section);
    }

    fn read_as(&mut self, role: Role, section: &'a Section) {
        match role {
            Role::RuledOut => quote::rule_out(section, &mut self.found.draft),
            Role::PutOff => self.put_off(section),
            Role::Aside => {
                self.found.draft.keep_as_context(section.all(), &section.title, Reason::Background)
            }
            Role::Background(source) => self.read_background(section, source),
            Role::Feature(source) => self.add_feature(section, source),
            Role::Group(source) => self.add_group(section, source),
            Role::Scope => self.read_scope(section),
            Role::OfTheWhole => self.found.closing.push(section),
            Role::Unknown => self.read_unknown(section),
        }
    }

    fn add_feature(&mut self, section: &'a Section, source: Source) {
        let tasks = feature::of_feature(section, "", &mut self.found.draft);
        self.found.parts.push(Part::new(section, source, tasks));
    }

    fn add_group(&mut self, section: &'a Section, source: Source) {
        let tasks = tasks::of_group(section, &mut self.found.draft);
        let closing_before = self.found.closing.len();
        // The qualities of one feature are among its criteria already.
        let in_tasks: HashSet<_> = tasks.iter().flat_map(|task| &task.criteria).collect();
        let is_of_the_whole = |it: &&Section| {
            it.kind == Some(Kind::Qualities) && !it.all_lines().all(|line| in_tasks.contains(line))
        };
        self.found.closing.extend(section.all().into_iter().filter(is_of_the_whole));
        // A section of nothing but qualities is in the plan, so the account must not list it.
        if !tasks.is_empty() || self.found.closing.len() == closing_before {
            self.found.parts.push(Part::new(section, source, tasks));
        }
    }

    /// What a scope or a roadmap lists for the release that is due is required, and its later phases are not.
    fn read_scope(&mut self, section: &'a Section) {
        let is_a_scope =
            text::pattern!(r"(?i-u:scope|mvp|deliverables)|范围|範圍").is_match(&section.title);
        if shape::lists_fields(section) {
            return self.add_feature(section, Source::Release);
        }
        let is_split = section.children.iter().any(|it| postponed::is_due(it) || it.is_finished());
        if !is_split && !postponed::is_due(section) {
            return if is_a_scope {
                self.read_unknown(section)
            } else {
                self.add_group(section, Source::Schedule)
            };
        }
        let tasks = tasks::of_own_text(section, &mut self.found.draft);
        let source = if is_split { Source::Schedule } else { Source::Release };
        if !tasks.is_empty() {
            self.found.parts.push(Part::new(section, source, tasks));
        }
        if !is_split {
            self.found.releases.due.push(section);
        }
        for part in &section.children {
            match part.kind {
                Some(Kind::Optional) => {
                    self.found.releases.later.push(part);
                    self.put_off(part);
                }
                None if sections::likely_kind_of(&part.title) == Some(Kind::Goals)
                    && !stages::is_a_stage(&part.title) =>
                {
                    self.read(part)
                }
                None | Some(Kind::Requirements | Kind::Scope) => {
                    if part.is_finished() {
                        &mut self.found.releases.finished
                    } else {
                        &mut self.found.releases.due
                    }
                    .push(part);
                    if stages::is_a_stage(&part.title)
                        || postponed::is_due(part)
                        || part.is_a_label()
                        || part.kind.is_some()
                    {
                        self.add_group(part, Source::Release);
                    } else if is_split && !is_a_scope {
                        self.add_group(part, Source::Schedule);
                    } else {
                        let tasks = tasks::of_member(part, &section.title, &mut self.found.draft);
                        self.found.parts.push(Part::new(part, Source::Release, tasks));
                    }
                }
                _ => self.read(part),
            }
        }
    }

    fn put_off(&mut self, section: &'a Section) {
        let tasks = tasks::put_off(section, &mut self.found.draft);
        self.found.draft.tasks.extend(tasks);
    }

    fn read_unknown(&mut self, section: &'a Section) {
        let is_a_document = signs::holds_a_document(section);
        if !is_a_document && self.is_long && section.kind.is_none() && signs::is_a_topic(section) {
            let tasks = feature::of_topic(section, "", self.quoted, &mut self.found.draft);
            return self.found.parts.push(Part::new(section, Source::Other, tasks));
        }
        if !is_a_document {
            return self.add_group(section, Source::Other);
        }
        let tasks = tasks::of_own_text(section, &mut self.found.draft);
        // Its subsections are accounted for one by one.
        let listed_as = if tasks.is_empty() { "" } else { &section.title };
        self.found.parts.push(Part { section, listed_as, source: Source::Preface, tasks });
        for child in &section.children {
            // A few "Basic features" of one part of the product do not stand for its other parts.
            let is_of_one_part = !section.title.is_empty()
                && section.kind.is_none()
                && child.kind == Some(Kind::Requirements)
                && child.all_lines().count() < MAX_LINES_OF_A_LIST / 2;
            if is_of_one_part {
                self.add_group(child, Source::Features);
            } else {
                self.read(child);
            }
        }
    }

    fn read_background(&mut self, section: &'a Section, source: Source) {
        let tasks = match source {
            Source::Goals => tasks::of_own_text(section, &mut self.found.draft),
            _ => quote::of_sentences(section),
        };
        self.found.parts.push(Part::new(section, source, tasks));
        let first_inner = self.found.parts.len();
        let is_for_reference =
            text::pattern!(r"(?i-u:questions|appendi|success|dependencies|current|existing|business|pricing|monetiz|competit)|附录|现状|商业|竞品|优势").is_match(&section.title);
        for child in &section.children {
            match child.kind {
                Some(Kind::Qualities) if sections::describes_the_design(&section.title) => {
                    self.found.closing.push(child)
                }
                None | Some(Kind::Requirements | Kind::Stories) if is_for_reference => {
                    self.read_background(child, Source::Prose)
                }
                _ => self.read_as(role::in_background(child), child),
            }
        }
        self.found.parts[first_inner..]
            .iter_mut()
            .filter(|part| part.source >= Source::Prose)
            .for_each(|part| part.listed_as = &section.title);
    }
}
