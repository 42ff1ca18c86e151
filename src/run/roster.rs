//! The agents that a start may call, each with its own account and limits, and the choice among them.

use std::path::Path;
use std::time::Duration;

use super::Runner;
use crate::engine::Event;
use crate::host::agent::{Account, Agent};
use crate::host::clock;
use crate::host::process::ProcessScope;
use crate::host::project::Inputs;
use crate::host::store::Store;
use crate::host::store::ledger::Ledger;
use crate::model::analysis::call::CallOutcome;
use crate::model::problem::Problem;
use crate::model::settings::{AgentSpec, Hat, Settings};
use crate::model::text;

/// How long an agent is passed over that did not say when its limit ends.
const UNSTATED_REST: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub struct Seat {
    spec: AgentSpec,
    pub agent: Agent,
    pub account: Account,
    pub ledger: Ledger,
}

/// The run's own agent is the first.
#[derive(Clone)]
pub struct Roster(Vec<Seat>);

/// Finds each agent that the settings name, and refuses what cannot be kept to with one of them.
pub fn agents(settings: &Settings, root: &Path) -> Result<Vec<(AgentSpec, Agent)>, Problem> {
    let mut agents = Vec::new();
    for spec in settings.agents() {
        let agent = Agent::find(&spec, root)?;
        if settings.max_cost.is_some() && !agent.capabilities().reports_cost {
            return Err(Problem::refused(format!(
                "the {} agent does not say what a call costs, so Ralph cannot hold it to \
                 --max-cost. Take that limit out, and use --max-loops or --max-runtime",
                agent.capabilities().name
            )));
        }
        agents.push((spec, agent));
    }
    Ok(agents)
}

/// A warning if the plan is a checklist in a folder where the agent cannot tick its boxes.
pub fn plan_warning(agent: &Agent, settings: &Settings, inputs: &Inputs) -> Option<String> {
    // Ralph marks stories itself.
    if inputs.plan.metadata.is_some() {
        return None;
    }
    let plan = &inputs.plan_file.as_ref()?.document.name;
    let folder = agent.protected_folder(plan, settings)?;
    Some(format!(
        "Claude Code edits nothing under {folder}/ when it runs unattended, so it cannot tick the \
         tasks in {plan}. Move the plan out of that folder"
    ))
}

impl Roster {
    pub async fn of(agents: Vec<(AgentSpec, Agent)>, store: &Store, scope: &ProcessScope) -> Self {
        let mut seats: Vec<Seat> = Vec::new();
        for (spec, agent) in agents {
            let twin = seats.iter().find(|seat| {
                seat.agent.describe() == agent.describe() && seat.spec.name == spec.name
            });
            let account = match twin {
                Some(seat) => seat.account.clone(),
                None => agent.account(scope).await,
            };
            seats.push(Seat { spec, agent, ledger: Ledger::of(store, &account.name()), account });
        }
        Self(seats)
    }

    pub fn main(&self) -> &Seat {
        &self.0[0]
    }

    pub fn seats(&self) -> &[Seat] {
        &self.0
    }

    pub fn working_in(self, folder: &Path) -> Self {
        Self(
            self.0
                .into_iter()
                .map(|seat| Seat { agent: seat.agent.working_in(folder), ..seat })
                .collect(),
        )
    }

    fn seat(&self, spec: &AgentSpec) -> &Seat {
        self.0.iter().find(|seat| seat.spec == *spec).unwrap_or(self.main())
    }

    /// What a user should know about these agents before a run.
    pub fn remarks(&self, settings: &Settings, inputs: &Inputs) -> Vec<String> {
        let others = self.0.iter().filter(|seat| seat.account != self.main().account);
        let billed = others.map(|it| {
            format!(
                "{} may be called too, billed to {}",
                it.agent.capabilities().name,
                it.account.billing()
            )
        });
        let cautions =
            self.0.iter().filter_map(|seat| seat.agent.capabilities().caution).map(str::to_owned);
        let of_hats = settings.hats.iter().filter_map(|hat| {
            let is_unheeded = !hat.disallowed_tools.is_empty()
                && !self.seat(&settings.agent_of(Some(hat))).agent.is_claude();
            let unused = hat.unused.iter().map(String::as_str).chain(
                (is_unheeded && !hat.read_only)
                    .then_some("disallowed_tools, which only Claude Code has"),
            );
            Some(text::list(unused, usize::MAX))
                .filter(|it| !it.is_empty())
                .map(|keys| format!("in the hat {}, Ralph does not act on {keys}", hat.name))
        });
        let of_plan = self.0.iter().find_map(|seat| plan_warning(&seat.agent, settings, inputs));
        billed.chain(cautions).chain(of_hats).chain(of_plan).collect()
    }
}

impl Runner<'_> {
    /// The first choice, or else the first fallback that is not at a usage limit. If all are, the
    /// one whose limit ends first.
    pub(super) fn choose_seat(&mut self, hat: Option<&Hat>) -> Result<Seat, Problem> {
        let first = self.roster.seat(&self.settings.agent_of(hat));
        let fallbacks = self.settings.fallback_agents();
        if fallbacks.is_empty() {
            return Ok(first.clone());
        }
        let mut limits = Vec::new();
        for seat in [first].into_iter().chain(fallbacks.iter().map(|spec| self.roster.seat(spec))) {
            let wait = seat.ledger.usage()?.accounts_wait(&self.settings, clock::now());
            limits.push((wait.map(|it| it.until), seat));
        }
        let (until, chosen) =
            limits.iter().min_by_key(|(until, _)| *until).copied().unwrap_or((None, first));
        let (name, own) = (chosen.agent.capabilities().name, first.agent.capabilities().name);
        let notice = limits[0].0.filter(|_| until.is_none()).map(|reset| {
            format!(
                "{own} is at its usage limit until {}, so {name} takes over until then",
                clock::moment(reset)
            )
        });
        let chosen = chosen.clone();
        let is_news = self.state().now.last_agent.as_deref() != Some(name);
        notice.filter(|_| is_news).map(|notice| self.record(Event::Notice(notice))).transpose()?;
        Ok(chosen)
    }

    /// Tells the ledger of a usage limit, so that other projects, and the next choice, know of it.
    pub(super) fn note_limit(&self, seat: &Seat, outcome: &CallOutcome) -> Result<(), Problem> {
        let CallOutcome::UsageLimit { resets_at, message } = outcome else { return Ok(()) };
        // A limit on one model says nothing about the projects that use another.
        let is_one_models =
            text::words(message).iter().any(|word| matches!(&**word, "opus" | "sonnet" | "model"));
        let (now, has_fallback) = (clock::now(), !self.settings.fallback.is_empty());
        match resets_at.filter(|&reset| reset > now) {
            Some(reset) if !is_one_models => seat.ledger.set_limit(reset)?,
            reset if has_fallback => {
                seat.ledger.set_own_limit(reset.unwrap_or(now + UNSTATED_REST))?
            }
            _ => {}
        }
        Ok(())
    }
}
