//! The dependencies among stories and modules: checks them, and finds the stories that are ready.

use std::collections::{HashMap, HashSet};

use super::{LeftOut, Module, PlanError, PlanMetadata, Story, error_at, error_in};
use crate::model::plan::{Plan, Task};
use crate::model::text;

/// Refuses a dependency that is unknown, ambiguous or circular. Also makes duplicate ids unique,
/// and sets each module's layer.
pub fn check(plan: &mut Plan, file: &str) -> Result<(), PlanError> {
    let needs = edges(plan, file)?;
    let order = topological_order(&needs).map_err(|cycle| {
        let name = |&node: &usize| match plan.tasks.get(node) {
            Some(task) => task.id.clone(),
            None => format!("module {}", plan.modules()[node - plan.tasks.len()].name),
        };
        let cycle = cycle.iter().map(name).collect::<Vec<_>>().join(" needs ");
        error_in(file, format!("the dependencies form a cycle: {cycle}. Remove one of them"))
    })?;
    let first_module = plan.tasks.len();
    if let Some(PlanMetadata { modules, .. }) = &mut plan.metadata {
        for node in order.into_iter().filter(|&node| node >= first_module) {
            let below = needs[node].iter().filter_map(|need| need.checked_sub(first_module));
            let layer = below.map(|need| modules[need].layer + 1).max();
            modules[node - first_module].layer = layer.unwrap_or(0);
        }
        modules.sort_by_key(|module| module.layer);
    }
    let mut occurrences = HashMap::<String, usize>::new();
    for task in &mut plan.tasks {
        let nth = occurrences.entry(task.id.clone()).and_modify(|nth| *nth += 1).or_insert(1);
        if *nth > 1 {
            task.id = format!("{}#{nth}", task.id);
        }
    }
    Ok(())
}

/// Returns what each node needs. The nodes are the tasks, then the modules, which need their tasks.
fn edges(plan: &Plan, file: &str) -> Result<Vec<Vec<usize>>, PlanError> {
    let mut by_id = HashMap::<&str, Vec<usize>>::new();
    plan.tasks.iter().enumerate().for_each(|(i, task)| by_id.entry(&task.id).or_default().push(i));
    let modules: HashMap<_, _> =
        plan.modules().iter().map(|module| &module.name).zip(plan.tasks.len()..).collect();
    let mut needs = vec![Vec::new(); plan.tasks.len()];
    for Module { name, needs: named, .. } in plan.modules() {
        let node = |need: &String| {
            let unknown = format!("the module {name} depends on {need}, which is not in the queue");
            let refuse = || error_in(file, format!("{unknown}. Correct it, or remove it"));
            modules.get(need).copied().ok_or_else(refuse)
        };
        needs.push(named.iter().map(node).collect::<Result<_, _>>()?);
    }
    let between_modules = needs.clone();
    for (index, (task, story)) in plan.stories().enumerate() {
        // What a story that is not built would need does not matter.
        for id in story.dependencies.iter().filter(|_| task.required) {
            let problem = match by_id.get(&**id).map(Vec::as_slice) {
                Some(&[node]) => {
                    needs[index].push(node);
                    continue;
                }
                Some(_) => "which is the id of more than one story. Give each its own",
                None => "which is the id of no story. Correct it, or remove it",
            };
            let problem = format!("{} depends on {id}, {problem}", task.id);
            return Err(error_at(&story.file, task.line, problem));
        }
        if let Some(&module) = story.module.as_ref().and_then(|name| modules.get(name)) {
            needs[index].extend(&between_modules[module]);
            needs[module].push(index);
        }
    }
    Ok(needs)
}

/// Sorts each node after those that it needs. The error is a cycle, with its first node repeated.
fn topological_order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut order = Vec::new();
    let (mut placed, mut entered) = (vec![false; needs.len()], vec![false; needs.len()]);
    for root in 0..needs.len() {
        let mut path = if placed[root] { Vec::new() } else { vec![(root, 0)] };
        while let Some((node, next)) = path.last_mut() {
            let (node, need) = (*node, needs[*node].get(*next).copied());
            *next += 1;
            entered[node] = true;
            match need {
                None => {
                    placed[node] = true;
                    path.pop();
                    order.push(node);
                }
                Some(need) if placed[need] => {}
                Some(need) if entered[need] => {
                    let cycle = path.iter().map(|step| step.0).skip_while(|&step| step != need);
                    return Err(cycle.chain([need]).collect());
                }
                Some(need) => path.push((need, 0)),
            }
        }
    }
    Ok(order)
}

impl Plan {
    /// Refuses an open story whose place in the order cannot be told. Stored copies of a plan are
    /// not held to this, since an earlier release took such a priority for none.
    pub(in crate::model::plan) fn check_priorities(&self) -> Result<(), PlanError> {
        for (task, story) in self.stories().filter(|(task, _)| task.blocks_completion()) {
            if let Some(written) = &story.unreadable_priority {
                let problem = format!(
                    "the priority of story {} is \"{}\", which is not a number. Write a number such \
                     as 1 (the lowest goes first), or critical, high, medium or low",
                    task.id,
                    text::one_line(written, 40)
                );
                return Err(error_at(&story.file, task.line, problem));
            }
        }
        Ok(())
    }

    /// The open stories whose dependencies are done, in the order in which to take them.
    pub fn ready(&self) -> Vec<&Task> {
        let open = self.open_stories();
        let mut ready: Vec<_> = open.iter().filter(|(_, _, waits)| waits.is_empty()).collect();
        let rank = |story: &Story| {
            self.modules().iter().position(|module| Some(&module.name) == story.module.as_ref())
        };
        ready.sort_by(|(_, a, _), (_, b, _)| {
            let priority = |story: &Story| story.priority.unwrap_or(f64::INFINITY);
            rank(a).cmp(&rank(b)).then(priority(a).total_cmp(&priority(b)))
        });
        ready.into_iter().map(|(task, _, _)| *task).collect()
    }

    /// Each open story that is not ready, with the stories and modules that it waits for.
    pub fn waiting(&self) -> Vec<(&Task, Vec<&str>)> {
        let open = self.open_stories().into_iter();
        open.map(|(task, _, waits)| (task, waits)).filter(|(_, waits)| !waits.is_empty()).collect()
    }

    fn open_stories(&self) -> Vec<(&Task, &Story, Vec<&str>)> {
        let open = || self.stories().filter(|(task, _)| task.blocks_completion() && task.is_work());
        let deferred =
            self.stories().filter(|(_, story)| story.left_out == Some(LeftOut::Deferred));
        let open_ids: HashSet<_> = open().chain(deferred).map(|(task, _)| &task.id).collect();
        let mut unfinished: HashSet<_> = open().filter_map(|(_, s)| s.module.as_ref()).collect();
        let mut blockers = HashMap::new();
        for Module { name, needs, .. } in self.modules() {
            let waits: Vec<_> = needs.iter().filter(|need| unfinished.contains(need)).collect();
            if !waits.is_empty() {
                unfinished.insert(name);
            }
            blockers.insert(name, waits);
        }
        open()
            .map(|(task, story)| {
                let tasks = story.dependencies.iter().filter(|id| open_ids.contains(id));
                let modules = story.module.iter().filter_map(|name| blockers.get(name)).flatten();
                (task, story, tasks.chain(modules.copied()).map(String::as_str).collect())
            })
            .collect()
    }
}
