//! Turns a section that lists work into tasks. What the section rules out or only describes goes into the draft.

use super::feature::{as_criteria, of_feature, with_lead_in};
use super::quote::{demands_in_prose, of_sentences, rule_out, task};
use super::shape::{
    describes_people_or_tools, has_criteria, has_lost_its_shape, has_subsections, is_a_detail_of,
    is_a_group, is_a_pitch, is_a_story, is_an_alternative, is_an_epic, is_for_reference,
    lists_fields, lists_stories, lists_tasks, may_be_a_feature, names_a_feature,
    names_people_or_tools,
};
use super::wording::{self, is_an_optional_input};
use super::{reading, releases};
use crate::model::text;
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::outline::{Block, ListItem};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

const MAX_WORDS_OF_A_LABEL: usize = 8;

pub fn put_off(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    draft.leave_out(&section.title, Reason::PutOff);
    let first_inner = draft.left_out.len();
    let is_one_thing = section.children.is_empty() && names_a_feature(section);
    let has_fields = section.items().any(|it| wording::is_a_field(&it.text));
    let mut tasks = if is_one_thing && has_fields { Vec::new() } else { of_group(section, draft) };
    if is_one_thing && tasks.is_empty() {
        tasks = of_feature(section, "", draft);
    }
    // Its design is put off with it, so the plan's last task must not check that.
    for (reason, _) in &mut draft.left_out[first_inner..] {
        if *reason == Reason::Background {
            *reason = Reason::PutOff;
        }
    }
    tasks.into_iter().map(|task| DraftTask { optional: true, ..task }).collect()
}

/// For a section that lists features, as items or as subsections.
pub fn of_group(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    if lists_fields(section) {
        return of_feature(section, "", draft);
    }
    if has_lost_its_shape(section) {
        draft.leave_out(&section.title, Reason::LeftToTheAgent);
        let own = reading::of_sections(&[&section.title], &section.title);
        return with_subsections(section, vec![own], draft);
    }
    let mut own = of_own_text(section, draft);
    // Above subsections, two named paragraphs such as "Owner: Ann" only introduce them.
    let only_introduces = has_subsections(section)
        && section.items().next().is_none()
        && section.has_named_paragraphs();
    if only_introduces && own.len() <= 2 && of_sentences(section).is_empty() {
        own.retain(|it| it.optional || !it.criteria.is_empty());
    }
    let paragraphs = of_paragraphs(section);
    if paragraphs.len() > 2 || (own.is_empty() && section.children.is_empty()) {
        own = paragraphs;
    }
    with_subsections(section, own, draft)
}

/// A task for each paragraph, if the section is a list of requirements that has only paragraphs.
fn of_paragraphs(section: &Section) -> Vec<DraftTask> {
    if !matches!(section.kind, Some(Kind::Requirements | Kind::Stories))
        || has_subsections(section)
        || section.has_named_paragraphs()
        || section.blocks.iter().any(|it| matches!(it, Block::Item(_)))
    {
        return Vec::new();
    }
    let as_task = |paragraph: &String| match sections::standing_in(paragraph) {
        Some(Kind::OutOfScope) => None,
        standing => {
            Some(DraftTask { optional: standing.is_some(), ..task(paragraph, &section.title) })
        }
    };
    section
        .paragraphs()
        .filter(|it| !sections::speaks_of_the_document(it))
        .filter_map(as_task)
        .collect()
}

/// Adds the tasks of a group's subsections to those of its own text.
fn with_subsections(
    section: &Section,
    mut tasks: Vec<DraftTask>,
    draft: &mut Draft,
) -> Vec<DraftTask> {
    let named_labels = section
        .children
        .iter()
        .filter(|it| {
            it.is_a_label()
                && it.kind.is_none_or(|kind| kind == Kind::Optional && names_a_feature(it))
                && text::words(&it.title).len() <= MAX_WORDS_OF_A_LABEL
        })
        .count();
    let has_stories =
        section.children.iter().any(|it| !it.is_a_label() && sections::is_one_story(&it.title));
    let choice = of_alternatives(section);
    for child in section.children.iter().filter(|it| choice.is_none() || !is_an_alternative(it)) {
        match child.kind {
            // Such a list says how the stories after it are written.
            None if has_stories
                && child.only_leads_in()
                && !lists_stories(child)
                && !sections::is_one_story(&child.title) =>
            {
                draft.keep_as_context(child.all(), "", Reason::Background)
            }
            Some(Kind::OutOfScope) => rule_out(child, draft),
            Some(Kind::Optional) if !names_a_feature(child) => tasks.extend(put_off(child, draft)),
            Some(Kind::Qualities) => {}
            _ if is_for_reference(child) => {
                draft.keep_as_context(child.all(), &child.title, Reason::Background)
            }
            _ if names_people_or_tools(&child.title) && lists_stories(child) => {
                let stories = child.items().filter(|it| is_a_story(&it.text));
                let wanted = stories.filter(|it| it.standing != Some(Kind::OutOfScope));
                tasks.extend(wanted.map(|it| DraftTask {
                    done: it.done,
                    optional: it.standing.is_some(),
                    ..task(&it.text, &section.title)
                }))
            }
            _ if describes_people_or_tools(child) => {
                draft.keep_as_context(child.all(), &child.title, Reason::Background)
            }
            // The deliverables of a phase are its features again.
            Some(Kind::Scope)
                if child.is_a_label()
                    && tasks.iter().any(|it| !releases::describes_its_phase(&it.title))
                    && child.title.contains("eliverables") => {}
            Some(Kind::Criteria) if !tasks.is_empty() => {
                if let Some(task) = tasks.last_mut() {
                    task.criteria.extend(child.all_lines().cloned());
                }
            }
            None if is_a_pitch(child) => {
                draft.keep_as_context(child.all(), &child.title, Reason::Background)
            }
            Some(Kind::Context | Kind::Goals)
                if !may_be_a_feature(child) && !lists_stories(child) =>
            {
                draft.keep_as_context(child.all(), &child.title, Reason::Background)
            }
            Some(Kind::Stories | Kind::Requirements | Kind::Scope | Kind::Criteria) => {
                tasks.extend(of_group(child, draft))
            }
            None if named_labels < 2 && is_a_detail_of(section, child) => {
                tasks.extend(of_detail(section, child, draft))
            }
            None if child.is_a_label() && named_labels < 2 && !has_criteria(child) => {
                tasks.extend(of_group(child, draft))
            }
            _ => tasks.extend(of_member(child, &section.title, draft)),
        }
    }
    tasks.extend(choice);
    for task in &mut tasks {
        task.done |= section.done;
        // A sentence that leads into a list is no name for a section of the plan.
        if task.section.split_whitespace().count() > MAX_WORDS_OF_A_LABEL {
            task.section.clone_from(&section.title);
        }
    }
    tasks
}

