//! Keeps track of the gates that the user has given to single tasks.
//!
//! Only a change to the plan between calls counts. So the agent can neither edit a task's gate away,
//! nor have one of its own run.

use super::workspace::Workspace;
use crate::engine::{Event, TaskGates};
use crate::model::plan::{self, Plan};
use crate::model::problem::Problem;

/// Takes in what the user has made of the plan since Ralph last saw it.
pub fn observe(ws: &mut Workspace, plan: &Plan) -> Result<(), Problem> {
    let known = ws.lane.checks().task_gates().clone();
    let gates = match &known {
        Some(known) if known.is_empty() && plan.tasks.iter().all(|task| task.gate.is_none()) => {
            return Ok(());
        }
        Some(known) => {
            after_users_edit(known, &ws.saved_plan(ws.known().plan().copy.as_ref()), plan)
        }
        None => after_users_edit(&TaskGates::new(), &Plan::default(), plan),
    };
    for (key, task) in plan.keyed().filter(|(_, task)| !task.done) {
        if let Some(command) = task.gate.as_ref().filter(|it| gates.get(&key) != Some(*it)) {
            ws.notice_once(format!(
                "the gate `{command}` was written into the plan during an agent call, so Ralph does \
                 not run it. If you want it, change it yourself or start with --new"
            ));
        }
    }
    if known.as_ref() == Some(&gates) { Ok(()) } else { ws.record(Event::TaskGatesSeen(gates)) }
}

pub fn after_users_edit(known: &TaskGates, before: &Plan, now: &Plan) -> TaskGates {
    let (mut gates, mut held) = (known.clone(), vec![None; now.tasks.len()]);
    for ((key, task), successor) in before.keyed().zip(plan::successors(&before.tasks, &now.tasks))
    {
        let gate = gates.remove(&key);
        if let Some(index) = successor
            && (&now.tasks[index].gate, now.tasks[index].done) == (&task.gate, task.done)
        {
            held[index] = Some(gate);
        }
    }
    for ((key, task), held) in now.keyed().zip(held) {
        let as_written = if task.done { None } else { task.gate.clone() };
        gates.extend(held.unwrap_or(as_written).map(|command| (key, command)));
    }
    gates
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::plan;

    #[test]
    fn only_what_the_user_changes_is_taken_in() {
        let known =
            TaskGates::from([("Export".into(), "held".into()), ("Gone".into(), "owed".into())]);
        let by_agent = plan("- [ ] Export\n- [ ] Import\n  - gate: `agents`\n- [ ] Print\n");
        assert_eq!(after_users_edit(&known, &by_agent, &by_agent), known);
        let by_user =
            plan("- [x] Export\n- [ ] Import\n  - gate: `agents`\n- [ ] Print\n  - gate: `new`\n");
        let wanted = [("Gone".into(), "owed".into()), ("Print".into(), "new".into())];
        assert_eq!(after_users_edit(&known, &by_agent, &by_user), wanted.into());
    }
}
