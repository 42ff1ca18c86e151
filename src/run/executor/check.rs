//! Gathers the evidence: measures what a call did, runs the gates, and commits green work.

use std::collections::HashSet;

use super::asking::Asking;
use super::closing::Closing;
use super::commit_message::CommitMessage;
use super::gates::{Checks, Occasion};
use super::workspace::Workspace;
use super::{call, commit, measure, observe, staging, stories};
use crate::engine::{Call, CallEnd, Commit, Event, Evidence, Phase, PlanView};
use crate::host::git::Ignored;
use crate::model::analysis::progress::Change;
use crate::model::plan::{self, Plan, Task};
use crate::model::problem::Problem;
use crate::model::text;

/// The report names no more of one call's files than this.
const MAX_FILES_RECORDED: usize = 100;

/// Checks the work of the lane's last call. Safe to repeat after a kill.
pub async fn check_call(ws: &mut Workspace) -> Result<Evidence, Problem> {
    call::end_killed_call(ws).await?;
    let Phase::Called(active, end) = ws.lane.phase().clone() else {
        return Err(Problem::bug("there is no call to check"));
    };
    let (call, report) = (&active.call, &end.report);
    let plan_before = ws.saved_plan(ws.known().plan().copy.as_ref());
    let (mut plan, mut tree) = (end.plan.clone(), end.tree.clone());
    let mut plan_after = ws.saved_plan(plan.as_ref());
    let asking = Asking::of(ws, &end, &plan_before, &plan_after)?;
    if asking.has_reopened || (plan_before != plan_after && super::review::restore_plan(ws)?) {
        (plan, tree) = (stories::save_plan(ws)?, ws.latest_snapshot());
        plan_after = ws.saved_plan(plan.as_ref());
    }
    let by_agent = agents_changes(ws, call, &end)?;
    mention_added_stories(ws, &plan_before, &plan_after);

    let touched: Vec<_> = by_agent.iter().map(|change| &*change.path).collect();
    let mut changed = touched.clone();
    changed.retain(|path| !ws.known().gate_outputs().contains(*path));
    let hats = ws.lane.hats().clone();
    let start = &ws.context.start;
    let mut changed_files = !ws.settings.hats.is_empty() && !changed.is_empty();
    if !start.stories && plan_before.tally().open > plan_after.tally().open {
        changed.extend(start.plan_file.as_deref());
    }
    let mut turn = hats.propose(&ws.settings, &end, &changed);
    let by_hats = turn.as_ref().and_then(|turn| hats.claim(&ws.settings, turn, changed_files));
    let claimed = ws.lane.assignment().map(|assignment| assignment.claimed(&end, by_hats));
    let claimed = claimed.unwrap_or_default();
    let learnings = [report.claim.learnings.clone(), stories::learnings_in_copy(ws)].concat();
    let gates_are_due = call.tree != end.tree
        || !by_agent.is_empty()
        || plan_before != plan_after
        || ws.lane.gates().are_red()
        || (report.claim.says_done() && plan_after.tally().open == 0)
        || turn.as_ref().is_some_and(|turn| hats.needs_gates(&ws.settings, turn, changed_files))
        || !claimed.is_empty();

    let mut closing = if ws.context.start.stories {
        Closing::of_claimed(ws, &claimed)
    } else {
        Closing::of_checklist(ws, &plan_before, &plan_after)
    };
    let (mut checks, mut passed, mut review) = (None, None, closing.unchecked());
    if report.outcome.is_loop() && gates_are_due && !asking.parks_the_call() {
        // This takes back a mark of Ralph's own that a kill left uncommitted.
        stories::audit(ws, end.plan.as_ref())?;
        let scope = closing.scope(ws, occasion(ws, &plan_after, &end, claimed.len()));
        let checks = checks.insert(Checks::run(ws, scope).await?);
        closing.prove(ws, checks).await?;
        if ws.lane.assignment().is_none() {
            let message = loop_message(ws, &plan_before, &plan_after, call.loop_number);
            commit::commit(ws, checks, &message).await?;
        } else if checks.are_green() && !claimed.is_empty() {
            let stories = stories::describe_passed(ws, claimed.clone(), &learnings, &active, &end);
            // A worker's stories are committed in their turn to be merged.
            if ws.worktree.is_some() || stories::commit(ws, &stories, checks).await? {
                passed = Some(stories);
            }
        }
        // A story's work is accepted as a whole, since until then it may be parked.
        let is_accepted =
            passed.is_some() || (checks.are_green() && ws.lane.assignment().is_none());
        review = closing.review(ws, checks, is_accepted)?;
        tree = ws.latest_snapshot();
        if ws.context.start.stories || closing.has_reopened {
            plan = stories::save_plan(ws)?;
        }
    }
    review.question = asking.into_question(ws, &closing, call, &by_agent);
    let work = measure::measure(ws, &by_agent, &end.tree, checks.as_ref());
    if let Some(run) = checks.and_then(|checks| checks.finish(ws, Some(work.after_gates))) {
        ws.record(Event::GatesRan(run))?;
    }
    // Only now is it known whether the agent, and no gate, changed a file that gates generate.
    if turn.is_some() && !changed_files && work.files > 0 && passed.is_none() {
        changed_files = true;
        turn = hats.propose(&ws.settings, &end, &touched);
    }
    let mut files = touched;
    files.retain(|path| {
        !ws.known().gate_outputs().contains(*path)
            && !work.new_gate_outputs.iter().any(|it| it == path)
    });
    Ok(Evidence {
        files: files.into_iter().take(MAX_FILES_RECORDED).map(str::to_owned).collect(),
        named_task: named_task(&ws.cache.plan, &end),
        work,
        tree,
        plan,
        turn,
        changed_files,
        claimed_a_story: !claimed.is_empty(),
        passed,
        learnings,
        lost_tests: measure::lost_tests(ws, &by_agent),
        commits: commits_since(ws, call),
        review,
    })
}

