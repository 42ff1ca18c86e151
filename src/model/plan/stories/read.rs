//! Reads one file of stories, in any of the forms that such files take.

use jsonc_parser::ast::{Array, Value};
use jsonc_parser::common::Ranged;

use super::flags::Flags;
use super::json::{Fields, Source, normalize, scalar, scalar_or};
use super::{PlanError, PlanMetadata, Story, error_at, issues, task_master};
use crate::model::plan::Task;
use crate::model::settings::Gate;
use crate::model::text;

const LISTS: [&str; 6] = ["userstories", "stories", "tasks", "features", "items", "units"];
const ID: [&str; 4] = ["id", "storyid", "taskid", "key"];
const TITLE: [&str; 3] = ["title", "name", "summary"];
const DESCRIPTION: [&str; 6] = ["description", "story", "task", "text", "details", "body"];
const CRITERIA: [&str; 4] = ["acceptancecriteria", "acceptance", "criteria", "steps"];
pub const DEPENDENCIES: [&str; 4] = ["dependencies", "dependson", "deps", "blockedby"];
const STACK_GATES: [&str; 4] = ["build", "typecheck", "lint", "test"];
const MAX_TITLE_CHARS: usize = 200;

pub struct File {
    pub tasks: Vec<Task>,
    pub metadata: PlanMetadata,
    /// For a module's file: the modules that it says it needs.
    pub needs: Vec<String>,
}

/// `tag` chooses the list, in a file that has one for each tag.
pub fn read(source: &Source, tag: Option<&str>) -> Result<File, PlanError> {
    let root = source.parse()?;
    let top = root.as_object().map(Fields::of);
    let mut metadata = top.as_ref().map(metadata).unwrap_or_default();
    let mut list = root.as_array().or_else(|| list_in(top.as_ref()?));
    let tags = root.as_object().map(|root| task_master::tags(root, tag)).unwrap_or_default();
    if tags.iter().any(|(_, tagged)| list.is_some_and(|list| std::ptr::eq(list, *tagged))) {
        let open =
            tags[1..].iter().filter(|(_, list)| task_master::has_open_task(list, source.text));
        metadata.other_open_tags = open.map(|(tag, _)| text::one_line(tag, 80)).collect();
        let wanted = tag.or((tags.len() > 1).then_some(task_master::DEFAULT_TAG));
        metadata.missing_tag =
            wanted.filter(|wanted| *wanted != tags[0].0).map(|it| text::one_line(it, 80));
        (metadata.tag, list) = (Some(tags[0].0.to_owned()), Some(tags[0].1));
    }
    let list = list.ok_or_else(|| PlanError::NoList(source.name.to_owned()))?;
    let items = || list.elements.iter().filter_map(Value::as_object).map(Fields::of);
    let is_task_master =
        metadata.tag.as_ref().is_some_and(|it| it == "master" || Some(&**it) == tag)
            || items().any(|it| task_master::is_one(&it));
    let tasks =
        (1..).zip(&list.elements).map(|(number, item)| task(source, number, item, is_task_master));
    let mut tasks = tasks.collect::<Result<Vec<_>, _>>()?;
    if is_task_master {
        task_master::resolve_subtask_ids(&mut tasks);
    } else if items().all(|it| issues::number(&it).is_some()) {
        issues::link(&mut tasks);
    }
    Ok(File { tasks, metadata, needs: top.as_ref().map(dependencies).unwrap_or_default() })
}

/// Finds the list of stories. A list of plain strings, such as `features`, does not count.
fn list_in<'a, 'b>(top: &Fields<'a, 'b>) -> Option<&'b Array<'a>> {
    let inner: Vec<_> =
        top.named().filter_map(|(_, value)| value.as_object()).map(Fields::of).collect();
    // One level down, only a list that is named for tasks counts: a document has `features` too.
    let nested = inner.iter().flat_map(|fields| fields.all(&LISTS[..3]));
    let lists: Vec<_> = top.all(&LISTS).chain(nested).filter_map(Value::as_array).collect();
    let has_objects = |list: &&&Array| list.elements.iter().any(|item| item.as_object().is_some());
    lists.iter().find(has_objects).or(lists.iter().find(|list| list.elements.is_empty())).copied()
}

