//! The merge queue: which of the stories that have passed are merged next, and whether together.

use std::time::Duration;

use super::{Action, JobKind, Scheduler};
use crate::engine::{LaneId, LaneState, Phase};
use crate::model::units::Timestamp;

/// A larger batch takes long to split when it is red.
const MAX_BATCH: usize = 32;

/// Returns `None` while a merge is under way, while nothing waits, or during the short wait for more.
pub(super) fn next(run: &Scheduler) -> Option<Action> {
    if run.out_of_time()
        || run.busy.iter().any(|(_, job)| matches!(job, JobKind::Merge | JobKind::Save))
    {
        return None;
    }
    let queue = run.state.queue();
    let ready: Vec<_> = run.idle_lanes().filter(|lane| lane.phase().has_passed()).collect();
    if let Some(unsaved) = ready.iter().find(|lane| matches!(lane.phase(), Phase::Passed(_))) {
        return Some(Action::Start(unsaved.id(), JobKind::Save));
    }
    // A batch saves runs of the gates, and nothing else.
    let goes_alone = |lane: &&&LaneState| queue.is_apart(lane.id()) || gate_time(lane).is_none();
    let lanes = match (queue.suspects_on(run.state.tip()), ready.iter().find(goes_alone)) {
        // If the first half is green it lands, and the fault is in the second.
        (Some(suspects), _) => suspects.lanes[..(suspects.lanes.len() / 2).max(1)].to_vec(),
        (None, Some(alone)) => vec![alone.id()],
        (None, None) if waits_until(run).is_some() => return None,
        (None, None) => ready.iter().take(MAX_BATCH).map(|lane| lane.id()).collect::<Vec<LaneId>>(),
    };
    match lanes[..] {
        [] => None,
        [only] => Some(Action::Start(only, JobKind::Merge)),
        _ => Some(Action::MergeTogether(lanes)),
    }
}

/// While other stories are at their own gates, the queue waits for them for half as long as the
/// gates take. One that comes later would have cost the others more than a run of its own does.
pub(super) fn waits_until(run: &Scheduler) -> Option<Timestamp> {
    let ready = run.idle_lanes().filter(|lane| lane.phase().has_passed());
    let until = run.state.queue().waiting_since()? + ready.filter_map(gate_time).max()? / 2;
    let others_are_at_their_gates = run.busy.iter().any(|(_, job)| *job == JobKind::Check);
    (others_are_at_their_gates && run.now < until).then_some(until)
}

/// How long the lane's gates last took. `None` if it has none.
fn gate_time(lane: &LaneState) -> Option<Duration> {
    let gates = lane.gates().last()?.results.iter().filter(|result| !result.is_commit());
    gates.map(|result| result.took_ms).reduce(u64::saturating_add).map(Duration::from_millis)
}

/// Returns the next step of a batch that is green. A skip can still stop it until the branch has moved.
pub(super) fn land_batch(run: &Scheduler) -> Option<Action> {
    let members = || {
        run.state
            .workers()
            .values()
            .filter(|lane| lane.assignment().is_some_and(|it| it.batch.is_some()))
    };
    let first = members().next()?;
    let has_landed = first.assignment()?.batch.as_ref()?.last == run.state.tip();
    let mut tasks = members().filter_map(LaneState::assignment).flat_map(|it| &it.tasks);
    let is_skipped = tasks.any(|task| run.state.backlog().is_parked(task));
    Some(if is_skipped && !has_landed { Action::AbandonBatch } else { Action::Land(first.id()) })
}
