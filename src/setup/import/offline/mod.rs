//! Drafts a plan from a document's own headings and lists, with no model.
//!
//! A document that has sections of requirements or stories has said what its work is, and its other
//! sections describe that work again. So those give tasks only where the requirements give few.

mod releases;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use super::draft::{Draft, DraftTask, Reason};
use super::sections::{self, Kind};
use super::tree::Section;
use crate::model::text;

/// The requirements stand alone once they give this many tasks, or twice as many tasks and criteria.
const ENOUGH_TASKS: usize = 4;
const MAX_LINES_OF_A_LIST: usize = 20;

/// How sure it is that a section holds the work. The surest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Stories,
    Requirements,
    Other,
    /// A roadmap, which mostly says the work again.
    Schedule,
    /// Sentences with "must" or "shall", in the background.
    Prose,
    Goals,
}

/// A section, and what it would add to the plan.
struct Part<'a> {
    section: &'a Section,
    source: Source,
    tasks: Vec<DraftTask>,
    /// The title under which the account lists it, if it is left out.
    listed_as: &'a str,
}

#[derive(Default)]
struct Reader<'a> {
    draft: Draft,
    parts: Vec<Part<'a>>,
    /// Sections about the whole, each of which becomes one task at the end.
    closing: Vec<&'a Section>,
    /// The first release's part of a roadmap, and the parts that follow it.
    releases: Option<(&'a Section, &'a [Section])>,
    /// The document is so long that a section with a name of its own is one feature, and no list of them.
    is_long: bool,
}

