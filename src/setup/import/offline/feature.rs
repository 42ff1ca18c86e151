//! Turns a section that describes one thing into one task, whose criteria are what it says.

use super::gaps;
use super::quote::{demands_in_prose, of_sentences, rule_out, task};
use super::reading::{self, THE_WHOLE};
use super::shape::{
    has_criteria, has_subsections, is_a_pitch, is_an_alternative, is_for_reference, lists_fields,
    names_a_feature,
};
use super::wording::{self, is_an_optional_input};
use crate::model::text::pattern;
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::outline::ListItem;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

const ITEMS_IN_A_CRITERION: usize = 6;
const MAX_BYTES_OF_A_JOINED_ITEM: usize = 150;
const MAX_LINES_OF_A_TOPIC: usize = 20;
const MAX_LINES_OF_A_CHECK: usize = 45;

/// One task, whose criteria are what the section says. What it puts off becomes optional tasks.
pub fn of_feature(section: &Section, group: &str, draft: &mut Draft) -> Vec<DraftTask> {
    of_feature_without(|_| false, section, group, draft)
}

/// As [`of_feature`], less the subsections that `stands_apart` picks.
fn of_feature_without(
    stands_apart: impl Fn(&Section) -> bool,
    section: &Section,
    group: &str,
    draft: &mut Draft,
) -> Vec<DraftTask> {
    let mut lines = Lines::default();
    let can_be_checked = pattern!(r"(?i-u:criteria)|标准");
    let mut unread = vec![section];
    while let Some(part) = unread.pop() {
        let is_inner = !std::ptr::eq(part, section);
        match part.kind.filter(|_| is_inner) {
            Some(Kind::OutOfScope) => rule_out(part, draft),
            Some(Kind::Optional) => lines.put_off_whole(part, group, draft),
            _ if is_inner && part.done => lines.has_a_finished_part = true,
            Some(Kind::Context)
                if !lists_fields(section)
                    && !can_be_checked.is_match(&part.title)
                    && !sections::describes_the_design(&part.title) =>
            {
                // Only under another label may a label be a part of the feature.
                if part.is_a_label() {
                    unread.extend(part.children.iter().rev());
                }
            }
            None if is_inner && is_a_pitch(part) && part.children.is_empty() => {}
            _ => {
                // Where the author has listed the criteria, the opening paragraphs only explain them.
                if is_inner || !has_criteria(section) {
                    lines.read_paragraphs(part, group, draft);
                }
                let criteria = as_criteria(&lines.open_items(part, section, group, draft));
                let has_lead_in = is_inner && part.kind.is_none();
                lines.criteria.extend(if has_lead_in {
                    with_lead_in(&part.title, &criteria)
                } else {
                    criteria
                });
                unread
                    .extend(part.children.iter().rev().filter(|it| is_inner || !stands_apart(it)));
            }
        }
    }
    lines.into_tasks(section, group)
}

/// What a feature's section, and the sections inside it, have said so far.
#[derive(Default)]
struct Lines {
    criteria: Vec<String>,
    put_off: Vec<DraftTask>,
    /// `None` until there is an item that is wanted now.
    are_all_items_done: Option<bool>,
    has_a_finished_part: bool,
}

impl Lines {
    /// A part with a name of its own is one optional task. One such as "Future" has one for each line.
    fn put_off_whole(&mut self, part: &Section, group: &str, draft: &mut Draft) {
        draft.leave_out(&part.title, Reason::PutOff);
        let optional = |line: &String| DraftTask { optional: true, ..task(line, group) };
        if names_a_feature(part) {
            let criteria = part.all_lines().cloned().collect();
            self.put_off.push(DraftTask { criteria, ..optional(&part.title) });
        } else {
            self.put_off.extend(part.all_lines().map(optional));
        }
    }

    fn read_paragraphs(&mut self, part: &Section, group: &str, draft: &mut Draft) {
        for paragraph in part.paragraphs() {
            match sections::standing_in(paragraph) {
                Some(Kind::OutOfScope) => draft.out_of_scope.push(paragraph.clone()),
                Some(_) if !is_an_optional_input(paragraph) && !stages::gives_a_rank(paragraph) => {
                    self.put_off.push(DraftTask { optional: true, ..task(paragraph, group) })
                }
                _ => self.criteria.push(paragraph.clone()),
            }
        }
    }

