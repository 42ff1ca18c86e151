//! One call on a worker's machine: fetch the files, run the agent, and push what it has made of them.

use std::path::{Component, Path};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::host::agent::{self, Agent, AgentEvent, AgentProcess, KillReason, Purpose, Request};
use crate::host::clock;
use crate::host::git::parcels::{self, Parcel};
use crate::host::git::{Exclusions, Ignored, Origin, Repository, Worktree};
use crate::host::process::sandbox::Finding;
use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::host::project::own_files::LoopLog;
use crate::host::store::Store;
use crate::host::store::ledger::Ledger;
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::limit_message;
use crate::model::problem::{FailureKind, Problem};
use crate::model::remote::{CallRequest, CallResult, Order, Progress, Receipt};
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::units::Timestamp;
use crate::view::advice;

const MAX_PUSH_TRIES: u32 = 5;
const MAX_REST: Duration = Duration::from_secs(15 * 60);

pub struct Machine {
    pub name: String,
    pub repository: Repository,
    pub store: Store,
    /// The machine's own, and not the run's.
    pub settings: Settings,
    pub scope: ProcessScope,
    pub agent: Agent,
    pub ledger: Ledger,
    /// Each number stands for a folder that no call is using.
    pub free_slots: Mutex<Vec<u32>>,
    /// Why the worker has stopped itself.
    pub failure: Mutex<Option<Problem>>,
    /// How many calls in a row could not be set up, and until when the worker takes none for that.
    pub resting: Mutex<(u32, Timestamp)>,
    pub stop: CancellationToken,
    pub say: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Machine {
    pub fn answer(
        &self,
        order: &Order,
        progress: &watch::Sender<Progress>,
        cancel: &CancellationToken,
    ) -> Receipt {
        let slots = || self.free_slots.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(slot) = slots().pop() else { return Receipt::Declined };
        let folder = self.store.of_worker(slot);
        let call = RemoteCall {
            machine: self,
            was_called: false.into(),
            order,
            progress,
            cancel,
            worktree: Worktree::at(&self.repository, folder.path("tree")),
            folder,
        };
        let result = process::runtime()
            .map_err(|error| Problem::system("start", error))
            .and_then(|runtime| runtime.block_on(call.make()));
        // What stays is removed before the next call.
        let _ = call.worktree.remove();
        let _ = order.refs().map(|refs| parcels::forget(&self.repository, &refs));
        slots().push(slot);
        let was_called = call.was_called.get();
        let mut resting = self.resting.lock().unwrap_or_else(PoisonError::into_inner);
        let problem = match result {
            Ok(receipt) => {
                *resting = Default::default();
                return receipt;
            }
            Err(problem) => problem,
        };
        (self.say)(&format!("A call failed: {problem}"));
        if was_called {
            // Any further call would be paid for, and lost in the same way.
            self.give_up(problem.clone());
        } else {
            // A broken worker is always free, and would otherwise take most of the calls.
            let rest =
                self.settings.retry_delay.saturating_mul(1 << resting.0.min(10)).min(MAX_REST);
            *resting = (resting.0 + 1, clock::now() + rest);
        }
        Receipt::Failed {
            why: process::mask_secrets(&format!("on {}, {}", self.name, problem.cause)),
            was_called,
        }
    }

    fn give_up(&self, problem: Problem) {
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(problem);
        self.stop.cancel();
    }

    /// Keeps the worker from taking calls that its account cannot make.
    fn note_outcome(&self, report: &CallReport) -> Result<(), Problem> {
        self.ledger.add_tokens(report.tokens, &self.settings)?;
        let (why, fix) = match &report.outcome {
            CallOutcome::UsageLimit { resets_at, .. } => {
                return self.ledger.set_limit(
                    resets_at
                        .filter(|it| *it > clock::now())
                        .unwrap_or(clock::now() + limit_message::ASSUMED_LENGTH),
                );
            }
            CallOutcome::LoggedOut(why) => (why, "Log the agent in, and start the worker again"),
            CallOutcome::NoCredit(why) => (why, "Add credit, and start the worker again"),
            _ => return Ok(()),
        };
        self.give_up(Problem::setup(why.trim_end_matches('.'), fix));
        Ok(())
    }
}

struct RemoteCall<'a> {
    machine: &'a Machine,
    order: &'a Order,
    progress: &'a watch::Sender<Progress>,
    cancel: &'a CancellationToken,
    folder: Store,
    worktree: Worktree,
    was_called: std::cell::Cell<bool>,
}

