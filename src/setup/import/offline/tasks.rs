//! Turns one section into tasks. What the section rules out or only describes goes into the draft.

use super::wording;
use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::outline::{Block, ListItem};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

/// The plan's section for the tasks that are about the whole product.
pub const THE_WHOLE: &str = "The whole";
const ITEMS_IN_A_CRITERION: usize = 6;
const MAX_BYTES_OF_A_JOINED_ITEM: usize = 150;
const MAX_LINES_OF_A_CHECK: usize = 45;
const MAX_WORDS_OF_A_LABEL: usize = 8;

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
    let first_inner = draft.left_out.len();
    let tasks = of_group(section, draft);
    // Its design is put off with it, so the plan's last task must not check that.
    for (reason, _) in &mut draft.left_out[first_inner..] {
        if *reason == Reason::Background {
            *reason = Reason::PutOff;
        }
    }
    tasks.into_iter().map(|task| DraftTask { optional: true, ..task }).collect()
}

pub fn has_criteria(section: &Section) -> bool {
    section.children.iter().any(|child| child.kind == Some(Kind::Criteria))
}

pub fn has_subsections(section: &Section) -> bool {
    section.children.iter().any(|child| !child.is_a_label())
}

/// Whether the heading names a release or a batch of work, as "First release" does.
pub fn lists_work(section: &Section) -> bool {
    pattern!(r"(?i-u:\b(?:release|version|mvp|v1|to ?do|work|changes|remaining|still|to build)\b)|待[开办实]").is_match(&section.title)
}

