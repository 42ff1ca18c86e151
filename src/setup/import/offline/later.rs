//! Keeps work that the document may put off out of the required tasks and their checks.
//!
//! The rules for headings and tags have made optional what is sure to be put off. This goes by
//! weaker hints, so a required task has the agent decide about each task that it makes optional.

use std::collections::HashSet;

use super::built::{MAX_LINES_OF_A_TASK, MAX_TO_COMPARE, quoting};
use super::shape::is_a_story;
use super::wording::{self, id_of, is_a_denial};
use crate::model::text::{self, pattern};
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::terms::{Terms, shared, terms};
use crate::setup::import::tree::Section;

const MAX_TERMS_OF_A_NAME: usize = 10;
const MAX_NAMED: usize = 6;
pub const THE_REST: &str =
    "It does all that the requirements want of it now, and no part that they put off or rule out";

/// `due` are the lines of the release that is due. What they name is not put off.
pub fn compare(document: &Section, draft: &mut Draft, due: &[Terms]) {
    make_ruled_out_tasks_optional(draft);
    let later = names_of_later_work(document, draft, due);
    for (index, task) in quoting(&mut draft.tasks).enumerate() {
        let named = if index < MAX_TO_COMPARE { names_in(task, &later) } else { Vec::new() };
        let has_hints = task.criteria.iter().chain([&task.title]).any(|it| hints_at_later(it));
        // A story's criteria are the author's own, and all of them stay.
        if !is_a_story(&task.title) && !sections::is_one_story(&task.title) {
            remove_hinted_criteria(task);
        }
        if !named.is_empty() {
            task.criteria.push(format!("{THE_REST}. See what they say of {}", named.join(", ")));
        } else if has_hints {
            task.criteria.push(THE_REST.to_owned());
        }
    }
}

/// The name and the terms of each thing that the document puts off or rules out.
fn names_of_later_work(document: &Section, draft: &Draft, due: &[Terms]) -> Vec<(String, Terms)> {
    let put_off = draft.tasks.iter().filter(|task| task.optional && !task.done).map(|it| &it.title);
    let is_a_later_release =
        |it: &&Section| it.kind == Some(Kind::Optional) && stages::is_a_release(&it.title);
    let releases = document.all().into_iter().filter(is_a_later_release);
    put_off
        .chain(&draft.out_of_scope)
        .chain(releases.flat_map(Section::paragraphs))
        .map(|line| {
            let name = name_in(line);
            let own = terms(&name);
            (name, own)
        })
        .filter(|(_, own)| (2..=MAX_TERMS_OF_A_NAME).contains(&own.len()))
        .filter(|(_, own)| !due.iter().any(|line| 3 * shared(own, line) >= 2 * own.len()))
        .take(MAX_TO_COMPARE)
        .collect()
}

/// Those of the `later` names that a line of the task resembles, in quotation marks.
fn names_in(task: &DraftTask, later: &[(String, Terms)]) -> Vec<String> {
    let lines = [&task.title].into_iter().chain(&task.criteria).flat_map(|it| it.split("; "));
    let lines: Vec<_> = lines.take(MAX_LINES_OF_A_TASK).map(terms).collect();
    let is_in_the_task = |own: &Terms| {
        lines.iter().any(|line| {
            let count = shared(own, line);
            count > 1 && 3 * count >= 2 * own.len()
        })
    };
    let mut seen = HashSet::new();
    let found = later.iter().filter(|(name, own)| is_in_the_task(own) && seen.insert(name));
    found.take(MAX_NAMED).map(|(name, _)| format!("\"{name}\"")).collect()
}

/// Makes each task optional whose title or section has a hint, and returns their names.
pub fn make_hinted_tasks_optional(
    document: &Section,
    planned: &mut [DraftTask],
    draft: &mut Draft,
) -> Vec<String> {
    let mut after_a_hint = HashSet::new();
    lines_after_a_hint(document, &mut after_a_hint);
    let mut titles = Vec::new();
    for task in quoting(planned) {
        let name = wording::short_title(&task.title).to_owned();
        if hints_at_later(first_clause(&name)) || after_a_hint.contains(&*task.title) {
            task.optional = true;
            draft.leave_out(&name, Reason::MayBePutOff);
            titles.push(name);
        }
    }
    titles
}

/// A hint in a later clause, or in brackets such as "(future: more)", is about that alone.
fn first_clause(line: &str) -> &str {
    pattern!(r"[;；]|\) (?:and|or) |.\([a-z]+: ").split(line).next().unwrap_or_default()
}

