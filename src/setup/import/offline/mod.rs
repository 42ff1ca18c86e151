//! Drafts a plan from a document's own headings and lists, with no model.
//!
//! A document's sections of requirements or stories say what its work is. Its other sections often
//! describe that work again, so `gaps` compares them with the plan before they give tasks.

mod findings;
mod gaps;
mod goal;
mod people;
mod releases;
mod signs;
mod tasks;
mod terms;
#[cfg(test)]
mod tests;
mod wording;

use self::findings::{Findings, Part, Source};
use super::draft::{Draft, DraftTask, Reason};
use super::sections::{self, Kind};
use super::tree::Section;
use super::{postponed, stages};
use crate::model::text;

const MAX_LINES_OF_A_LIST: usize = 20;
const MAX_BYTES_OF_A_LIST: usize = 1500;

#[derive(Default)]
struct Reader<'a> {
    found: Findings<'a>,
    /// The document is so long that a section with a name of its own is one feature, and no list of them.
    is_long: bool,
}

/// Returns `None` if the document has nothing that reads as a requirement.
pub fn draft(source: &str) -> Option<Draft> {
    let mut document = Section::of_document(source);
    postponed::mark(&mut document);
    let named = document.children.iter().filter(|it| sections::likely_kind_of(&it.title).is_none());
    let lines: Vec<_> = named.flat_map(Section::all_lines).collect();
    let is_long = lines.len() > MAX_LINES_OF_A_LIST
        || lines.iter().map(|line| line.len()).sum::<usize>() > MAX_BYTES_OF_A_LIST;
    let mut reader = Reader { is_long, ..Reader::default() };
    reader.found.draft.goal = goal::of(&document);
    reader.read_unknown(&document);
    reader.found.into_draft()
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
    draft
}

impl<'a> Reader<'a> {
    /// Reads a section that stands outside the requirements. The first arm that fits decides, so
    /// the arms that go by its contents stand before those that go by its heading alone.
    fn read(&mut self, section: &'a Section, in_background: bool) {
        let kind = if in_background {
            let lists_features = !section.is_a_label()
                && sections::likely_kind_of(&section.title) == Some(Kind::Requirements);
            section.kind.or(Some(if lists_features { Kind::Requirements } else { Kind::Context }))
        } else {
            section.kind.or_else(|| sections::likely_kind_of(&section.title))
        };
        match kind {
            _ if sections::is_one_story(&section.title) => {
                self.add_feature(section, Source::Stories)
            }
            Some(Kind::OutOfScope) => tasks::rule_out(section, &mut self.found.draft),
            // "Success metrics (after launch)" are no work, now or later.
            Some(Kind::Optional) if sections::is_only_background(&section.title) => {
                self.found.draft.keep_as_context(section.all(), &section.title, Reason::Background)
            }
            Some(Kind::Optional) => self.put_off(section),
            // With criteria of its own it is a feature, even if it is named "Sign-up flow".
            Some(Kind::Context)
                if !in_background && section.kind.is_none() && tasks::has_criteria(section) =>
            {
                self.add_feature(section, Source::Requirements)
            }
            Some(Kind::Context) if !in_background && signs::demands_despite_its_name(section) => {
                self.read_unknown(section)
            }
            Some(Kind::Context) if !in_background && signs::ticks_off_milestones(section) => {
                self.add_group(section, Source::Release)
            }
            None | Some(Kind::Context) if !in_background && signs::is_a_roadmap(section, kind) => {
                self.read_scope(section)
            }
            None | Some(Kind::Scope) if signs::is_a_task_list(section) => {
                self.add_group(section, Source::Release)
            }
            Some(Kind::Stories | Kind::Requirements) if in_background => {
                self.add_group(section, Source::Other)
            }
            Some(Kind::Stories) if signs::names_only_uses(section) => {
                self.add_group(section, Source::Other)
            }
            Some(Kind::Stories) => self.add_group(section, Source::Stories),
            // "README requirements" are one piece of work.
            Some(Kind::Requirements)
                if section.kind.is_none()
                    && self.is_long
                    && !tasks::has_subsections(section)
                    && !tasks::is_a_group(section)
                    && section.title.to_lowercase().contains("requirements") =>
            {
                self.found.closing.push(section)
            }
            Some(Kind::Context) if !in_background && signs::is_a_list_of_checks(section) => {
                self.found.closing.push(section)
            }
            Some(Kind::Scope) if !in_background => self.read_scope(section),
            // "Team features" is one section among others, and not the document's list of requirements.
            Some(Kind::Requirements) if section.kind.is_none() => {
                self.add_group(section, Source::Features)
            }
            Some(Kind::Requirements) => self.add_group(section, Source::Requirements),
            Some(Kind::Qualities | Kind::Criteria) if !in_background => {
                self.found.closing.push(section)
            }
            Some(Kind::Goals) => self.read_background(section, Source::Goals),
            Some(Kind::Context | Kind::Qualities | Kind::Criteria) => {
                self.read_background(section, Source::Prose)
            }
            None if tasks::has_criteria(section) => self.add_feature(section, Source::Requirements),
            None if section.children.iter().any(tasks::has_criteria)
                && !signs::holds_a_document(section) =>
            {
                self.add_group(section, Source::Requirements)
            }
            Some(Kind::Scope) | None => self.read_unknown(section),
        }
    }