/// For a section that lists features, as items or as subsections.
pub fn of_group(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    if lists_fields(section) {
        return of_feature(section, "", draft);
    }
    let mut own = of_own_text(section, draft);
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

/// Whether the section lists tables or fields, which are built together.
pub fn lists_fields(section: &Section) -> bool {
    pattern!(r"(?:(?i-u:\b(?:data models?|schemas?|fields|columns))|字段|数据(?:实体|模型)|表结构) ?(?:[(（].*)?$").is_match(&section.title)
    && section.all().iter().any(|it| it.items().next().is_some())
    && !section.all().iter().any(|it| it.items().any(|item| item.has_box || item.done))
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
                && it.kind.is_none()
                && text::words(&it.title).len() <= MAX_WORDS_OF_A_LABEL
        })
        .count();
    let has_stories =
        section.children.iter().any(|it| !it.is_a_label() && sections::is_one_story(&it.title));
    for child in &section.children {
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
            _ if describes_people_or_tools(child) => {
                draft.keep_as_context(child.all(), &child.title, Reason::Background)
            }
            // The deliverables of a phase are its features again.
            Some(Kind::Scope)
                if child.is_a_label()
                    && !tasks.is_empty()
                    && child.title.contains("eliverables") => {}
            Some(Kind::Criteria) if !tasks.is_empty() => {
                if let Some(task) = tasks.last_mut() {
                    task.criteria.extend(child.all_lines().cloned());
                }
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
    for task in &mut tasks {
        task.done |= section.done;
        // A sentence that leads into a list is no name for a section of the plan.
        if task.section.split_whitespace().count() > MAX_WORDS_OF_A_LABEL {
            task.section.clone_from(&section.title);
        }
    }
    tasks
}

/// Whether `label` leads into a list that describes a feature which has subsections too.
fn is_a_detail_of(feature: &Section, label: &Section) -> bool {
    label.is_a_label()
        && feature.kind.is_none()
        && has_subsections(feature)
        && !lists_tasks(feature)
        && !lists_tasks(label)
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

/// Whether the heading has a name of its own, as "Sync (future)" has.
fn names_a_feature(section: &Section) -> bool {
    let name = section.title.split(['(', '（', '[']).next().unwrap_or_default();
    sections::kind_of(name).is_none() && !is_a_group(section)
}

pub fn describes_people_or_tools(section: &Section) -> bool {
    pattern!(
        r"(?i-u:personas?(?:$|:| [0-9(])|\b(?:primary|secondary|target) (?:users?|audience)$)|(?:目标用户|用户画像)$|^用户分层|^(?:(?i-u:tech(?:nology|nical)? stack)|技术(?:栈|架构))"
    )
    .is_match(&section.title)
        && !lists_stories(section)
}

fn lists_stories(section: &Section) -> bool {
    section.items().any(|item| pattern!(r"^(?:(?i-u:as an? )|作为)").is_match(&item.text))
}

/// Among features, "Users" and "Version history" are features too, and "Assumptions" is not.
fn may_be_a_feature(section: &Section) -> bool {
    let is_background = pattern!(
        r"(?i-u:\b(?:overview|introduction|background|summary|context|purpose|risks|mitigation|assumptions|questions|clarifications|entities|edge cases|constraints|dependencies|considerations|current|existing|success|personas?|stack|architecture|technical|glossary|user flows?|data models?|timeline|demo|extensibility|key metrics|kpis|^examples?)\b)|^示例|概述|背景|现状|现有|风险|假设|约束|技术|画像"
    );
    !section.is_a_label() && !is_background.is_match(&section.title)
}

/// Whether a section that has no kind holds several tasks, and is not one itself.
pub fn is_a_group(section: &Section) -> bool {
    if sections::is_one_story(&section.title) || has_criteria(section) || lists_fields(section) {
        return false;
    }
    let subsections = || section.children.iter().filter(|child| !child.is_a_label());
    let is_an_aspect = pattern!(
        r"^(?:(?i-u:description|details|behaviou?r|examples?|rules|inputs?|outputs?|ui)|.{0,4}(?:描述|说明|示例)|输入|输出|逻辑|内容)$"
    );
    let is_a_feature = |child: &Section| {
        child.kind.is_none_or(|kind| kind == Kind::Optional) && !is_an_aspect.is_match(&child.title)
    };
    // Several labels of its own describe one feature, whose subsections are its details.
    let has_labels = section.children.iter().filter(|child| child.is_a_label()).count() > 1;
    // A subsection such as "Goal" describes its parent, even if the criteria stand under it.
    let has_a_goal = subsections()
        .next()
        .is_some_and(|it| it.kind == Some(Kind::Goals) || is_an_aspect.is_match(&it.title));
    lists_tasks(section)
        || subsections().any(|child| {
            sections::is_one_story(&child.title) || (has_criteria(child) && !has_a_goal)
        })
        || (subsections().count() > 1 && subsections().all(is_a_feature) && !has_labels)
}

/// Whether the section's own items are tasks, and not the details of one feature.
fn lists_tasks(section: &Section) -> bool {
    let stands_alone =
        pattern!(r"^(?:(?i-u:as an? )|作为|[A-Z]{1,4}[-_]?(?:[A-Z]+-)*[0-9]+(?:\.[0-9]+)*[:.： ])");
    let has_an_id = |text: &str| stands_alone.is_match(text) && !text.starts_with("AC");
    let depth = section.items().next().map(|first| first.depth);
    stages::is_a_stage(&section.title)
        || (is_an_epic(section) && section.has_named_paragraphs())
        || section.children.iter().filter(|it| it.is_a_label() && has_an_id(&it.title)).count() > 1
        || section
            .items()
            .filter(|item| Some(item.depth) == depth)
            .any(|item| item.has_box || has_an_id(&item.text))
}

pub fn is_an_epic(section: &Section) -> bool {
    pattern!(r"^\P{L}*(?i-u:epic)(?-u:\b)").is_match(&section.title)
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
            (Some(_), Some(task)) if own.optional && gives_a_rank(text) => task.optional = true,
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
    if tasks.is_empty() { of_sentences(section) } else { tasks }
}

fn gives_a_rank(line: &str) -> bool {
    pattern!(r"^(?:(?i-u:priority)|优先级)[:：]").is_match(line)
}

/// Among a feature's details, "Phone (optional)" is an input that a user may leave blank.
fn is_an_optional_input(detail: &str) -> bool {
    pattern!(r"[(（](?:(?i-u:optional)|可选)[)）]").is_match(detail)
}

/// A list's items as criteria. What is indented under a line that ends in a colon joins that line.
fn as_criteria(items: &[&ListItem]) -> Vec<String> {
    let (mut criteria, mut rest) = (Vec::new(), items);
    while let [item, after @ ..] = rest {
        let leads_in = item.text.ends_with([':', '：']);
        let inner = after.iter().take_while(|it| leads_in && it.depth > item.depth).count();
        let details: Vec<_> = after[..inner].iter().map(|it| it.text.clone()).collect();
        if details.is_empty() && wording::says_something_to_check(&item.text) {
            criteria.push(item.text.clone());
        }
        criteria.extend(with_lead_in(item.text.trim_end_matches([':', '：']), &details));
        rest = &after[inner..];
    }
    criteria
}

/// The items under "Ignore files such as:" mean nothing without those words.
fn with_lead_in(lead_in: &str, items: &[String]) -> Vec<String> {
    let are_short = items.iter().all(|item| item.len() <= MAX_BYTES_OF_A_JOINED_ITEM);
    let chunks = items.chunks(if are_short { ITEMS_IN_A_CRITERION } else { 1 });
    let join = |some: &[String]| some.join("; ").replace(":; ", ": ").replace(".; ", "; ");
    chunks.map(|some| format!("{lead_in}: {}", join(some))).collect()
}

/// The section's own sentences with "must", "shall" or "should".
pub fn of_sentences(section: &Section) -> Vec<DraftTask> {
    let requires =
        pattern!(r"(?i-u:\b(?:must|shall|should)\b|^as an? [ -~]* I want)|必须|应当|需要");
    let wanted = section.paragraphs().filter(|it| sections::standing_in(it).is_none());
    let sentences = wanted
        .flat_map(|it| it.split_inclusive(['。', '；']))
        .flat_map(|part| part.split_inclusive(". "));
    // "Must Have" is the name of a rank, and asks for nothing.
    let rank = pattern!(r"(?:Must|Should)[ -]Have|(?i-u:(?:must|should)-have)");
    let demands = sentences.filter(|it| requires.is_match(&rank.replace_all(it, "")));
    demands.map(|it| task(it.trim(), &section.title)).collect()
}

/// One task, whose criteria are what the section says. What it puts off becomes optional tasks.
pub fn of_feature(section: &Section, group: &str, draft: &mut Draft) -> Vec<DraftTask> {
    let mut feature = task(&section.title, group);
    let (mut optional, mut all_done) = (Vec::new(), None);
    let can_be_checked = pattern!(r"(?i-u:criteria)|标准");
    let mut unread = vec![section];
    while let Some(part) = unread.pop() {
        let is_inner = !std::ptr::eq(part, section);
        match part.kind.filter(|_| is_inner) {
            Some(Kind::OutOfScope) => rule_out(part, draft),
            Some(Kind::Optional) => optional.extend(put_off(part, draft)),
            Some(Kind::Context)
                if !can_be_checked.is_match(&part.title)
                    && !sections::describes_the_design(&part.title) =>
            {
                unread.extend(part.children.iter().rev().filter(|it| it.is_a_label()))
            }
            _ => {
                // Where the author has listed the criteria, the opening paragraphs only explain them.
                if is_inner || !has_criteria(section) {
                    let prose = part.paragraphs().filter(|it| sections::standing_in(it).is_none());
                    feature.criteria.extend(prose.cloned());
                }
                let mut open = Vec::new();
                for item in part.items() {
                    match item.standing {
                        Some(Kind::OutOfScope) => draft.out_of_scope.push(item.text.clone()),
                        Some(_)
                            if section.kind != Some(Kind::Optional)
                                && !is_an_optional_input(&item.text) =>
                        {
                            optional.push(DraftTask { optional: true, ..task(&item.text, group) })
                        }
                        _ => {
                            // Authors also use a check mark as the bullet of a criterion.
                            let is_done =
                                item.done && (item.has_box || part.kind != Some(Kind::Criteria));
                            all_done = Some(all_done.unwrap_or(true) && is_done);
                            if !is_done {
                                open.push(item);
                            }
                        }
                    }
                }
                let criteria = as_criteria(&open);
                let has_lead_in = is_inner && part.kind.is_none();
                feature.criteria.extend(if has_lead_in {
                    with_lead_in(&part.title, &criteria)
                } else {
                    criteria
                });
                unread.extend(part.children.iter().rev());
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

/// One task that checks the whole against the section, or one for each part of a long section.
pub fn of_whole(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    let is_long = section.all_lines().count() > MAX_LINES_OF_A_CHECK;
    let is_a_part = |it: &Section| {
        !it.is_a_label() && !matches!(it.kind, Some(Kind::Optional | Kind::OutOfScope))
    };
    if is_long
        && section.items().next().is_none()
        && has_subsections(section)
        && section.children.iter().all(is_a_part)
    {
        return section.children.iter().flat_map(|part| of_whole(part, draft)).collect();
    }
    let mut tasks = of_feature(section, THE_WHOLE, draft);
    tasks[0].title = format!("Meet what \"{}\" asks for", section.title);
    tasks.retain(|task| task.optional || task.done || !task.criteria.is_empty());
    tasks
}

fn task(title: &str, section: &str) -> DraftTask {
    DraftTask { title: title.to_owned(), section: section.to_owned(), ..DraftTask::default() }
}
