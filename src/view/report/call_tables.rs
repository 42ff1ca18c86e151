//! The tables of the report that are filled call by call, so that the calls need not be kept.

use super::rows::{CallRow, DenialRow, LostTestsRow, SuspectTask};
use crate::view::history::PastCall;

#[derive(Default)]
pub struct CallTables {
    pub calls: Vec<CallRow>,
    /// Also has the tasks that were dropped and have come back since.
    pub dropped: Vec<SuspectTask>,
    pub closed_without_change: Vec<SuspectTask>,
    pub deleted_as_finished: Vec<SuspectTask>,
    pub lost_tests: Vec<LostTestsRow>,
    pub denied: Vec<DenialRow>,
}

impl CallTables {
    pub fn add(&mut self, call: &PastCall) {
        let result = &call.result;
        self.calls.push(CallRow::of(call));
        for title in &result.newly_dropped {
            let moved = result.made_optional.contains(title);
            let what = if moved { "moved under an optional heading" } else { "deleted while open" };
            self.dropped.push(SuspectTask::of(call, title, what));
        }
        if result.closed_without_change {
            let row = |title: &String| SuspectTask::of(call, title, "ticked with no change");
            self.closed_without_change.extend(result.closed.iter().map(row));
        }
        let row = |title: &String| SuspectTask::of(call, title, "deleted in a loop with progress");
        self.deleted_as_finished.extend(result.deleted.iter().map(row));
        self.lost_tests.extend(result.lost_tests.iter().map(|lost| LostTestsRow {
            path: lost.path.clone(),
            loop_number: call.loop_number,
            tests_before: lost.before,
            tests_after: lost.after.unwrap_or(0),
            deleted: lost.after.is_none(),
        }));
        for denial in &call.report.denials {
            match self.denied.iter_mut().find(|row| row.action == denial.action) {
                Some(row) => row.loops.push(call.loop_number),
                None => self.denied.push(DenialRow {
                    action: denial.action.clone(),
                    rule: denial.rule.clone(),
                    loops: vec![call.loop_number],
                }),
            }
        }
    }
}
