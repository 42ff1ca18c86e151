//! Turns one section into tasks. What the section rules out or only describes goes into the draft.

use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::outline::Block;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;

const ITEMS_IN_A_CRITERION: usize = 6;

pub fn rule_out(section: &Section, draft: &mut Draft) {
    for part in section.all() {
        let is_bare =
            part.children.is_empty() && part.kind.is_none() && part.items().next().is_none();
        draft
            .out_of_scope
            .extend(is_bare.then(|| part.title.clone()).into_iter().chain(part.lines().cloned()));
    }
    draft.leave_out(&section.title, Reason::OutOfScope);
}

pub fn put_off(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    draft.leave_out(&section.title, Reason::PutOff);
    of_group(section, draft).into_iter().map(|task| DraftTask { optional: true, ..task }).collect()
}

pub fn has_criteria(section: &Section) -> bool {
    section.children.iter().any(|child| child.kind == Some(Kind::Criteria))
}

pub fn has_subsections(section: &Section) -> bool {
    section.children.iter().any(|child| !child.is_a_label())
}

/// Whether the heading names a release or a batch of work, as "First release" does.
pub fn lists_work(section: &Section) -> bool {
    pattern!(r"(?i-u:\b(?:release|version|mvp|v1|to ?do|work|changes)\b)").is_match(&section.title)
}

/// For a section that lists features, as items or as subsections.
pub fn of_group(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    let mut tasks = of_own_text(section, draft);
    let named_labels = section
        .children
        .iter()
        .filter(|it| it.is_a_label() && it.kind.is_none() && text::words(&it.title).len() <= 8)
        .count();
    for child in &section.children {
        match child.kind {
            Some(Kind::OutOfScope) => rule_out(child, draft),
            Some(Kind::Optional) if !names_a_feature(child) => tasks.extend(put_off(child, draft)),
            Some(Kind::Qualities) => {}
            // The deliverables of a phase are its features again.
            Some(Kind::Scope)
                if child.is_a_label()
                    && !tasks.is_empty()
                    && child.title.contains("eliverables") => {}
            Some(Kind::Criteria) if !tasks.is_empty() => {
                let criteria = child.all().into_iter().flat_map(Section::lines).cloned();
                tasks
                    .last_mut()
                    .into_iter()
                    .for_each(|task| task.criteria.extend(criteria.clone()));
            }
            Some(Kind::Context | Kind::Goals)
                if !may_be_a_feature(child) && !lists_stories(child) =>
            {
                draft.keep_as_context(child.all(), &child.title, Reason::Background)
            }
            Some(Kind::Stories | Kind::Requirements | Kind::Scope | Kind::Criteria) => {
                tasks.extend(of_group(child, draft))
            }
            _ if is_a_group(child)
                || (child.is_a_label() && named_labels < 2 && child.kind.is_none()) =>
            {
                tasks.extend(of_group(child, draft))
            }
            _ => tasks.extend(of_feature(child, &section.title, draft)),
        }
    }
    tasks.iter_mut().for_each(|task| task.done |= section.done);
    tasks
}

/// Whether the heading has a name before its tag, as "Sync (future)" has.
fn names_a_feature(section: &Section) -> bool {
    let name = section.title.split(['(', '（', '[']).next().unwrap_or_default();
    name != section.title && sections::kind_of(name).is_none() && !is_a_group(section)
}

fn lists_stories(section: &Section) -> bool {
    section.items().any(|item| pattern!(r"^(?:(?i-u:as an? )|作为)").is_match(&item.text))
}

/// Among features, "Users" and "Version history" are features too, and "Assumptions" is not.
fn may_be_a_feature(section: &Section) -> bool {
    let is_background = pattern!(
        r"(?i-u:\b(?:overview|introduction|background|summary|context|purpose|risks|mitigation|assumptions|questions|clarifications|entities|edge cases|constraints|dependencies|considerations|current|existing|success|personas?|stack|architecture|technical|glossary)\b)|概述|背景|现状|现有|风险|假设|约束|技术|画像"
    );
    !section.is_a_label() && !is_background.is_match(&section.title)
}