    /// Returns the items of a part of the `feature` that are still to be met, and notes the others.
    fn open_items<'a>(
        &mut self,
        part: &'a Section,
        feature: &Section,
        group: &str,
        draft: &mut Draft,
    ) -> Vec<&'a ListItem> {
        let mut open = Vec::new();
        for item in part.items() {
            match item.standing {
                Some(Kind::OutOfScope) => draft.out_of_scope.push(item.text.clone()),
                Some(_)
                    if feature.kind != Some(Kind::Optional)
                        && !is_an_optional_input(&item.text) =>
                {
                    self.put_off.push(DraftTask { optional: true, ..task(&item.text, group) })
                }
                _ => {
                    // Authors also use a check mark as the bullet of a criterion.
                    let is_done = item.done && (item.has_box || part.kind != Some(Kind::Criteria));
                    self.are_all_items_done =
                        Some(self.are_all_items_done.unwrap_or(true) && is_done);
                    if !is_done {
                        open.push(item);
                    }
                }
            }
        }
        open
    }

    /// The feature's task, and after it the tasks for what it puts off.
    fn into_tasks(self, section: &Section, group: &str) -> Vec<DraftTask> {
        let own_lines =
            || section.lines().map(|line| line.split_once([':', '：']).unwrap_or(("", line)));
        let about_need = pattern!(r"(?i-u:priority|status|phase|release)|优先级|状态");
        let verdicts = || {
            own_lines()
                .filter(|(label, _)| about_need.is_match(label))
                .map(|(_, value)| value.trim())
        };
        let is_a_status = pattern!(r"^(?:(?i-u:status)|状态)[:：]");
        let asks_for_nothing = self.criteria.is_empty() && self.are_all_items_done.is_none();
        // The ticks of one list do not speak for a long description around it.
        let has_much_prose = self.criteria.len() > MAX_LINES_OF_A_TOPIC / 2 && !section.has_boxes();
        let done = section.done
            || (self.are_all_items_done == Some(true)
                && !demands_in_prose(section)
                && !has_much_prose)
            || (asks_for_nothing && self.has_a_finished_part)
            || section.items().any(|it| it.done && is_a_status.is_match(&it.text))
            || verdicts().any(sections::says_done);
        let optional = section.kind == Some(Kind::Optional)
            || (asks_for_nothing && !done && !self.put_off.is_empty())
            || verdicts().any(|it| sections::standing_of(it).is_some());
        let mut feature =
            DraftTask { criteria: self.criteria, done, optional, ..task(&section.title, group) };
        // "Requirement 1" says nothing, and its story does.
        let is_only_a_number =
            pattern!(r"^\p{L}[\p{L} ]{0,15}[ -]?[0-9.]+$").is_match(&section.title);
        if let Some((_, story)) = own_lines().next().filter(|_| is_only_a_number) {
            feature.title = format!("{}: {}", section.title, story.trim());
            feature.optional |= sections::standing_of(story.trim()).is_some();
        }
        [feature].into_iter().chain(self.put_off).collect()
    }
}

/// Which of a document's subjects are quoted. A task has the agent read each of the others.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Quoted {
    #[default]
    All,
    OnlyClearWork,
}

/// One task for a section with a name of its own. A long one has a task for each subsection too.
pub fn of_topic(
    section: &Section,
    group: &str,
    quoted: Quoted,
    draft: &mut Draft,
) -> Vec<DraftTask> {
    let is_long = section.all_lines().count() > MAX_LINES_OF_A_TOPIC;
    let stands_apart = |it: &Section| {
        is_long
            && !it.is_a_label()
            && it.kind.is_none()
            && !is_a_pitch(it)
            && !is_for_reference(it)
            && !is_an_alternative(it)
            && !lists_fields(section)
    };
    let mut tasks = of_feature_without(stands_apart, section, group, draft);
    // One sentence above its subsections only introduces them.
    let only_introduces =
        section.children.iter().any(stands_apart) && of_sentences(section).is_empty();
    let least = if only_introduces { 2 } else { 1 };
    tasks.retain(|task| task.optional || task.done || task.criteria.len() >= least);
    if let Some(own) = tasks.first_mut().filter(|it| !it.optional && !it.done)
        && quoted == Quoted::OnlyClearWork
        && !gaps::is_clearly_work(&format!("{group}: {}", section.title), &own.criteria)
    {
        *own = reading::of_sections(&[&section.title], group);
    }
    for child in section.children.iter().filter(|it| stands_apart(it)) {
        tasks.extend(of_topic(child, &section.title, quoted, draft));
    }
    tasks.iter_mut().for_each(|task| task.done |= section.done);
    tasks
}

/// One task that checks the whole against the section, or one for each part of a long section.
pub fn of_whole(section: &Section, draft: &mut Draft) -> Vec<DraftTask> {
    let is_long = section.all_lines().count() > MAX_LINES_OF_A_CHECK;
    let is_a_part = |it: &Section| !it.is_a_label() && !it.is_set_aside();
    if is_long
        && section.items().next().is_none()
        && has_subsections(section)
        && section.children.iter().all(is_a_part)
    {
        let is_work = |it: &&Section| {
            sections::likely_kind_of(&it.title) != Some(Kind::Context)
                || sections::describes_the_design(&it.title)
        };
        return section
            .children
            .iter()
            .filter(is_work)
            .flat_map(|part| of_whole(part, draft))
            .collect();
    }
    let mut tasks = of_feature(section, THE_WHOLE, draft);
    tasks[0].title = format!("Meet what \"{}\" asks for", section.title);
    // A section with no lines has code or a picture, which the agent reads for itself.
    let has_no_lines = section.all_lines().next().is_none();
    tasks.retain(|task| task.optional || task.done || has_no_lines || !task.criteria.is_empty());
    tasks
}

/// A list's items as criteria. What is indented under a line that ends in a colon joins that line.
pub fn as_criteria(items: &[&ListItem]) -> Vec<String> {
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
pub fn with_lead_in(lead_in: &str, items: &[String]) -> Vec<String> {
    let are_short = items.iter().all(|item| item.len() <= MAX_BYTES_OF_A_JOINED_ITEM);
    let chunks = items.chunks(if are_short { ITEMS_IN_A_CRITERION } else { 1 });
    let join = |some: &[String]| some.join("; ").replace(":; ", ": ").replace(".; ", "; ");
    chunks.map(|some| format!("{lead_in}: {}", join(some))).collect()
}
