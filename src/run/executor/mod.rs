//! Does one job at a time in one lane's workspace, and reports to the coordinator.
//!
//! The same code serves the user's checkout and a worker's worktree. It knows its own lane's state
//! and nothing of any other's, unless a job brings it.

mod asking;
mod batch;
mod call;
pub mod call_guard;
mod check;
mod checklist;
mod closing;
mod commit;
mod commit_message;
pub mod copies;
mod disputes;
pub mod file_roles;
pub mod gates;
pub mod hats;
pub mod head;
pub mod ignored;
mod landing;
mod measure;
mod observe;
mod obstacles;
mod ownership;
mod parking;
pub mod prompt;
pub mod protection;
mod push;
mod remote_call;
pub mod revert;
mod review;
mod staging;
pub mod stories;
pub mod task_gates;
mod untrusted;
mod verify;
mod worker;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

pub use self::workspace::{ExecutorSetup, Workspace};
use super::job::{Executor, Job, JobOutput, JobSpec, Link, Message};
use crate::host::process;
use crate::model::problem::Problem;

/// Runs a lane's jobs on a thread of this process.
pub struct ThreadExecutor(Option<(Sender<Job>, JoinHandle<()>)>);

impl ThreadExecutor {
    pub fn spawn(setup: ExecutorSetup, link: Link) -> Result<Self, Problem> {
        let cannot_start = |error| Problem::system("start a thread", error);
        let (sender, jobs) = mpsc::channel();
        let runtime = process::runtime().map_err(cannot_start)?;
        let thread = std::thread::Builder::new().spawn(move || {
            let mut workspace = None;
            for job in jobs {
                let work = || runtime.block_on(run_job(&setup, &link, &mut workspace, job));
                let panicked =
                    |_| Err(Problem::bug(format!("a job in lane {} panicked", link.lane.0)));
                link.send(Message::Done(
                    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked),
                ));
            }
        });
        Ok(Self(Some((sender, thread.map_err(cannot_start)?))))
    }
}

impl Executor for ThreadExecutor {
    fn start(&mut self, job: Job) -> Result<(), Problem> {
        let sent = self.0.as_ref().and_then(|(jobs, _)| jobs.send(job).ok());
        sent.ok_or_else(|| Problem::bug("an executor's thread has ended early"))
    }
}

impl Drop for ThreadExecutor {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            drop(jobs);
            // A job's panic has been reported already.
            let _ = thread.join();
        }
    }
}

/// Does one job on this machine. `open` keeps the workspace from one job to the next.
pub async fn run_job(
    setup: &ExecutorSetup,
    link: &Link,
    open: &mut Option<Workspace>,
    job: Job,
) -> Result<JobOutput, Problem> {
    let ws = match open.take().filter(Workspace::exists) {
        Some(workspace) => open.insert(workspace),
        None => open.insert(Workspace::open(setup, link, &job.lane)?),
    };
    ws.begin_job(job.lane, job.context);
    let output = do_job(ws, job.spec).await;
    ws.record_sandbox_findings()?;
    output
}

async fn do_job(ws: &mut Workspace, spec: JobSpec) -> Result<JobOutput, Problem> {
    if ws.worktree.is_some() {
        worker::begin_job(ws)?;
    }
    match spec {
        JobSpec::Observe { after } => {
            return observe::observe(ws, after).await.map(JobOutput::Prompt);
        }
        JobSpec::ShareWithWorkers => return worker::share_checkout(ws).map(JobOutput::Checkout),
        JobSpec::Check => return Ok(JobOutput::Evidence(Box::new(check::check_call(ws).await?))),
        JobSpec::Land(worker) => return landing::land(ws, &worker).await.map(JobOutput::Landed),
        JobSpec::MergeTogether(lanes) => {
            return batch::merge(ws, &lanes).await.map(JobOutput::Batch);
        }
        JobSpec::Park(lane, why) => {
            return parking::park(ws, &lane, &why).map(JobOutput::ParkedOn);
        }
        JobSpec::Revert(spec) => return revert::revert(ws, *spec).await.map(JobOutput::Revert),
        JobSpec::PushForReview => {
            return push::push_for_review(ws).await.map(JobOutput::PushFailure);
        }
        JobSpec::Review(spec) => {
            return Ok(JobOutput::Opinion(Box::new(review::review(ws, &spec).await?)));
        }
        JobSpec::Recover { was_killed_in_checks } => {
            copies::set_up(ws).await?;
            observe::recover(ws, was_killed_in_checks)
        }
        JobSpec::Prepare => worker::prepare(ws).await,
        JobSpec::Call(spec) => call::call(ws, &spec).await,
        JobSpec::AfterLoop { scratchpad_entry, push } => {
            hats::add_to_scratchpad(ws, scratchpad_entry);
            // Merges take turns, so a worker saves its passed work while it waits for one.
            worker::save_passed_work(ws)?;
            if push { push::push(ws, None).await } else { Ok(()) }
        }
        JobSpec::Baseline => check::check_at_start(ws).await,
        JobSpec::Gates { last_loop } => check::check_before_completing(ws, last_loop).await,
        JobSpec::Restore(question) => disputes::restore(ws, &question).await,
        JobSpec::ReplacePlan(text) => {
            let plan = protection::read_plan(ws)?.with_first(text.into_bytes());
            protection::write_plan(ws, &plan)
        }
        JobSpec::LeaveOut(task, status) => {
            let plan = protection::read_plan(ws)?.with_status(&task, &status)?;
            protection::write_plan(ws, &plan)
        }
        JobSpec::Merge { known_to_fail } => worker::merge(ws, known_to_fail).await,
        JobSpec::Push { gated } => push::push(ws, gated.as_deref()).await,
        JobSpec::Prune { needed, wanted } => {
            let (needed, wanted) = (Vec::from_iter(&needed), Vec::from_iter(&wanted));
            // A folder that stays too large is no reason to end a run.
            let _ = ws.snapshots.prune(
                &needed,
                &wanted,
                u64::from(ws.settings.max_checkpoint_mb) << 20,
            );
            let last = ws.lane.gates().last().into_iter().flat_map(|run| &run.results);
            let results = ws.lane.checks().baselines().flat_map(|baseline| &baseline.results);
            let lists = results.chain(last).filter_map(|result| result.tests.list.clone());
            ws.store.test_results().keep_only(&lists.collect());
            Ok(())
        }
        JobSpec::Close => observe::close(ws),
    }?;
    Ok(JobOutput::Nothing)
}