impl RemoteCall<'_> {
    async fn make(&self) -> Result<Receipt, Problem> {
        let Machine { repository, ledger, settings, .. } = self.machine;
        let refs = self.order.refs().ok_or_else(|| unusable("its id is not one of Ralph's"))?;
        let (origin, request_ref) = (Origin::default(), format!("{refs}/request"));
        let Some(parcel) = Parcel::fetch(repository, &origin, &request_ref)? else {
            let why = format!("{} finds no such call in its --repo", self.machine.name);
            return Ok(Receipt::Failed { why, was_called: false });
        };
        if self.cancel.is_cancelled() || ledger.reserve(settings)?.is_err() {
            return Ok(Receipt::Declined);
        }
        let agent = self.machine.agent.capabilities().name.to_owned();
        self.progress.send_replace(Progress {
            machine: self.machine.name.clone(),
            agent,
            cost: None,
        });
        let request: CallRequest =
            serde_json::from_slice(&parcel.file(repository, "request.json")?).map_err(unusable)?;
        let label = text::one_line(&request.label, 100);
        (self.machine.say)(&format!("The call for {label} begins."));
        let (tree, exclusions) = self.prepare(&parcel, &request).await?;

        let log = self.folder.path("call.log");
        let _ = std::fs::remove_file(&log);
        let report = self.run_agent(&request, &log).await?;
        self.machine.note_outcome(&report)?;
        let mut notices = self.sandbox_findings();
        self.worktree.remove_stale_locks();
        let kept_in = self.machine.store.path("unmerged").join(clock::now().0.to_string());
        let mut left_out = self.worktree.rescue(Some(&parcel.work), &[], &exclusions, &kept_in)?;
        left_out.extend(self.worktree.stage(&parcel.work, &[], &exclusions)?);
        if !left_out.is_empty() {
            let files = text::list(left_out, 10);
            notices.push(format!("secret files, ignored files and repositories were not sent back: {files}. See {} there", kept_in.display()));
        }
        let work = parcels::commit_staged(&tree, &parcel.work)?;
        let result = CallResult { progress: self.progress.borrow().clone(), report, notices };
        let (json, log) = (
            serde_json::to_vec(&result).unwrap_or_default(),
            std::fs::read(log).unwrap_or_default(),
        );
        for tries in 1.. {
            // The run removes the request once it has given the call up.
            let pushed =
                Parcel::fetch(repository, &origin, &request_ref).and_then(
                    |request| match request {
                        Some(_) => parcels::send(
                            repository,
                            &origin,
                            &format!("{refs}/result"),
                            &work,
                            &[("result.json", &json), ("log", &log)],
                        )
                        .map(|()| "is handed in"),
                        None => Ok("ended too late, and is dropped"),
                    },
                );
            match pushed {
                Err(_) if tries < MAX_PUSH_TRIES => tokio::time::sleep(settings.retry_delay).await,
                outcome => {
                    let cost = result
                        .progress
                        .cost
                        .map(|cost| format!(" It cost {cost}."))
                        .unwrap_or_default();
                    (self.machine.say)(&format!("The call for {label} {}.{cost}", outcome?));
                    break;
                }
            }
        }
        Ok(Receipt::Done)
    }

    /// Makes the worktree as the run has it, and runs the set-up command. Also returns what must not be sent back.
    async fn prepare(
        &self,
        parcel: &Parcel,
        request: &CallRequest,
    ) -> Result<(Repository, Exclusions), Problem> {
        if !Path::new(&request.folder).components().all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(unusable("its folder is outside the repository"));
        }
        self.folder.create()?;
        let base = format!("{}^", parcel.work);
        parcels::keep_history(&self.machine.repository, &base);
        self.worktree.create(&parcel.work)?;
        let tree = self
            .worktree
            .repository()
            .ok_or_else(|| Problem::bug("a new worktree has no repository"))?;
        parcels::unpack(&tree, &parcel.work, &base)?;
        if let Some(run) = &request.worktree_setup {
            let mut command =
                CommandSpec::shell(run, &self.worktree.project().join(&request.folder));
            command.set("RALPH_PROJECT", command.cwd.clone());
            let setting_up =
                process::capture(&command, &self.machine.scope, self.machine.settings.gate_timeout);
            let ran = self
                .cancel
                .run_until_cancelled(setting_up)
                .await
                .transpose()
                .map_err(|error| Problem::system("run worktree_setup", error))?;
            if let Some(failed) = ran.filter(|ran| ran.code != Some(0)) {
                (self.machine.say)(&(failed.stdout + &failed.stderr));
                return Err(Problem::new(
                    FailureKind::Setup,
                    "worktree_setup failed, and the worker's terminal has its output",
                ));
            }
            self.worktree.note_set_up(&[])?;
        }
        // The run's patterns are from its project's folder, and these paths from the top.
        let from_top = |pattern: &String| {
            if pattern.trim_end_matches('/').contains('/') {
                format!("{}{}", request.folder, pattern.trim_start_matches('/'))
            } else {
                pattern.clone()
            }
        };
        let mut exclusions =
            Exclusions::new(&Vec::from_iter(request.commit_allowed_files.iter().map(from_top)))
                .map_err(unusable)?;
        let ignored = self.folder.path("ignored");
        let _ = std::fs::remove_file(&ignored);
        exclusions.add_ignored(&Ignored::in_project(&tree)?.paths, &ignored)?;
        Ok((tree, exclusions))
    }

    async fn run_agent(&self, request: &CallRequest, log: &Path) -> Result<CallReport, Problem> {
        let agent =
            self.machine.agent.clone().working_in(&self.worktree.project().join(&request.folder));
        let own = agent.capabilities();
        if request.max_cost.is_some() && !own.reports_cost {
            return Err(unusable(format!(
                "{} does not say what a call costs, and the run has --max-cost",
                own.name
            )));
        }
        let is_the_same =
            agent::capabilities(&request.agent).is_ok_and(|asked| asked.name == own.name);
        let model = request.model.as_deref().filter(|_| is_the_same).or(agent.model());
        let mut settings = self.machine.settings.clone();
        settings.allowed_tools.extend(request.allowed_tools.iter().cloned());
        let purpose = Purpose::Work { gates: &request.gates, hat: None, unreadable: &[] };
        let mut command = agent.command(&Request {
            settings: &settings,
            model,
            budget: request.max_cost,
            purpose,
        });
        agent.attach_prompt(&mut command, &request.prompt, self.folder.path("prompt.txt"))?;
        command.set(agent::RUNNING_IN, self.worktree.project());
        if self.cancel.is_cancelled() {
            return Ok(CallReport::default());
        }
        let mut process = AgentProcess::spawn(
            &command,
            agent.reader(&request.prompt),
            &self.machine.scope,
            self.order.timeout,
        )
        .map_err(|error| Problem::system("start the agent", error))?
        .with_stops(self.cancel, request.max_cost);
        self.was_called.set(true);
        let mut log = LoopLog::create(log);
        while let Some(events) = process.next(|bytes| log.push(bytes)).await {
            for event in events {
                match event {
                    AgentEvent::Spent(so_far) => {
                        self.progress.send_modify(|it| it.cost = it.cost.max(Some(so_far)))
                    }
                    AgentEvent::Allowances(allowances) => {
                        self.machine.ledger.set_allowances(allowances)?
                    }
                    AgentEvent::Activity(_) | AgentEvent::Servers(_) | AgentEvent::LoginRefused => {
                    }
                }
            }
        }
        Ok(process.report(KillReason::Timeout, request.completion_promise.as_deref()))
    }

    fn sandbox_findings(&self) -> Vec<String> {
        let findings =
            self.machine.scope.sandbox.iter().flat_map(|sandbox| sandbox.take_findings());
        let words = |finding| match finding {
            Finding::RefusedHost(host) => advice::refused_host(&host),
            Finding::Notice(notice) => notice,
        };
        findings.map(words).collect()
    }
}

fn unusable(why: impl std::fmt::Display) -> Problem {
    Problem::new(FailureKind::Setup, format!("the call cannot be made: {why}"))
}
