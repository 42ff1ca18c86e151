//! Reads a Markdown checklist.
//!
//! A task that is missed makes a plan look finished, so boxes are found more freely than GFM finds
//! them: at any indent, in headings and in tables, and with any mark. The Markdown parser only says
//! where the headings, fences and comments are.

mod boxes;
mod formats;
mod legends;
mod order;
mod outline;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use pulldown_cmark::HeadingLevel;

use self::formats::Entry;
use self::outline::{Heading, is_optional};
use super::{ChecklistExtras, ChecklistItem, Plan, Task};
use crate::model::text::{self, pattern};

const MAX_TITLE_CHARS: usize = 500;

/// A heading, with what it says of the boxes under it.
struct Section {
    heading: Heading,
    line: usize,
    is_optional: bool,
    is_a_task: bool,
}

pub fn parse(source: &str, optional_headings: &[String]) -> Plan {
    let source = &text::as_typed(source);
    let plan = read(source, optional_headings);
    let unfenced =
        outline::without_outer_fence(source).map(|inner| read(&inner, optional_headings));
    unfenced.filter(|inner| inner.tasks.len() > plan.tasks.len()).unwrap_or(plan)
}

fn read(source: &str, optional_headings: &[String]) -> Plan {
    let (headings, hidden) = outline::outline(source);
    let (entries, task_headings) =
        entries(&outline::blank_out(source, &hidden), headings, optional_headings);
    let read_lines: HashSet<_> = entries.iter().map(|entry| entry.task.line).collect();
    let is_passed_over = |(number, line): &(usize, &str)| {
        line.contains("[ ]") && !read_lines.contains(number) && boxes::looks_like_a_task(line)
    };
    let passed_over =
        (1..).zip(source.lines()).filter(is_passed_over).map(|(number, _)| number).collect();
    let mut tasks = formats::tasks(entries, task_headings);
    order::set_stages(&mut tasks, hidden.iter().map(|range| &source[range.clone()]));
    let mut extras = ChecklistExtras { passed_over, ..ChecklistExtras::default() };
    if tasks.iter().any(|task| !task.item.steps.is_empty()) {
        (extras.gates, extras.has_unquoted_gate) = formats::validation_commands(source);
    }
    Plan { tasks, metadata: None, extras }
}

