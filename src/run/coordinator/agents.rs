//! The agents that a start may call, each with its own account and limits, and the choice among them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use governor::clock::{Clock, MonotonicClock};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::recorder::Recorder;
use crate::engine::{Event, LaneId};
use crate::host::agent::{Account, Agent};
use crate::host::clock;
use crate::host::process::ProcessScope;
use crate::host::project::{Inputs, Project};
use crate::host::store::Store;
use crate::host::store::ledger::Ledger;
use crate::model::analysis::call::CallOutcome;
use crate::model::analysis::limit_message;
use crate::model::problem::Problem;
use crate::model::settings::{AgentSpec, Settings};
use crate::model::text;

/// Finds each agent that the settings name. It is an error if one cannot keep to the settings.
pub fn find_agents(settings: &Settings, root: &Path) -> Result<Vec<(AgentSpec, Agent)>, Problem> {
    let mut agents = Vec::new();
    for spec in settings.agents() {
        // With workers on other machines, this one needs an agent only to review or to mend the merged work.
        let is_remote =
            settings.temporal.address.is_some() && settings.reviewer().as_ref() != Some(&spec);
        let agent = match Agent::find(&spec, root) {
            Err(_) if is_remote => Agent::as_named(&spec, root)?,
            found => found?,
        };
        let name = agent.capabilities().name;
        if settings.max_cost.is_some() && !agent.capabilities().reports_cost {
            let role = if settings.working_agents().contains(&spec) { "agent" } else { "reviewer" };
            let cause = format!("the {name} {role} does not say what a call costs");
            let cause = format!("{cause}, so Ralph cannot hold it to --max-cost");
            let hint = "Take that limit out, and use --max-loops or --max-runtime";
            return Err(Problem::setup(cause, hint));
        }
        if settings.max_tokens.is_some() && name == "custom" {
            let cause = "the custom agent does not say how many tokens it uses, so Ralph cannot hold it to --max-tokens";
            return Err(Problem::setup(
                cause,
                "Take that limit out, and use --max-loops or --max-runtime",
            ));
        }
        agents.push((spec, agent));
    }
    Ok(agents)
}

/// Returns a warning if the plan is a checklist whose boxes the agent cannot tick where it lies.
pub fn plan_warning(
    agent: &Agent,
    settings: &Settings,
    project: &Project,
    inputs: &Inputs,
) -> Option<String> {
    // Ralph marks stories itself.
    if inputs.plan.metadata.is_some() {
        return None;
    }
    let plan = &inputs.plan_file.as_ref()?.document.name;
    let sandbox = &settings.sandbox;
    let keeps_to_the_project = !settings.skip_permissions && agent.capabilities().name != "custom";
    let in_agents_folder =
        text::pattern!(r"^\.(claude|codex|gemini|opencode|cursor)/").is_match(plan);
    let (why, fix) = if let Some(folder) = agent.protected_folder(plan, settings) {
        (
            format!("Claude Code edits nothing under {folder}/ when it runs unattended"),
            "Move the plan out of that folder",
        )
    } else if sandbox.enabled
        && sandbox.write.is_empty()
        && (in_agents_folder || !project.contains(plan))
    {
        (
            "the sandbox lets the agent write nothing there".to_owned(),
            "Move the plan, or add its folder to sandbox.write",
        )
    } else if keeps_to_the_project && !project.contains(plan) {
        ("the agent may edit files only inside the project".to_owned(), "Move the plan here")
    } else if project.root.join(plan).metadata().is_ok_and(|it| it.permissions().readonly()) {
        ("the agent finds the plan read-only".to_owned(), "Make it writable")
    } else {
        return None;
    };
    Some(format!("{why}, so it cannot tick the tasks in {plan}. {fix}"))
}

pub struct AgentHandle {
    spec: AgentSpec,
    pub agent: Agent,
    pub account: Account,
    pub ledger: Ledger,
}

pub struct AgentPool {
    /// The run's main agent is the first.
    handles: Vec<AgentHandle>,
    /// The agent that each lane was last given.
    chosen: BTreeMap<LaneId, AgentSpec>,
    /// Spaces the launches of all lanes.
    pacer: Option<DefaultDirectRateLimiter>,
}

impl AgentPool {
    pub async fn of(
        agents: Vec<(AgentSpec, Agent)>,
        settings: &Settings,
        store: &Store,
        scope: &ProcessScope,
    ) -> Result<Self, Problem> {
        let mut handles: Vec<AgentHandle> = Vec::new();
        for (spec, agent) in agents {
            let is_same_program = |other: &&AgentHandle| {
                other.agent.describe() == agent.describe() && other.spec.name == spec.name
            };
            let account = match handles.iter().find(is_same_program) {
                Some(other) => other.account.clone(),
                None if settings.temporal.address.is_some() => Account::Workers,
                None => agent.account(scope).await,
            };
            let ledger = Ledger::of(store, &account.name());
            handles.push(AgentHandle { spec, agent, account, ledger });
        }
        if settings.temporal.address.is_none() {
            handles[0].agent.check_servers(settings, scope).await?;
        }
        Ok(Self { handles, chosen: BTreeMap::new(), pacer: None })
    }