/// Whether a section that has no kind holds several tasks, and is not one itself.
pub fn is_a_group(section: &Section) -> bool {
    if sections::is_one_story(&section.title) || has_criteria(section) {
        return false;
    }
    let stands_alone =
        pattern!(r"^(?:(?i-u:as an? )|作为|[A-Z]{1,4}[-_]?(?:[A-Z]+-)?[0-9]+(?:\.[0-9]+)*[:.： ])");
    let mut outer = section
        .items()
        .filter(|item| Some(item.depth) == section.items().next().map(|first| first.depth));
    let subsections = || section.children.iter().filter(|child| !child.is_a_label());
    let is_an_aspect = pattern!(
        r"^(?:(?i-u:description|details|behaviou?r|examples?|rules|inputs?|outputs?|ui)|.{0,4}(?:描述|说明))$"
    );
    let is_a_stage = pattern!(
        r"^[^A-Za-z\u{4e00}-\u{9fff}]*(?:(?i-u:(?:phase|milestone|sprint|week|tier|priority) [0-9]|P[0-3]\b|(?:high|medium|low) priority)|第.阶段|阶段)"
    );
    is_a_stage.is_match(&section.title)
        || outer.any(|item| {
            item.has_box || (stands_alone.is_match(&item.text) && !item.text.starts_with("AC"))
        })
        || subsections().any(|child| sections::is_one_story(&child.title) || has_criteria(child))
        || (subsections().count() > 1
            && subsections().all(|child| {
                child.kind.is_none_or(|kind| kind == Kind::Optional)
                    && !is_an_aspect.is_match(&child.title)
            }))
}

/// Each outer item of the section's own lists is a task. With no list, its paragraphs serve.
pub fn of_own_text(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    let is_work = section.kind.is_some_and(|kind| !matches!(kind, Kind::Goals | Kind::Scope));
    let named = section.blocks.iter().filter(|block| matches!(block, Block::NamedProse(_))).count();
    let (mut tasks, mut outer) = (Vec::<DraftTask>::new(), None);
    for block in &section.blocks {
        let (text, depth, done, standing) = match block {
            Block::Item(item) => (&item.text, item.depth + 1, item.done, item.standing),
            Block::NamedProse(text) if is_work && named > 1 => {
                (text, 0, false, sections::standing_in(text))
            }
            Block::Prose(text) | Block::NamedProse(text) => {
                outer = outer.filter(|(depth, _)| *depth == 0);
                if sections::standing_in(text) == Some(Kind::OutOfScope) {
                    draft.out_of_scope.push(text.clone());
                }
                continue;
            }
            Block::Heading { .. } => continue,
        };
        let parent = outer.filter(|(outermost, _)| *outermost < depth);
        outer = parent.or(Some((depth, standing)));
        match (parent, tasks.last_mut()) {
            _ if !text.contains(char::is_alphanumeric) => {}
            _ if standing == Some(Kind::OutOfScope) => draft.out_of_scope.push(text.clone()),
            (Some((_, Some(Kind::OutOfScope))), _) => draft.out_of_scope.push(text.clone()),
            (Some(_), Some(task)) => task.criteria.push(text.clone()),
            _ => tasks.push(DraftTask {
                done,
                optional: standing.is_some(),
                ..task(text, &section.title)
            }),
        }
    }
    if tasks.is_empty() { of_sentences(section) } else { tasks }
}

/// The section's own sentences with "must", "shall" or "should".
pub fn of_sentences(section: &Section) -> Vec<DraftTask> {
    let requires =
        pattern!(r"(?i-u:\b(?:must|shall|should)\b|^as an? [ -~]* I want)|必须|应当|需要");
    let wanted = section.paragraphs().filter(|it| sections::standing_in(it).is_none());
    let sentences = wanted
        .flat_map(|it| it.split_inclusive(['。', '；']))
        .flat_map(|part| part.split_inclusive(". "));
    sentences.filter(|it| requires.is_match(it)).map(|it| task(it.trim(), &section.title)).collect()
}