/// Returns every box that is not a legend's, with where it stands, and the headings that name a task.
fn entries(
    visible: &str,
    headings: Vec<Heading>,
    optional_headings: &[String],
) -> (Vec<Entry>, Vec<Task>) {
    let optional_phrases: Vec<_> = optional_headings.iter().map(|h| text::words(h)).collect();
    let has_one_h1 =
        headings.iter().filter(|heading| heading.level == HeadingLevel::H1).count() == 1;
    let title = headings.first().filter(|first| first.level == HeadingLevel::H1 && has_one_h1);
    let title_at = title.map(|title| title.start);
    let lines: Vec<_> = visible.split_inclusive('\n').collect();
    let mut checkboxes: Vec<_> = lines.iter().map(|line| boxes::on_line(line)).collect();
    legends::remove(&mut checkboxes, &lines);
    let titles = || checkboxes.iter().flatten().map(|it| &*it.title);
    let is_spec_kit = formats::is_spec_kit(titles());
    let is_other_tools = is_spec_kit || formats::is_numbered(titles());
    let mut task_headings = Vec::new();

    let (mut headings, mut enclosing) = (headings.into_iter().peekable(), Vec::<Section>::new());
    let (mut entries, mut line_end) = (Vec::<Entry>::new(), 0);
    // The entries that a sub-item on the next line could belong to: each one's indent and index.
    let mut parents: Vec<(usize, usize)> = Vec::new();
    for (number, (line, checkbox)) in (1..).zip(lines.into_iter().zip(checkboxes)) {
        line_end += line.len();
        let indent = line.len() - line.trim_start().len();
        if let Some(command) = gate_on(line) {
            let parent = parents.iter().rfind(|(outer, _)| *outer < indent).or(parents.last());
            if let Some((_, index)) = parent {
                entries[*index].task.add_gate(command);
            }
            continue;
        }
        while let Some(heading) = headings.next_if(|heading| heading.start < line_end) {
            parents.clear();
            enclosing.retain(|outer| outer.heading.level < heading.level);
            // Neither "### [ ] Add an optional flag" nor "# Future Bank" says anything about a section.
            let names_a_section = checkbox.is_none() && Some(heading.start) != title_at;
            let is_a_task = names_a_section
                && !is_spec_kit
                && formats::is_task_heading(&heading.title)
                && !enclosing.iter().any(|outer| outer.is_a_task);
            let title = if is_spec_kit {
                formats::without_template_mark(&heading.title)
            } else {
                &heading.title
            };
            let says_so =
                if is_other_tools || is_a_task { outline::is_tagged_optional } else { is_optional };
            let is_optional = names_a_section && says_so(title, &optional_phrases);
            if is_a_task {
                let section =
                    enclosing.last().map(|outer| text::one_line(&outer.heading.title, 200));
                let required = !is_optional && !enclosing.iter().any(|outer| outer.is_optional);
                task_headings.push(Task {
                    title: text::one_line(&heading.title, MAX_TITLE_CHARS),
                    section,
                    line: number,
                    required,
                    ..Task::default()
                });
            }
            enclosing.push(Section { heading, line: number, is_optional, is_a_task });
        }
        let Some(checkbox) = checkbox else { continue };
        let name = |section: &Section| text::one_line(&section.heading.title, 200);
        let section = enclosing.last().map(name);
        if legends::is_entry_by_its_words(&checkbox, section.as_deref().unwrap_or_default())
            || (is_spec_kit && checkbox.mark == "P")
        {
            continue;
        }
        parents.retain(|(outer, _)| *outer < indent);
        let parent = parents.last().map(|(_, index)| *index);
        let is_starred =
            checkbox.is_starred || parent.is_some_and(|index| entries[index].is_starred);
        let under = enclosing.iter().find(|section| section.is_a_task).map(|section| section.line);
        let task = Task {
            title: text::one_line(&checkbox.title, MAX_TITLE_CHARS),
            done: checkbox.is_done(),
            required: !is_starred && !enclosing.iter().any(|section| section.is_optional),
            section,
            line: number,
            item: ChecklistItem { is_ticked: checkbox.is_done(), ..ChecklistItem::default() },
            ..Task::default()
        };
        parents.push((indent, entries.len()));
        entries.push(Entry { task, parent, is_starred, under });
    }
    (entries, task_headings)
}

/// Returns the command of a line such as ``- gate: `make test` ``.
fn gate_on(line: &str) -> Option<&str> {
    if !line.contains('`') {
        return None;
    }
    let item = pattern!(r"(?i-u)^\s*(?:[-*+]\s+)?\**gate\**\s*:\**\s*(`+)").captures(line)?;
    let (command, _) = line[item[0].len()..].split_once(&item[1])?;
    Some(command.trim()).filter(|command| !command.is_empty())
}

/// Ticks or unticks the box of each of these tasks of the checklist. No other byte changes.
pub fn set_done(bytes: &[u8], tasks: &[&Task], done: bool) -> Vec<u8> {
    let source = text::decode_exactly(bytes);
    let lines: Vec<_> = pattern!(r"[^\r\n]*(?:\r\n|\r|\n|$)").find_iter(&source).collect();
    let edit = |task: &&Task| {
        let line = lines.get(task.line - 1)?;
        if task.item.has_no_box {
            let end = line.start() + line.as_str().trim_end().len();
            return Some((end..end, " [x]".to_owned()));
        }
        let mut marks = pattern!(r"\[([^\[\]]{0,20})\]").captures_iter(line.as_str());
        let is_wanted = |mark: &str| {
            if done { boxes::is_mark(mark) && !boxes::is_done(mark) } else { boxes::is_done(mark) }
        };
        let mark = marks.find(|found| is_wanted(&found[1]))?.get(1)?;
        let range = line.start() + mark.start()..line.start() + mark.end();
        Some((range, if done { "x" } else { " " }.to_owned()))
    };
    let boxes = tasks.iter().flat_map(|task| match &task.item.steps[..] {
        [] => vec![*task],
        steps => steps.iter().filter(|step| step.required || !task.required || !done).collect(),
    });
    text::splice(
        bytes,
        boxes.filter(|task| task.item.is_ticked != done).filter_map(|task| edit(&task)).collect(),
    )
}