    /// Keeps launches apart by the delay between loops, or by a second if that is less.
    pub fn paced(self, loop_delay: Duration) -> Self {
        let quota = Quota::with_period(loop_delay.min(Duration::from_secs(1)));
        Self { pacer: quota.map(RateLimiter::direct), ..self }
    }

    /// Returns `None`, and counts a launch, if one may happen now.
    pub fn time_to_next_launch(&self) -> Option<Duration> {
        Some(self.pacer.as_ref()?.check().err()?.wait_time_from(MonotonicClock.now()))
    }

    pub fn main(&self) -> &AgentHandle {
        &self.handles[0]
    }

    pub fn in_use(&self, lane: LaneId) -> &AgentHandle {
        self.chosen.get(&lane).map_or(self.main(), |spec| self.handle(spec))
    }

    pub fn handle(&self, spec: &AgentSpec) -> &AgentHandle {
        self.handles.iter().find(|handle| handle.spec == *spec).unwrap_or(self.main())
    }

    /// Chooses the agent for a lane's next call: its hat's or the main one, or else the first
    /// fallback that is not at a usage limit. If all are, it is the one whose limit ends first.
    pub fn choose(
        &mut self,
        lane: LaneId,
        settings: &Settings,
        recorder: &mut Recorder,
    ) -> Result<AgentSpec, Problem> {
        let first =
            self.handle(&settings.agent_of(recorder.state().lane(lane).hats().hat(settings)));
        let (fallbacks, mut limits) = (settings.fallback_agents(), Vec::new());
        if !fallbacks.is_empty() {
            for handle in [first].into_iter().chain(fallbacks.iter().map(|spec| self.handle(spec)))
            {
                let wait = handle.ledger.usage()?.provider_wait(settings, clock::now());
                limits.push((wait.map(|wait| wait.until), handle));
            }
        }
        let (until, chosen) =
            limits.iter().min_by_key(|(until, _)| *until).copied().unwrap_or((None, first));
        let (name, usual) = (chosen.agent.capabilities().name, first.agent.capabilities().name);
        if let (Some(&(Some(reset), _)), None) = (limits.first(), until)
            && recorder.state().session().last_agent().as_deref() != Some(name)
        {
            let reset = clock::moment(reset);
            let notice = format!(
                "{usual} is at its usage limit until {reset}, so {name} takes over until then"
            );
            recorder.record_in(lane, Event::Notice(notice))?;
        }
        let spec = chosen.spec.clone();
        self.chosen.insert(lane, spec.clone());
        Ok(spec)
    }

    /// Tells the ledger of a usage limit, so that other projects and the next choice know of it.
    pub fn note_usage_limit(
        &self,
        lane: LaneId,
        outcome: &CallOutcome,
        settings: &Settings,
    ) -> Result<(), Problem> {
        let CallOutcome::UsageLimit { resets_at, message } = outcome else { return Ok(()) };
        // A limit on one model says nothing about the projects that use another.
        let is_for_one_model =
            text::words(message).iter().any(|word| matches!(&**word, "opus" | "sonnet" | "model"));
        let (ledger, now) = (&self.in_use(lane).ledger, clock::now());
        match resets_at.filter(|&reset| reset > now) {
            Some(reset) if !is_for_one_model => ledger.set_limit(reset),
            _ if settings.fallback.is_empty() => Ok(()),
            reset => ledger.set_own_limit(reset.unwrap_or(now + limit_message::ASSUMED_LENGTH)),
        }
    }

    pub fn lift_usage_limits(&self) -> Result<(), Problem> {
        self.handles.iter().try_for_each(|handle| handle.ledger.clear_limits())
    }

    /// What the user should know about these agents before a run.
    pub fn remarks(&self, settings: &Settings, project: &Project, inputs: &Inputs) -> Vec<String> {
        let mut remarks = Vec::new();
        for other in self.handles.iter().filter(|handle| handle.account != self.main().account) {
            let name = other.agent.capabilities().name;
            remarks
                .push(format!("{name} may be called too, billed to {}", other.account.billing()));
        }
        let agents = || self.handles.iter().map(|handle| &handle.agent);
        if !settings.sandbox.enabled {
            remarks.extend(
                agents().filter_map(|agent| agent.capabilities().caution).map(str::to_owned),
            );
        }
        let has = |name| agents().any(|agent| agent.capabilities().name == name);
        if has("custom") && settings.max_tokens_per_hour.is_some() {
            remarks.push("the custom agent does not say how many tokens it uses, so the hourly limit on tokens does not hold for it".to_owned());
        }
        if has("acp") && settings.max_tokens.or(settings.max_tokens_per_hour).is_some() {
            remarks.push("not every ACP agent says how many tokens it uses. If this one does not, the hourly limit on tokens does not hold, and --max-tokens stops the run after its first answer".to_owned());
        }
        for hat in &settings.hats {
            let mut unused = hat.unused.clone();
            let is_claude = self.handle(&settings.agent_of(Some(hat))).agent.is_claude();
            if !hat.disallowed_tools.is_empty() && !is_claude && !hat.read_only {
                unused.push("disallowed_tools, which only Claude Code has".to_owned());
            }
            if !unused.is_empty() {
                let keys = text::list(unused, usize::MAX);
                remarks.push(format!("in the hat {}, Ralph does not act on {keys}", hat.name));
            }
        }
        remarks.extend(agents().find_map(|agent| plan_warning(agent, settings, project, inputs)));
        remarks
    }
}