/// Returns `None` if the document has nothing that reads as a requirement.
pub fn draft(source: &str) -> Option<Draft> {
    let document = Section::of_document(source);
    let named = document.children.iter().filter(|it| sections::likely_kind_of(&it.title).is_none());
    let is_long = named.flat_map(Section::all).map(|it| it.lines().count()).sum::<usize>()
        > MAX_LINES_OF_A_LIST;
    let mut reader = Reader { is_long, ..Reader::default() };
    reader.draft.goal = goal(&document);
    reader.read_unknown(&document);
    reader.finish()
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

/// The first paragraph of some length, from the introduction if there is one.
fn goal(document: &Section) -> String {
    let is_long = |paragraph: &&String| {
        text::words(paragraph).len() >= 6
            && !text::pattern!(r"^(?i-u:version|author|date|status|owner|created|last updated)\b")
                .is_match(paragraph)
    };
    let all = document.all();
    let introduces = |it: &&&Section| {
        matches!(sections::likely_kind_of(&it.title), Some(Kind::Context | Kind::Goals))
    };
    let places = all.iter().take(4).filter(introduces).chain(all.iter().take(4));
    let first = places.flat_map(|section| section.paragraphs()).find(is_long);
    first
        .map(|paragraph| text::one_line(paragraph.trim_start_matches('>'), 1000))
        .unwrap_or_default()
}

/// Whether the section only lists requirements, and does not describe each under a heading of its own.
fn is_a_list_of_requirements(section: &Section) -> bool {
    let describes_one = |it: &Section| {
        tasks::has_criteria(it)
            || !it.is_a_label() && text::pattern!("^[A-Z]+-?[0-9]").is_match(&it.title)
    };
    text::pattern!("(?i-u:requirements)|需求").is_match(&section.title)
        && !section.all().into_iter().any(describes_one)
}

impl<'a> Reader<'a> {
    /// Reads a section that stands outside the requirements.
    fn read(&mut self, section: &'a Section, in_background: bool) {
        let as_work = |source| if in_background { Source::Other } else { source };
        let kind = if in_background {
            section.kind.or(Some(Kind::Context))
        } else {
            sections::likely_kind_of(&section.title)
        };
        match kind {
            _ if sections::is_one_story(&section.title) => {
                let tasks = tasks::of_feature(section, "", &mut self.draft);
                self.parts.push(Part {
                    section,
                    listed_as: &section.title,
                    source: Source::Stories,
                    tasks,
                });
            }
            Some(Kind::OutOfScope) => tasks::rule_out(section, &mut self.draft),
            Some(Kind::Optional) => {
                let tasks = tasks::put_off(section, &mut self.draft);
                self.draft.tasks.extend(tasks);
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
                self.closing.push(section)
            }
            Some(Kind::Context)
                if !in_background
                    && section.title.to_lowercase().contains("edge case")
                    && section.all().iter().any(|it| it.items().any(|item| item.has_box)) =>
            {
                self.closing.push(section)
            }
            Some(Kind::Scope) if !in_background => self.read_scope(section),
            // "Team features" is one section among others, and not the document's list of requirements.
            Some(Kind::Requirements) if section.kind.is_none() => {
                self.add_group(section, Source::Other)
            }
            Some(Kind::Requirements) => self.add_group(section, as_work(Source::Requirements)),
            Some(Kind::Qualities | Kind::Criteria) if !in_background => self.closing.push(section),
            Some(Kind::Goals) => self.read_background(section, Source::Goals),
            Some(Kind::Context | Kind::Qualities | Kind::Criteria) => {
                self.read_background(section, Source::Prose)
            }
            None if tasks::has_criteria(section) => {
                let tasks = tasks::of_feature(section, "", &mut self.draft);
                self.parts.push(Part {
                    section,
                    listed_as: &section.title,
                    source: Source::Requirements,
                    tasks,
                });
            }
            Some(Kind::Scope) | None => self.read_unknown(section),
        }
    }

    fn add_group(&mut self, section: &'a Section, source: Source) {
        let tasks = tasks::of_group(section, &mut self.draft);
        self.closing
            .extend(section.all().into_iter().filter(|it| it.kind == Some(Kind::Qualities)));
        self.parts.push(Part { section, listed_as: &section.title, source, tasks });
    }

    /// What a scope or a roadmap lists for the first release is required, and its later phases are not.
    fn read_scope(&mut self, section: &'a Section) {
        let Some(first) =
            section.children.iter().position(|it| sections::names_the_first_release(&it.title))
        else {
            let is_a_scope =
                text::pattern!(r"(?i-u:scope|mvp|deliverables)|范围").is_match(&section.title);
            return if is_a_scope {
                self.read_unknown(section)
            } else {
                self.add_group(section, Source::Schedule)
            };
        };
        let (release, later) = section.children.split_at(first + 1);
        release.iter().for_each(|part| self.add_group(part, Source::Requirements));
        for part in later {
            match part.kind {
                // Once the first release is finished, what follows it is the work.
                None | Some(Kind::Requirements | Kind::Scope)
                    if releases::is_finished(&release[first]) =>
                {
                    self.add_group(part, Source::Requirements)
                }
                None | Some(Kind::Requirements | Kind::Scope)
                    if !sections::names_the_first_release(&part.title) =>
                {
                    let tasks = tasks::put_off(part, &mut self.draft);
                    self.draft.tasks.extend(tasks);
                }
                None => self.add_group(part, Source::Requirements),
                _ => self.read(part, false),
            }
        }
        self.releases = Some((&release[first], later));
    }

    fn read_unknown(&mut self, section: &'a Section) {
        let holds_work = |it: &&Section| {
            sections::is_one_story(&it.title)
                || (!it.is_a_label()
                    && matches!(
                        it.kind,
                        Some(Kind::Requirements | Kind::Stories | Kind::Qualities)
                    ))
        };
        let background =
            section.children.iter().filter(|it| !it.is_a_label() && it.kind == Some(Kind::Context));
        let is_a_document = section.title.is_empty()
            || background.count() > 1
            || section.all()[1..].iter().any(holds_work);
        if !is_a_document
            && self.is_long
            && section.kind.is_none()
            && !tasks::is_a_group(section)
            && !tasks::has_subsections(section)
            && !tasks::lists_work(section)
        {
            let mut tasks = tasks::of_feature(section, "", &mut self.draft);
            tasks.retain(|task| task.optional || !task.criteria.is_empty());
            return self.parts.push(Part {
                section,
                listed_as: &section.title,
                source: Source::Other,
                tasks,
            });
        }
        if !is_a_document {
            return self.add_group(section, Source::Other);
        }
        let tasks = tasks::of_own_text(section, &mut self.draft);
        // Its subsections are accounted for one by one.
        let listed_as = if tasks.is_empty() { "" } else { &section.title };
        self.parts.push(Part { section, listed_as, source: Source::Other, tasks });
        section.children.iter().for_each(|child| self.read(child, false));
    }

    fn read_background(&mut self, section: &'a Section, source: Source) {
        let tasks = match source {
            Source::Goals => tasks::of_own_text(section, &mut self.draft),
            _ => tasks::of_sentences(section),
        };
        self.parts.push(Part { section, listed_as: &section.title, source, tasks });
        let first_inner = self.parts.len();
        section.children.iter().for_each(|child| self.read(child, true));
        self.parts[first_inner..]
            .iter_mut()
            .filter(|part| part.source >= Source::Prose)
            .for_each(|part| part.listed_as = &section.title);
    }

    fn finish(self) -> Option<Draft> {
        let Self { mut draft, parts, mut closing, releases, .. } = self;
        let wanted = |up_to: Source| {
            let tasks =
                parts.iter().filter(move |part| part.source <= up_to).flat_map(|part| &part.tasks);
            tasks.filter(|task| !task.optional)
        };
        let with_criteria =
            |up_to| wanted(up_to).map(|task| 1 + task.criteria.len()).sum::<usize>();
        // Stories with criteria are the work, and a list of requirements beside them says it again.
        let has_full_stories =
            2 * wanted(Source::Stories).filter(|task| !task.criteria.is_empty()).count()
                > wanted(Source::Stories).count()
                && parts.iter().any(|part| {
                    part.source == Source::Stories
                        && part.section.all().iter().any(|it| it.kind == Some(Kind::Criteria))
                });
        let is_enough = wanted(Source::Requirements).count() >= ENOUGH_TASKS
            || with_criteria(Source::Requirements) >= 2 * ENOUGH_TASKS;
        let last = match [Source::Other, Source::Schedule, Source::Prose, Source::Goals]
            .into_iter()
            .find(|it| wanted(*it).next().is_some())
        {
            // Where all the requirements are finished, the work that is left stands elsewhere.
            _ if is_enough && wanted(Source::Requirements).any(|task| !task.done) => {
                Source::Requirements
            }
            Some(Source::Other) => Source::Other,
            Some(found) if closing.is_empty() || found == Source::Schedule => found,
            _ => Source::Other,
        };
        let (mut planned, mut stories, mut unplanned) = (Vec::new(), Vec::new(), Vec::new());
        for Part { section, source, tasks, listed_as } in parts {
            if source == Source::Schedule && source > last {
                unplanned.extend(tasks.iter().filter(|task| !task.optional).cloned());
            }
            // A box says that the author means work, wherever it stands.
            let has_boxes = matches!(source, Source::Other | Source::Schedule)
                && !listed_as.is_empty()
                && section.all().iter().any(|it| it.items().any(|item| item.has_box));
            let last = if has_boxes { source } else { last };
            let is_said_by_stories = has_full_stories
                && source == Source::Requirements
                && is_a_list_of_requirements(section);
            // A long list will have something that no story has.
            if is_said_by_stories
                && section.all().iter().map(|it| it.items().count()).sum::<usize>() > ENOUGH_TASKS
            {
                closing.retain(|other| {
                    !section.all().iter().any(|inner| std::ptr::eq(*inner, *other))
                });
                closing.insert(0, section);
                continue;
            }
            if source <= last && !tasks.is_empty() && !is_said_by_stories {
                // Stories with no criteria try out what the requirements build.
                if source == Source::Stories && is_enough && !has_full_stories {
                    &mut stories
                } else {
                    &mut planned
                }
                .extend(tasks);
                continue;
            }
            draft.tasks.extend(
                tasks.into_iter().filter(|task| task.optional && source <= Source::Schedule),
            );
            match source {
                _ if is_said_by_stories => {
                    draft.keep_as_context(section.all(), listed_as, Reason::SaidByStories)
                }
                Source::Prose | Source::Goals => {
                    draft.keep_as_context(vec![section], listed_as, Reason::Background)
                }
                _ if section.all().iter().all(|it| it.lines().next().is_none()) => {}
                Source::Schedule => {
                    draft.keep_as_context(section.all(), listed_as, Reason::Schedule)
                }
                _ if listed_as.is_empty() => {}
                _ => draft.keep_as_context(section.all(), listed_as, Reason::NoWork),
            }
        }
        planned.append(&mut stories);
        if let Some((first, later)) = releases {
            planned.iter_mut().for_each(|task| releases::place(task, first, later));
        }
        let only_scheduled = releases::not_among(unplanned, &planned);
        planned.extend(only_scheduled);
        for section in closing {
            let tasks = match planned.is_empty() {
                true => tasks::of_group(section, &mut draft),
                false => tasks::of_whole(section, &mut draft),
            };
            planned.extend(tasks);
        }
        if planned.is_empty() {
            // The whole document is about that version.
            draft
                .tasks
                .iter_mut()
                .filter(|task| sections::names_a_later_version(&task.section))
                .for_each(|task| task.optional = false);
        }
        draft.tasks.splice(..0, planned);
        let mut seen = HashSet::new();
        draft.tasks.retain(|task| !task.optional || seen.insert(task.title.clone()));
        draft.tasks.iter().any(|task| !task.optional).then_some(draft)
    }
}
