//! What the plans of spec-kit, Kiro, OpenSpec and ralphex mean beyond their boxes. Each is told by
//! its contents.

use std::collections::HashSet;

use crate::model::plan::{Task, TaskKind};
use crate::model::settings::Gate;
use crate::model::text::{self, pattern};

/// One box, and where it stands.
pub struct Entry {
    pub task: Task,
    /// The index of the entry that it is indented under.
    pub parent: Option<usize>,
    pub is_starred: bool,
    /// The line of the heading, such as "Task 1: Totals", of which it is a step.
    pub under: Option<usize>,
}

pub fn is_task_heading(title: &str) -> bool {
    pattern!(r"^(?i-u:task|iteration) [0-9][0-9a-z.]* ?[:：]").is_match(title)
}

pub fn is_spec_kit<'a>(titles: impl Iterator<Item = &'a str>) -> bool {
    let (with_id, all) = titles.fold((0, 0), |(with_id, all), title| {
        (with_id + usize::from(spec_kit_id(title).is_some()), all + 1)
    });
    with_id > 0 && 2 * with_id >= all
}

/// Whether most titles begin with a number, and some with one such as `2.1`.
pub fn is_numbered<'a>(titles: impl Iterator<Item = &'a str>) -> bool {
    let numbers: Vec<_> = titles.map(number).collect();
    2 * numbers.iter().flatten().count() > numbers.len()
        && numbers.iter().flatten().any(|it| it.contains('.'))
}

/// Spec-kit's template marks its tests as optional, and the tests that a plan then lists are wanted.
pub fn without_template_mark(heading: &str) -> &str {
    let mark = pattern!(r"(?i-u:\btests?\b).*?((?i-u:optional))|[(（] ?(OPTIONAL ?[-–—,:])")
        .captures(heading);
    mark.and_then(|it| it.get(1).or(it.get(2))).map_or(heading, |mark| &heading[..mark.start()])
}

/// `headings` are tasks only if one of them has boxes under it.
pub fn tasks(mut entries: Vec<Entry>, mut headings: Vec<Task>) -> Vec<Task> {
    mark_parents(&mut entries);
    let mut tasks = Vec::<Task>::new();
    for Entry { task, under, .. } in entries {
        match under.and_then(|line| headings.binary_search_by_key(&line, |it| it.line).ok()) {
            Some(index) => {
                task.gate.iter().for_each(|command| headings[index].add_gate(command));
                headings[index].item.steps.push(task);
            }
            None => tasks.push(task),
        }
    }
    if headings.iter().any(|heading| !heading.item.steps.is_empty()) {
        headings.iter_mut().for_each(|it| it.item.has_no_box = it.item.steps.is_empty());
        tasks.append(&mut headings);
        tasks.sort_by_key(|task| task.line);
    }
    for (position, task) in (1..).zip(&mut tasks) {
        task.id = format!("{position}");
        let steps = &task.item.steps;
        if !steps.is_empty() {
            task.required = steps.iter().any(|step| step.required);
            task.done = steps.iter().all(|step| step.done || (task.required && !step.required));
        }
        if task.item.kind == TaskKind::Work && is_checkpoint(&task.title) {
            task.item.kind = TaskKind::Checkpoint;
        }
    }
    take_own_ids(&mut tasks);
    tasks
}

fn is_checkpoint(title: &str) -> bool {
    title.starts_with(|c: char| c.is_ascii_digit())
        && pattern!(
            r"^[0-9][0-9.]* (?:(?i-u:final )|最终)?(?:(?i-u:checkpoint)|检查点)(?:$| ?[-–—:：(])"
        )
        .is_match(title)
}

/// In Kiro's numbering, "2." with a required "2.1" under it is done when those children are.
fn mark_parents(entries: &mut [Entry]) {
    // Children come after their parent, so each is settled before it is counted.
    for index in (0..entries.len()).rev() {
        let Entry { task: child, parent: Some(parent), .. } = &entries[index] else { continue };
        let (parent, child_is_done) = (*parent, child.done);
        let extends = |(own, outer): (&str, &str)| {
            own.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'))
        };
        if child.required
            && number(&child.title).zip(number(&entries[parent].task.title)).is_some_and(extends)
        {
            let parent = &mut entries[parent].task;
            parent.done = child_is_done && (parent.done || parent.item.kind != TaskKind::Parent);
            parent.item.kind = TaskKind::Parent;
        }
    }
}