fn task(
    source: &Source,
    number: usize,
    item: &Value,
    is_task_master: bool,
) -> Result<Task, PlanError> {
    let line = source.line_at(item.start());
    let refuse = |problem: &str| error_at(source.name, line, format!("story {number} {problem}"));
    let object = item.as_object().ok_or_else(|| {
        refuse("is not an object. Write it as {\"title\": \"...\", \"passes\": false}")
    })?;
    let fields = Fields::of(object);
    let issue = issues::number(&fields);
    let (id, description) = (issue.clone().or(fields.text(&ID)), fields.text(&DESCRIPTION));
    let flags = Flags::of(object, source.text);
    let title = fields.text(&TITLE).or(description.clone());
    let title = title.ok_or_else(|| refuse("has no title or description. Give it one"))?;
    let as_written = |value: &Value| source.text[value.start()..value.end()].to_owned();
    let criteria = fields.list(&CRITERIA).filter_map(|criterion| {
        let written = || criterion.as_object().map(|_| as_written(criterion));
        scalar_or(criterion, &["text", "description", "criterion"]).or_else(written)
    });
    let written_priority = fields.all(&["priority"]).next().and_then(|value| match value {
        Value::Array(_) | Value::Object(_) => Some(as_written(value)),
        _ => scalar(value),
    });
    let story = Story {
        details: fields
            .text(&["details"])
            .filter(|it| Some(it) != description.as_ref())
            .unwrap_or_default(),
        description: description.unwrap_or_default(),
        test_strategy: fields.text(&["teststrategy"]).unwrap_or_default(),
        subtasks: task_master::subtasks(&fields, source.text),
        left_out: task_master::left_out(&fields),
        criteria: criteria.collect(),
        priority: written_priority.as_deref().and_then(priority),
        unreadable_priority: written_priority.filter(|written| priority(written).is_none()),
        dependencies: dependencies(&fields),
        category: fields.text(&["category"]),
        module: None,
        browser_check: fields.is_set(&["requiresbrowsercheck"]),
        notes: fields.list(&["notes"]).filter_map(scalar).collect::<Vec<_>>().join("\n"),
        file: source.name.to_owned(),
        quoted_from: fields.text(&["quotedfrom"]),
        has_generated_id: id.is_none(),
        flags: if is_task_master { flags.in_task_masters_words() } else { flags },
        range: item.start()..item.end(),
    };
    Ok(Task {
        id: id.map_or(number.to_string(), |id| text::one_line(&id, 80)),
        title: text::one_line(&title, MAX_TITLE_CHARS),
        done: story.flags.done(),
        required: story.left_out.is_none(),
        section: None,
        line,
        gate: gate(&fields).filter(|_| issue.is_none()),
        story: Some(Box::new(story)),
        ..Task::default()
    })
}

/// A story's own gate. Several commands must all pass.
fn gate(fields: &Fields) -> Option<String> {
    let commands = fields.list(&["gate"]).filter_map(|item| scalar_or(item, &["run", "command"]));
    commands.reduce(|all, next| format!("{all} && {next}"))
}

pub fn dependencies(fields: &Fields) -> Vec<String> {
    let named = fields.list(&DEPENDENCIES).filter_map(|item| scalar_or(item, &["id", "name"]));
    named.flat_map(|ids| text::split_list(&ids, |c| c == ',')).collect()
}

/// Reads a number or a level. An explanation may follow either, as in "P1 - needed for launch".
fn priority(written: &str) -> Option<f64> {
    let level = |word: &str| match word
        .trim_end_matches("have")
        .trim_end_matches("priority")
        .trim_end_matches("优先级")
    {
        "critical" | "highest" | "veryhigh" | "urgent" | "blocker" | "紧急" | "最高" => {
            Some(0.0)
        }
        "high" | "must" | "major" | "高" => Some(1.0),
        "medium" | "med" | "normal" | "should" | "中" => Some(2.0),
        "low" | "could" | "minor" | "niceto" | "低" => Some(3.0),
        "lowest" | "verylow" | "optional" | "wont" | "trivial" | "最低" => Some(4.0),
        _ => None,
    };
    let read = |text: &str| {
        let number = text.trim_start_matches(['P', 'p']).parse().ok();
        number.filter(|number: &f64| number.is_finite()).or_else(|| level(&normalize(text)))
    };
    read(written).or_else(|| read(written.split([' ', ':', '(', '/']).next()?))
}

pub fn metadata(top: &Fields) -> PlanMetadata {
    let gate = |name: Option<String>, run: String| {
        Gate::new(text::one_line(name.as_ref().unwrap_or(&run), 60), run)
    };
    let mut metadata = PlanMetadata {
        description: top.text(&["description"]).unwrap_or_default(),
        branch: top.text(&["branchname"]),
        ..PlanMetadata::default()
    };
    let stack = top.object(&["techstack"]);
    if let Some(commands) = stack.and_then(|stack| stack.object(&["commands"])) {
        let runs = STACK_GATES.iter().filter_map(|name| commands.text(&[name]));
        metadata.gates.extend(runs.map(|run| gate(None, run)));
    }
    for check in top.list(&["validationcommands", "gates", "qualitygates", "qualitychecks"]) {
        let Some(fields) = check.as_object().map(Fields::of) else {
            metadata.possible_gates.extend(scalar(check).map(|run| gate(None, run)));
            continue;
        };
        match fields.text(&["run", "command", "cmd"]) {
            Some(run) => metadata.gates.push(Gate {
                paths: fields.list(&["paths"]).filter_map(scalar).collect(),
                report: fields.text(&["report"]),
                ..gate(fields.text(&["name"]), run)
            }),
            None => {
                let runs = fields.all(&STACK_GATES).filter(|run| run.as_string_lit().is_some());
                metadata.possible_gates.extend(runs.filter_map(scalar).map(|run| gate(None, run)));
            }
        }
    }
    metadata
}