    fn add_feature(&mut self, section: &'a Section, source: Source) {
        let tasks = tasks::of_feature(section, "", &mut self.found.draft);
        self.found.parts.push(Part::new(section, source, tasks));
    }

    fn add_group(&mut self, section: &'a Section, source: Source) {
        let tasks = tasks::of_group(section, &mut self.found.draft);
        let closing_before = self.found.closing.len();
        self.found
            .closing
            .extend(section.all().into_iter().filter(|it| it.kind == Some(Kind::Qualities)));
        // A section of nothing but qualities is in the plan, so the account must not list it.
        if !tasks.is_empty() || self.found.closing.len() == closing_before {
            self.found.parts.push(Part::new(section, source, tasks));
        }
    }

    /// What a scope or a roadmap lists for the release that is due is required, and its later phases are not.
    fn read_scope(&mut self, section: &'a Section) {
        let is_a_scope =
            text::pattern!(r"(?i-u:scope|mvp|deliverables)|范围|範圍").is_match(&section.title);
        if tasks::lists_fields(section) {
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
                _ => self.read(part, false),
            }
        }
    }

    fn put_off(&mut self, section: &'a Section) {
        let tasks = tasks::put_off(section, &mut self.found.draft);
        self.found.draft.tasks.extend(tasks);
    }

    fn read_unknown(&mut self, section: &'a Section) {
        let is_a_document = signs::holds_a_document(section);
        if !is_a_document
            && self.is_long
            && section.kind.is_none()
            && !tasks::is_a_group(section)
            && !tasks::has_subsections(section)
            && !tasks::lists_work(section)
        {
            let mut tasks = tasks::of_feature(section, "", &mut self.found.draft);
            tasks.retain(|task| task.optional || !task.criteria.is_empty());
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
                self.read(child, false);
            }
        }
    }

    fn read_background(&mut self, section: &'a Section, source: Source) {
        let tasks = match source {
            Source::Goals => tasks::of_own_text(section, &mut self.found.draft),
            _ => tasks::of_sentences(section),
        };
        self.found.parts.push(Part::new(section, source, tasks));
        let first_inner = self.found.parts.len();
        let is_for_reference =
            text::pattern!(r"(?i-u:questions|appendi)|附录").is_match(&section.title);
        for child in &section.children {
            match child.kind {
                Some(Kind::Qualities) if sections::describes_the_design(&section.title) => {
                    self.found.closing.push(child)
                }
                None | Some(Kind::Requirements | Kind::Stories) if is_for_reference => {
                    self.read_background(child, Source::Prose)
                }
                _ => self.read(child, true),
            }
        }
        self.found.parts[first_inner..]
            .iter_mut()
            .filter(|part| part.source >= Source::Prose)
            .for_each(|part| part.listed_as = &section.title);
    }
}