fn loop_message(ws: &Workspace, before: &Plan, after: &Plan, loop_number: u32) -> CommitMessage {
    if ws.context.fixing.is_some() {
        return CommitMessage::of_fixes(loop_number);
    }
    CommitMessage::of_loop(before, after, ws.lane.checks().closing(), loop_number)
}

/// What a worker's agent commits is squashed when it is merged, and so is not listed.
fn commits_since(ws: &Workspace, call: &Call) -> Vec<Commit> {
    ws.checkout()
        .map(|repository| repository.commits_since(call.head.as_deref()))
        .unwrap_or_default()
}

/// Returns the key of the open task that the agent's status block names.
fn named_task(plan: &Plan, end: &CallEnd) -> Option<String> {
    let mention = end.report.claim.task.as_ref()?;
    let named =
        plan::mentioned(mention, &Vec::from_iter(plan.tasks.iter().filter(|task| !task.done)))?;
    plan.keyed().find(|(_, task)| *task == named).map(|(key, _)| key)
}

/// The gates run in full after a call that may have finished the run, so that they need not run twice.
fn occasion(ws: &Workspace, plan: &Plan, end: &CallEnd, claimed_stories: usize) -> Occasion {
    let tally = plan.tally();
    let may_be_done =
        tally.required > 0 || end.report.claim.says_done() || ws.lane.gates().are_red();
    if may_be_done && tally.open <= claimed_stories && ws.worktree.is_none() {
        Occasion::Completion
    } else {
        Occasion::Loop
    }
}

/// Runs the gates before any work, and measures the baseline.
pub async fn check_at_start(ws: &mut Workspace) -> Result<(), Problem> {
    observe::rescan(ws)?;
    let scope = closing_outside_a_loop(ws).scope(ws, Occasion::Start);
    let checks = Checks::run(ws, scope).await?;
    let is_before_a_story = ws.context.start.stories && ws.lane.assignment().is_none();
    if checks.are_red() && is_before_a_story && ws.context.questions.all().is_empty() {
        ws.notice_once("the gates are red already, so the first story must mend them as well");
    }
    record_gates(ws, checks)
}