/// One task for subsections such as "Option A" and "Option B", of which only one is to be built.
fn of_alternatives(section: &Section) -> Option<DraftTask> {
    let options = section.children.iter().filter(|it| is_an_alternative(it));
    let names: Vec<_> = options.map(|it| it.title.clone()).collect();
    let criterion = format!(
        "The option that the requirements choose is built, or else the simplest of these: {}",
        names.join("; ")
    );
    let title = format!("Build one of the options in \"{}\"", section.title);
    (names.len() > 1)
        .then(|| DraftTask { criteria: vec![criterion], ..task(&title, &section.title) })
}

/// One task that is named for the feature, with its paragraphs and the label's list as criteria.
fn of_detail(feature: &Section, label: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    let mut tasks = of_feature(label, &feature.title, draft);
    let listed = with_lead_in(&label.title, &tasks[0].criteria);
    tasks[0].criteria = feature.paragraphs().cloned().chain(listed).collect();
    tasks[0].title.clone_from(&feature.title);
    tasks
}

/// For one of a group's subsections, which is a feature or a group itself.
pub fn of_member(section: &Section, group: &str, draft: &mut Draft) -> Vec<DraftTask> {
    if !is_a_group(section) {
        return of_feature(section, group, draft);
    }
    let items: Vec<_> = section.items().collect();
    let is_plain = |item: &&ListItem| !item.done && item.standing.is_none();
    let demands = of_sentences(section).into_iter().map(|it| it.title);
    let criteria: Vec<_> = demands.chain(as_criteria(&items)).collect();
    if criteria.is_empty() || lists_tasks(section) || !items.iter().all(is_plain) {
        return of_group(section, draft);
    }
    // Its own text describes one feature, and its subsections add others.
    let own = DraftTask { criteria, ..task(&section.title, group) };
    with_subsections(section, vec![own], draft)
}

/// Each outer item of the section's own lists is a task. With no list, its paragraphs serve.
pub fn of_own_text(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    let is_work = is_an_epic(section)
        || stages::is_a_priority(&section.title)
        || section.kind.is_some_and(|kind| !matches!(kind, Kind::Goals | Kind::Scope));
    let has_named_paragraphs = section.has_named_paragraphs();
    let (mut tasks, mut put_off, mut outer) = (Vec::<DraftTask>::new(), Vec::new(), None);
    let mut remarks = Vec::new();
    for block in &section.blocks {
        let (text, depth, done, standing) = match block {
            Block::Item(item) => (&item.text, item.depth + 2, item.done, item.standing),
            Block::NamedProse(text, standing) if is_work && has_named_paragraphs => {
                (text, 0, false, *standing)
            }
            // A paragraph after a named one goes on describing it.
            Block::Prose(text) if outer.is_some_and(|(depth, _)| depth == 0) => {
                (text, 1, false, sections::standing_in(text))
            }
            Block::Prose(text) | Block::NamedProse(text, _) => {
                outer = outer.filter(|(depth, _)| *depth == 0);
                if sections::standing_in(text) == Some(Kind::OutOfScope) {
                    draft.out_of_scope.push(text.clone());
                } else if !tasks.is_empty() {
                    remarks.push(text.clone());
                }
                continue;
            }
            Block::Heading { .. } => continue,
        };
        let parent = outer.filter(|(outermost, _)| *outermost < depth);
        outer = parent.or(Some((depth, standing)));
        let own = DraftTask { done, optional: standing.is_some(), ..task(text, &section.title) };
        match (parent, tasks.last_mut()) {
            _ if !text.contains(char::is_alphanumeric) => {}
            _ if standing == Some(Kind::OutOfScope) => draft.out_of_scope.push(text.clone()),
            (Some((_, Some(Kind::OutOfScope))), _) => draft.out_of_scope.push(text.clone()),
            (Some(_), Some(task)) if own.optional && stages::gives_a_rank(text) => {
                task.optional = true
            }
            (Some((_, None)), _) if own.optional && !is_an_optional_input(text) => {
                put_off.push(own)
            }
            (Some(_), Some(task)) => task.criteria.push(text.clone()),
            _ => tasks.push(own),
        }
    }
    tasks.extend(put_off);
    // "P0: Critical" explains a rank.
    tasks.retain(|task| !task.criteria.is_empty() || !stages::is_a_priority(&task.title));
    if !remarks.is_empty() && section.kind != Some(Kind::Optional) {
        draft.context.push((section.title.clone(), remarks));
    }
    if tasks.is_empty() || (tasks.iter().all(|it| it.done) && demands_in_prose(section)) {
        tasks.extend(of_sentences(section));
    }
    tasks
}
