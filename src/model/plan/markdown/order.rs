//! Puts a checklist's tasks into stages. Those of one stage may run side by side, after all the
//! earlier stages. Where the plan says nothing, each task is a stage of its own.

use std::collections::HashMap;

use serde_json::Value;

use super::formats;
use crate::model::plan::Task;
use crate::model::text::pattern;

/// Each story lists the stage before it, so this keeps those lists short.
const MAX_IN_A_STAGE: usize = 64;

/// `fences` are the plan's fenced blocks, one of which may list its waves.
pub fn set_stages<'a>(tasks: &mut [Task], mut fences: impl Iterator<Item = &'a str>) {
    let listed = fences.find_map(waves).unwrap_or_default();
    let wave_of =
        |task: &Task| listed.get(formats::number(&task.title).unwrap_or(&task.id)).copied();
    // A task that no wave lists, such as a checkpoint, follows all that stands above it.
    let mut latest = None;
    let mut order: Vec<_> = (tasks.iter().enumerate())
        .map(|(index, task)| {
            let wave = wave_of(task);
            latest = latest.max(wave);
            (latest.filter(|_| wave.is_none()).or(wave), wave.is_none(), index)
        })
        .collect();
    order.sort_unstable();

    let needs = dependencies(tasks);
    let (mut stage, mut members, mut stages) = (0, Vec::<usize>::new(), vec![0; tasks.len()]);
    for index in after_their_needs(order.into_iter().map(|(.., index)| index), &needs) {
        let may_join = |first: &usize| {
            let (one, other) = (&tasks[*first], &tasks[index]);
            let in_one_wave = wave_of(one).is_some() && wave_of(one) == wave_of(other);
            in_one_wave || (one.section == other.section && is_parallel(one) && is_parallel(other))
        };
        if !members.first().is_some_and(may_join)
            || members.len() == MAX_IN_A_STAGE
            || needs[index].iter().any(|needed| members.contains(needed))
        {
            stage += 1;
            members.clear();
        }
        members.push(index);
        stages[index] = stage;
    }
    tasks.iter_mut().zip(stages).for_each(|(task, stage)| task.item.stage = stage);
}

fn is_parallel(task: &Task) -> bool {
    let is_a_wave = |section: &String| {
        section.starts_with(['W', 'w']) && pattern!(r"(?i-u)^wave [0-9]").is_match(section)
    };
    (task.title.contains("[P]") || task.title.contains("[p]"))
        || task.section.as_ref().is_some_and(is_a_wave)
}

/// Reads Kiro's `{"waves": [{"tasks": ["1.1"]}]}` as each task's wave.
fn waves(fence: &str) -> Option<HashMap<String, usize>> {
    let json =
        fence.get(fence.find('{').filter(|_| fence.contains("\"waves\""))?..=fence.rfind('}')?)?;
    let listing: Value = serde_json::from_str(json).ok()?;
    let mut wave_of = HashMap::new();
    for (number, wave) in listing["waves"].as_array()?.iter().enumerate() {
        let ids = wave.as_array().or(wave["tasks"].as_array()).into_iter().flatten();
        wave_of.extend(ids.map(|id| (crate::model::text::unquoted(id), number)));
    }
    Some(wave_of)
}

/// For each task, the indices of those that it names, as in "(depends on T012, T014-T016)".
fn dependencies(tasks: &[Task]) -> Vec<Vec<usize>> {
    let with_ids = tasks.iter().enumerate().filter(|(_, task)| task.item.has_own_id);
    let index_of: HashMap<_, _> = with_ids.map(|(index, task)| (&*task.id, index)).collect();
    let named = |task: &Task| {
        let clauses = pattern!(
            r"(?:(?i-u:depends? on|depends:|after|requires|blocked by)|依[赖賴]于?)[:： ]*((?:[Tt][0-9]+[a-z]?|[-–,，、&+/ ]|and|to)+)"
        );
        let ranges = pattern!(r"([Tt][0-9]+[a-z]?)(?: ?(?:[-–]|to) ?([Tt][0-9]+[a-z]?))?");
        let mut needed = Vec::new();
        for clause in clauses.find_iter(&task.title) {
            for range in ranges.captures_iter(clause.as_str()) {
                let [first, last] = [1, 2].map(|group| index_of.get(range.get(group)?.as_str()));
                needed.extend(first.into_iter().flat_map(|first| {
                    (*first..=*last.unwrap_or(first)).rev().take(MAX_IN_A_STAGE)
                }));
            }
        }
        needed
    };
    tasks.iter().map(|task| if index_of.is_empty() { Vec::new() } else { named(task) }).collect()
}

/// Keeps the order, but moves a task in front of the first that needs it. A cycle is cut where it closes.
fn after_their_needs(order: impl Iterator<Item = usize>, needs: &[Vec<usize>]) -> Vec<usize> {
    let (mut sorted, mut is_seen) = (Vec::new(), vec![false; needs.len()]);
    for root in order {
        let mut path = Vec::from_iter((!is_seen[root]).then_some(root));
        while let Some(&task) = path.last() {
            is_seen[task] = true;
            match needs[task].iter().filter(|needed| !is_seen[**needed]).min() {
                Some(&needed) => path.push(needed),
                None => sorted.extend(path.pop()),
            }
        }
    }
    sorted
}
