//! Keeps the id of a checklist's task the same through edits of the plan. This is a stored format.
//!
//! A task is numbered by its position when its plan is first seen. A later task gets the next
//! number that has never been used.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::{Plan, Task, successors};

/// How many of the tasks that have left the plan get their id back if they return.
const MAX_RETIRED: usize = 1000;
const MAX_FORMER_KEYS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskIds {
    tasks: Vec<KnownTask>,
    retired: Vec<KnownTask>,
    last_number: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct KnownTask {
    number: usize,
    title: String,
    section: Option<String>,
    done: bool,
    /// The task's [keys](Plan::keyed) over time. The last is the present one.
    keys: Vec<String>,
}

impl TaskIds {
    /// Gives a checklist's tasks their ids and former keys, and remembers them as they are now.
    pub fn assign(&mut self, plan: &mut Plan) {
        if plan.metadata.as_ref().is_some_and(|it| !it.is_markdown) || plan.tasks.is_empty() {
            return;
        }
        let mut known = self.take_matches(&plan.tasks);
        if known.iter().all(Option::is_none) {
            // This is another plan altogether.
            *self = Self::default();
        }
        let keys: Vec<_> = plan.keyed().map(|(key, _)| key).collect();
        let with_own_id = plan.tasks.iter().filter(|task| task.item.has_own_id);
        let own_ids: HashSet<_> = with_own_id.map(|task| task.id.clone()).collect();
        let mut new_ids = HashMap::new();
        for ((task, known), key) in plan.tasks.iter_mut().zip(&mut known).zip(keys) {
            let KnownTask { number, mut keys, .. } = known.take().unwrap_or_else(|| {
                self.last_number += 1;
                KnownTask { number: self.last_number, ..KnownTask::default() }
            });
            keys.retain(|former| *former != key);
            keys.drain(..keys.len().saturating_sub(MAX_FORMER_KEYS));
            task.former_keys.clone_from(&keys);
            keys.push(key);
            if !task.item.has_own_id {
                let id = number.to_string();
                let id = if own_ids.contains(&id) { format!("#{id}") } else { id };
                new_ids.insert(std::mem::replace(&mut task.id, id.clone()), id);
            }
            let (title, section) = (task.title.clone(), task.section.clone());
            self.tasks.push(KnownTask { number, title, section, done: task.done, keys });
        }
        let stories = plan.tasks.iter_mut().filter_map(|task| task.story.as_mut());
        for id in stories.flat_map(|story| &mut story.dependencies) {
            if let Some(new) = new_ids.get(id) {
                id.clone_from(new);
            }
        }
        self.retired.drain(..self.retired.len().saturating_sub(MAX_RETIRED));
    }

    /// Returns what is known of each of `tasks`, and retires the known tasks that are gone.
    fn take_matches(&mut self, tasks: &[Task]) -> Vec<Option<KnownTask>> {
        let mut found = vec![None; tasks.len()];
        let (mut left, retired) = (std::mem::take(&mut self.tasks), &mut self.retired);
        let place = |title: &String, section: &Option<String>| (title.clone(), section.clone());
        match_by(place, &mut left, tasks, &mut found);
        match_by(|title, _| title.clone(), &mut left, tasks, &mut found);
        match_by(|title, _| title.clone(), retired, tasks, &mut found);

        let as_task = |title: &String, done| Task {
            title: title.clone(),
            done,
            required: true,
            ..Task::default()
        };
        let unmatched: Vec<_> = (0..tasks.len()).filter(|&index| found[index].is_none()).collect();
        let before: Vec<_> = left.iter().map(|it| as_task(&it.title, it.done)).collect();
        let after: Vec<_> =
            unmatched.iter().map(|&i| as_task(&tasks[i].title, tasks[i].done)).collect();
        for (known, successor) in left.into_iter().zip(successors(&before, &after)) {
            match successor.map(|index| unmatched[index]) {
                // An open task in the place of a finished one is new work, however alike they read.
                Some(index) if found[index].is_none() && (tasks[index].done || !known.done) => {
                    found[index] = Some(known);
                }
                _ => retired.push(known),
            }
        }
        found
    }
}

/// Moves each of `known` into `found`, at the first unmatched task for which `key` gives the same.
fn match_by<K: Eq + Hash>(
    key: impl Fn(&String, &Option<String>) -> K,
    known: &mut Vec<KnownTask>,
    tasks: &[Task],
    found: &mut [Option<KnownTask>],
) {
    let mut unmatched = HashMap::<K, VecDeque<usize>>::new();
    for (index, task) in tasks.iter().enumerate().filter(|(index, _)| found[*index].is_none()) {
        unmatched.entry(key(&task.title, &task.section)).or_default().push_back(index);
    }
    for task in std::mem::take(known) {
        match unmatched.get_mut(&key(&task.title, &task.section)).and_then(VecDeque::pop_front) {
            Some(index) => found[index] = Some(task),
            None => known.push(task),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the ids in the last of these versions of a plan. `;` stands for a new task.
    fn ids(versions: &[&str]) -> String {
        let (mut known, mut plan) = (TaskIds::default(), Plan::default());
        for version in versions {
            plan = crate::testing::plan(&format!("- {}", version.replace("; ", "\n- ")));
            known.assign(&mut plan);
        }
        crate::model::text::list(plan.tasks.iter().map(|task| &task.id), usize::MAX)
    }

    const PLAN: &str = "[x] Parse the log; [ ] Print totals; [ ] Write help";

    #[test]
    fn an_id_outlasts_additions_moves_ticks_and_rewording() {
        assert_eq!(ids(&[PLAN]), "1, 2, 3");
        let edited = "[ ] Colours; [x] Write help; [x] Parse the log; [ ] Print totals by day";
        assert_eq!(ids(&[PLAN, edited]), "4, 3, 1, 2");
    }

    #[test]
    fn a_number_is_never_given_to_another_task() {
        let replaced = "[ ] Parse the dates; [ ] Print totals; [ ] Write help";
        assert_eq!(ids(&[PLAN, replaced]), "4, 2, 3");
        assert_eq!(ids(&[PLAN, "[ ] Print totals", "[ ] Print totals; [ ] Colours"]), "2, 4");
        assert_eq!(ids(&[PLAN, "[ ] Print totals", "", PLAN]), "1, 2, 3");
    }

    #[test]
    fn tasks_with_one_title_keep_their_order() {
        assert_eq!(ids(&["[ ] Test; [ ] Test", "[ ] Build; [x] Test; [ ] Test"]), "3, 1, 2");
    }

    #[test]
    fn another_plan_counts_from_one() {
        assert_eq!(ids(&[PLAN, "[ ] Colours; [ ] Sounds"]), "1, 2");
    }

    #[test]
    fn an_id_that_the_plan_gives_stands() {
        let plan = "[ ] T010 [P] Parse; [ ] S3 upload; [ ] **T011**: Print; [ ] T010 Again";
        assert_eq!(ids(&[plan]), "T010, 2, T011, 4");
    }
}