/// The phases that are optional only as they follow the MVP, which may be no more than the order of the work.
pub fn put_off_by_order(section: &Section) -> Vec<String> {
    if sections::is_put_off_in_words(&section.title) || section.kind == Some(Kind::OutOfScope) {
        Vec::new()
    } else if section.kind != Some(Kind::Optional) {
        section.children.iter().flat_map(put_off_by_order).collect()
    } else if stages::is_a_release(&section.title) && !stages::names_a_later_version(&section.title)
    {
        vec![section.title.clone()]
    } else {
        Vec::new()
    }
}

/// Takes out each criterion, or item in one, that has a hint.
fn remove_hinted_criteria(task: &mut DraftTask) {
    task.criteria.retain_mut(|criterion| {
        // The first item has the words that lead into the list, and the others mean little without them.
        let mut items = criterion.split("; ");
        let Some(first) = items.next().filter(|it| !hints_at_later(it)) else { return false };
        let wanted: Vec<_> =
            [first].into_iter().chain(items.filter(|it| !hints_at_later(it))).collect();
        *criterion = wanted.join("; ");
        true
    });
}

fn hints_at_later(line: &str) -> bool {
    let as_a_time = pattern!(
        r"(?i-u:(?:^|[(\[]|; )future[:)\]]|\(future [a-z]+\)|\b(?:future|later) (?:phase|release|enhancement)s?\b|\bpost-mvp|(?:^|; )(?:v[2-5]|v1\.[1-9])(?::| [a-z]+ target))|[（(]可?(?:后续|后期|未来|将来|规划中|二期)[)）]|后续(?:版本|迭代)"
    );
    let as_a_verdict = pattern!(
        r"(?i-u:^deferred (?:to|until)\b|\(deferred\b|\bout of scope(?:\.?$| for (?:v[0-9]|(?:the )?mvp|this|now))|^tbd:|\(to be (?:determined|decided)|stretch goal|if time (?:permits|allows)|[(-] ?planned\)|not (?:for|in) (?:the )?(?:mvp|v1)\b|(?:don'?t|do not) implement|not built yet)|暂不(?:实现|开发|做)|时间允许|可选增强"
    );
    as_a_time.is_match(line) || as_a_verdict.is_match(line)
}

/// Gathers all that stands in a section whose heading, or whose opening words about the section itself, have a hint.
fn lines_after_a_hint<'a>(section: &'a Section, lines: &mut HashSet<&'a str>) {
    const MAX_BYTES_OF_AN_OPENING: usize = 200;
    let opening = section.lines().next().filter(|it| {
        it.len() <= MAX_BYTES_OF_AN_OPENING
            && pattern!(r"^(?:(?i-u:(?:deferred|these|this (?:section|feature) is|the following) )|以下|本节)").is_match(it)
            && section.paragraphs().eq([*it])
            && section.all_lines().nth(1).is_some()
    });
    // Other rules have weighed a heading that has a kind or names a release.
    let is_a_name = section.kind.is_none_or(|it| it == Kind::Qualities)
        && !stages::is_a_release(&section.title)
        && !pattern!(r"(?i-u:scope)").is_match(&section.title);
    if !section.title.is_empty()
        && (is_a_name && hints_at_later(&section.title)
            || opening.is_some_and(|it| hints_at_later(it)))
    {
        lines.extend(section.all_lines_and_titles().map(String::as_str));
    } else {
        section.children.iter().for_each(|child| lines_after_a_hint(child, lines));
    }
}

/// A roadmap may list, as a later step, what the scope rules out.
fn make_ruled_out_tasks_optional(draft: &mut Draft) {
    let ruled_out = draft.out_of_scope.iter().take(MAX_TO_COMPARE);
    let ruled_out: Vec<_> = ruled_out.map(|line| terms(line)).collect();
    let mut titles = Vec::new();
    let bare = quoting(&mut draft.tasks).take(MAX_TO_COMPARE).filter(|it| it.criteria.is_empty());
    for task in bare {
        let own = terms(&task.title);
        let is_the_same = |line: &Terms| line.len() > 1 && *line == own;
        task.optional = !is_a_denial(&task.title) && ruled_out.iter().any(is_the_same);
        if task.optional {
            titles.push(task.title.clone());
        }
    }
    titles.iter().for_each(|title| draft.leave_out(title, Reason::PutOff));
}

/// The line from after its id up to its explanation.
fn name_in(line: &str) -> String {
    let line = &line[id_of(line).map_or(0, str::len)..];
    let name = pattern!(r" ?[(（]| [-–—]+ |: |：").split(line).find(|it| text::words(it).len() > 1);
    text::one_line(
        name.unwrap_or_default()
            .trim_start_matches(|c: char| !c.is_alphanumeric() && !c.is_ascii_punctuation()),
        80,
    )
}