/// Runs the gates before the run completes. If the run made progress, `last_loop` is given, and a
/// finished plan's uncommitted work is committed.
pub async fn check_before_completing(
    ws: &mut Workspace,
    last_loop: Option<u32>,
) -> Result<(), Problem> {
    observe::rescan(ws)?;
    let (mut closing, has_stories) = (closing_outside_a_loop(ws), ws.context.start.stories);
    let mut checks = Checks::run(ws, closing.scope(ws, Occasion::Completion)).await?;
    closing.prove(ws, &mut checks).await?;
    if let Some(loop_number) = last_loop
        && (!has_stories || staging::has_uncommitted_work(ws)?)
    {
        commit::commit(ws, &mut checks, &CommitMessage::of_finished_plan(has_stories, loop_number))
            .await?;
    }
    if let Some(accepted) = closing.review(ws, &checks, checks.are_green())?.accepted {
        ws.record(Event::Accepted(Box::new(accepted)))?;
    }
    if closing.has_reopened {
        let copy = stories::save_plan(ws)?;
        let plan = PlanView::of(&ws.saved_plan(copy.as_ref()), copy, Vec::new());
        ws.record(Event::PlanSeen(plan))?;
    }
    record_gates(ws, checks)
}

/// A call that was cut short may have ticked tasks that no gate has seen yet.
fn closing_outside_a_loop(ws: &Workspace) -> Closing {
    let plan = &ws.cache.plan;
    if ws.context.start.stories {
        Closing::default()
    } else {
        Closing::of_checklist(ws, plan, plan)
    }
}

fn record_gates(ws: &mut Workspace, checks: Checks) -> Result<(), Problem> {
    measure::record_tree(ws, Some(&checks))?;
    let run = checks.finish(ws, Some(*ws.known().fingerprint()));
    run.map_or(Ok(()), |run| ws.record(Event::GatesRan(run)))
}

/// Returns what the call changed in the project, and committed in inner repositories that git ignores.
fn agents_changes(ws: &mut Workspace, call: &Call, end: &CallEnd) -> Result<Vec<Change>, Problem> {
    let Some(mut changes) = measure::work_changes(ws, &call.tree, &end.tree) else {
        let number = call.loop_number;
        ws.notice_once(format!(
            "the checkpoint before loop {number} is gone, so its work cannot be measured"
        ));
        return Ok(Vec::new());
    };
    warn_of_new_repositories(ws, &changes);
    if let Some(repository) = ws.checkout() {
        changes.extend(repository.inner_changes(&call.inner_heads, &end.inner_heads));
        if changes.is_empty() && end.report.outcome.is_loop() {
            // The agent may be working in a repository that it has made or cloned.
            ws.ignored.repositories = Ignored::in_project(&repository)?.repositories;
        }
    }
    Ok(changes)
}

fn mention_added_stories(ws: &Workspace, before: &Plan, after: &Plan) {
    if ws.worktree.is_some() && after.tasks.len() > before.tasks.len() {
        let label = |task: &Task| task.reference().label();
        let known: HashSet<_> = before.tasks.iter().map(label).collect();
        let added =
            text::list(after.tasks.iter().map(label).filter(|label| !known.contains(label)), 20);
        ws.notice(format!(
            "a worker cannot add to the plan, so add these if you want them: {added}"
        ));
    }
}

fn warn_of_new_repositories(ws: &Workspace, changes: &[Change]) {
    let is_new = |change: &&Change| change.is_a_repository() && change.old.is_none();
    for Change { path, .. } in changes.iter().filter(|_| ws.settings.sandbox.enabled).filter(is_new)
    {
        ws.notice_once(format!("the agent has made a repository, {path}, whose settings can run commands. Read {path}/.git/config before you run git here yourself"));
    }
}