/// One task, whose criteria are what the section says. What it puts off becomes optional tasks.
pub fn of_feature(section: &Section, group: &str, draft: &mut Draft) -> Vec<DraftTask> {
    let mut feature = task(&section.title, group);
    let (mut optional, mut all_done) = (Vec::new(), None);
    // Where the author has listed the criteria, the rest of the section only explains them.
    let parts = if has_criteria(section) { None } else { Some(section) };
    let mut unread: Vec<_> = section.children.iter().rev().chain(parts).collect();
    while let Some(part) = unread.pop() {
        match part.kind.filter(|_| !std::ptr::eq(part, section)) {
            Some(Kind::OutOfScope) => rule_out(part, draft),
            Some(Kind::Optional) => optional.extend(put_off(part, draft)),
            Some(Kind::Context) => {}
            _ => {
                let prose = part.paragraphs().filter(|it| sections::standing_in(it).is_none());
                feature.criteria.extend(prose.cloned());
                let first_item = feature.criteria.len();
                for item in part.items() {
                    match item.standing {
                        Some(Kind::OutOfScope) => draft.out_of_scope.push(item.text.clone()),
                        Some(_) if !item.text.ends_with("(optional)") => {
                            optional.push(DraftTask { optional: true, ..task(&item.text, group) })
                        }
                        _ => {
                            // Authors also use a check mark as the bullet of a criterion.
                            let is_done =
                                item.done && (item.has_box || part.kind != Some(Kind::Criteria));
                            all_done = Some(all_done.unwrap_or(true) && is_done);
                            feature.criteria.extend((!is_done).then(|| item.text.clone()));
                        }
                    }
                }
                // The items under "Ignore files such as:" mean nothing without those words.
                let has_lead_in = part.kind.is_none() && !std::ptr::eq(part, section);
                if has_lead_in && feature.criteria.len() > first_item {
                    let items = feature.criteria.split_off(first_item);
                    feature.criteria.extend(
                        items
                            .chunks(ITEMS_IN_A_CRITERION)
                            .map(|some| format!("{}: {}", part.title, some.join("; "))),
                    );
                }
                if !std::ptr::eq(part, section) {
                    unread.extend(part.children.iter().rev());
                }
            }
        }
    }
    let own_lines =
        || section.lines().map(|line| line.split_once([':', '：']).unwrap_or(("", line)));
    let about_need = pattern!(r"(?i-u:priority|status|phase|release)|优先级|状态");
    let verdicts = || {
        own_lines().filter(|(label, _)| about_need.is_match(label)).map(|(_, value)| value.trim())
    };
    feature.optional = section.kind == Some(Kind::Optional)
        || verdicts().any(|it| sections::standing_of(it).is_some());
    feature.done = section.done || all_done == Some(true) || verdicts().any(sections::says_done);
    // "Requirement 1" says nothing, and its story does.
    let is_only_a_number = pattern!(r"^\p{L}[\p{L} ]{0,15}[ -]?[0-9.]+$").is_match(&section.title);
    if let Some((_, story)) = own_lines().next().filter(|_| is_only_a_number) {
        feature.title = format!("{}: {}", section.title, story.trim());
    }
    [feature].into_iter().chain(optional).collect()
}

/// One task that checks the whole against the section.
pub fn of_whole(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    let mut tasks = of_feature(section, "The whole", draft);
    tasks[0].title = format!("Meet what \"{}\" asks for", section.title);
    tasks.retain(|task| task.optional || task.done || !task.criteria.is_empty());
    tasks
}

fn task(title: &str, section: &str) -> DraftTask {
    DraftTask { title: title.to_owned(), section: section.to_owned(), ..DraftTask::default() }
}