/// The `2` of "2. Totals", or the `2.1` of "2.1 Add the sum".
pub fn number(title: &str) -> Option<&str> {
    let (first, _) =
        title.split_once(' ').filter(|_| title.starts_with(|c: char| c.is_ascii_digit()))?;
    let is_number = first.contains('.') && first.chars().all(|c| c.is_ascii_digit() || c == '.');
    is_number.then(|| first.trim_end_matches('.'))
}

fn spec_kit_id(title: &str) -> Option<&str> {
    if !title.starts_with(['T', 't', '[', '`']) {
        return None;
    }
    Some(pattern!(r"(?-u)^[\[`]?([Tt][0-9]{2,}[a-z]?)\b").captures(title)?.get(1)?.as_str())
}

/// A title that begins with `T010` gives its task that id. So does `2.1`, in a plan that is numbered so.
fn take_own_ids(tasks: &mut [Task]) {
    let is_numbered = is_numbered(tasks.iter().map(|task| &*task.title));
    let mut taken = HashSet::new();
    for task in tasks.iter_mut() {
        let id = spec_kit_id(&task.title).or(number(&task.title).filter(|_| is_numbered));
        if let Some(id) = id.filter(|id| taken.insert((*id).to_owned())) {
            (task.id, task.item.has_own_id) = (id.to_owned(), true);
        }
    }
    for task in tasks.iter_mut().filter(|task| !task.item.has_own_id && taken.contains(&task.id)) {
        task.id.insert(0, '#');
    }
}

/// Returns the commands under "Validation Commands", and whether an item there has none in backticks.
pub fn validation_commands(source: &str) -> (Vec<Gate>, bool) {
    let is_heading = |line: &str| pattern!(r"(?i-u)^#+ *validation +commands?\b").is_match(line);
    let (mut commands, mut has_unquoted, mut in_fence) = (Vec::<String>::new(), false, false);
    let mut is_continued = false;
    for line in source.lines().map(str::trim).skip_while(|line| !is_heading(line)).skip(1) {
        if line.starts_with("```") || line.starts_with("~~~") {
            in_fence = !in_fence;
        } else if in_fence && !line.is_empty() && !line.starts_with('#') {
            let earlier = commands.pop_if(|_| is_continued).unwrap_or_default();
            is_continued = line.ends_with('\\');
            commands.push(earlier + line.trim_start_matches("$ ").trim_end_matches('\\'));
        } else if !in_fence && line.starts_with('#') {
            break;
        } else if !in_fence && pattern!(r"^(?:[-*+] |[0-9]+[.)] |`)").is_match(line) {
            let in_line = commands_in(line);
            has_unquoted |= in_line.is_empty();
            commands.extend(in_line);
        }
    }
    let mut seen = HashSet::new();
    commands.retain(|command| seen.insert(command.clone()));
    (
        commands.into_iter().map(|run| Gate::new(text::one_line(&run, 60), run)).collect(),
        has_unquoted,
    )
}

/// The first command in backticks, and those that "and" joins to it. A folder before it is where it runs.
fn commands_in(line: &str) -> Vec<String> {
    let parts: Vec<_> = line.split('`').map(str::trim).collect();
    let (mut commands, mut folder) = (Vec::new(), None);
    for (before, quoted) in parts.chunks_exact(2).map(|pair| (pair[0], pair[1])) {
        let is_a_path = !quoted.contains(' ') && quoted.ends_with('/');
        if !commands.is_empty() && !pattern!(r"^,? ?(?:and|then|and then|&&)?$").is_match(before) {
            break;
        } else if is_a_path {
            folder = Some(quoted);
        } else if !quoted.is_empty() {
            commands.push(
                folder.map_or(quoted.to_owned(), |folder| format!("cd {folder} && {quoted}")),
            );
        }
    }
    commands
}
