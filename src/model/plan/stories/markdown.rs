//! Makes stories of a Markdown plan's tasks, so that workers can take them.

use super::{PlanMetadata, Story};
use crate::model::plan::{Plan, Task};
use crate::model::text;

pub fn as_stories(mut plan: Plan, file: &str, source: &str) -> Plan {
    let source = text::as_typed(source);
    let lines: Vec<_> = source.lines().collect();
    let open = plan.open_in_order();
    let ids = |stage: &[&Task]| {
        (stage[0].item.stage, Vec::from_iter(stage.iter().map(|task| task.id.clone())))
    };
    let stages: Vec<_> = open.chunk_by(|a, b| a.item.stage == b.item.stage).map(ids).collect();
    let ends: Vec<_> =
        plan.tasks.iter().skip(1).map(|next| next.line - 1).chain([lines.len()]).collect();
    for (task, end) in plan.tasks.iter_mut().zip(ends) {
        let earlier = &stages[..stages.partition_point(|(stage, _)| *stage < task.item.stage)];
        let is_waiting = task.blocks_completion() && task.is_work();
        task.story = Some(Box::new(Story {
            description: text_under(task, lines.get(task.line - 1..end).unwrap_or_default()),
            criteria: task
                .item
                .steps
                .iter()
                .filter(|step| step.required)
                .map(|step| step.title.clone())
                .collect(),
            dependencies: earlier
                .last()
                .filter(|_| is_waiting)
                .map(|(_, ids)| ids.clone())
                .unwrap_or_default(),
            notes: task
                .section
                .iter()
                .map(|section| format!("It stands under \"{section}\"."))
                .collect(),
            file: file.to_owned(),
            // It goes by its title, as it does in a checklist.
            has_generated_id: true,
            ..Story::default()
        }));
    }
    let gates = plan.extras.gates.clone();
    Plan {
        metadata: Some(PlanMetadata { gates, is_markdown: true, ..PlanMetadata::default() }),
        ..plan
    }
}

/// `lines` run from the task's own to the next task's.
fn text_under(task: &Task, lines: &[&str]) -> String {
    let [first, rest @ ..] = lines else { return String::new() };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let belongs = |(_, line): &(usize, &&str)| match first.starts_with('#') {
        true => !line.starts_with("## ") && !line.starts_with("### "),
        false => line.trim().is_empty() || indent(line) > indent(first),
    };
    let is_no_step = |(number, _): &(usize, &&str)| {
        task.item.steps.binary_search_by_key(number, |step| step.line).is_err()
    };
    let own = (task.line + 1..).zip(rest).take_while(belongs).filter(is_no_step);
    own.map(|(_, line)| *line).collect::<Vec<_>>().join("\n").trim().to_owned()
}
