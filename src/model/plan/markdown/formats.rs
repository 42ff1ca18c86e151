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
    pub under: Option<TaskHeading>,
}

/// A heading such as "Task 1: Totals". It is the task, and the boxes under it are its steps.
pub struct TaskHeading {
    pub line: usize,
    pub title: String,
    pub section: Option<String>,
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

/// Returns the part of a heading that can make its boxes optional.
pub fn words_about_need(heading: &str, is_spec_kit: bool, is_a_task: bool) -> &str {
    // The template marks its tests so, and the tests that a plan then lists have been asked for.
    let template_mark = || {
        pattern!(r"(?i-u:\btests?\b).*?((?i-u:optional))|[(（] ?(OPTIONAL ?[-–—,:])")
            .captures(heading)
    };
    if is_a_task {
        heading.rfind('(').map_or("", |bracket| &heading[bracket..])
    } else if is_spec_kit && let Some(mark) = template_mark().and_then(|it| it.get(1).or(it.get(2)))
    {
        &heading[..mark.start()]
    } else {
        heading
    }
}

pub fn tasks(mut entries: Vec<Entry>) -> Vec<Task> {
    mark_parents(&mut entries);
    let mut tasks = Vec::<Task>::new();
    for Entry { task, under, .. } in entries {
        let Some(TaskHeading { line, title, section }) = under else {
            tasks.push(task);
            continue;
        };
        if tasks.last().is_none_or(|last| last.line != line) {
            tasks.push(Task { title, section, line, ..Task::default() });
        }
        if let Some(whole) = tasks.last_mut() {
            task.gate.iter().for_each(|command| whole.add_gate(command));
            whole.item.steps.push(task);
        }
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
    (title.contains("heckpoint") || title.contains("检查点"))
        && pattern!(r"^[0-9][0-9.]* (?:(?:Final |最终)?(?:[Cc]heckpoint|检查点))(?:$| ?[-–—:：(])")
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
    if !title.starts_with(['T', '[', '`']) {
        return None;
    }
    Some(pattern!(r"(?-u)^[\[`]?(T[0-9]{2,}[a-z]?)\b").captures(title)?.get(1)?.as_str())
}

/// A title that begins with `T010` gives its task that id. So does `2.1`, in a plan that is numbered so.
fn take_own_ids(tasks: &mut [Task]) {
    let numbers: Vec<_> = tasks.iter().filter_map(|task| number(&task.title)).collect();
    let is_numbered = 2 * numbers.len() > tasks.len() && numbers.iter().any(|it| it.contains('.'));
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
            let command = line.split('`').nth(1).map(str::trim).filter(|it| !it.is_empty());
            has_unquoted |= command.is_none();
            commands.extend(command.map(str::to_owned));
        }
    }
    let mut seen = HashSet::new();
    commands.retain(|command| seen.insert(command.clone()));
    (
        commands.into_iter().map(|run| Gate::new(text::one_line(&run, 60), run)).collect(),
        has_unquoted,
    )
}
