//! Which agent the settings name: for the run, for a hat, or to fall back on.

use serde::{Deserialize, Serialize};

use super::{Hat, Settings};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSpec {
    pub name: String,
    /// Empty for the agent's usual program.
    pub command: Vec<String>,
    /// These follow Ralph's own arguments.
    pub args: Vec<String>,
    pub model: Option<String>,
    pub prompt_as_argument: bool,
    pub prompt_flag: Option<String>,
}

impl Settings {
    pub fn main_agent(&self) -> AgentSpec {
        // A custom agent with arguments of its own may really be the default command, `claude`.
        let is_deliberate =
            self.agent == "custom" && !(self.agent_args.is_empty() && self.prompt_flag.is_none());
        let is_default = self.agent_command == ["claude"] && !is_deliberate;
        AgentSpec {
            name: self.agent.clone(),
            command: if is_default { Vec::new() } else { self.agent_command.clone() },
            args: self.agent_args.clone(),
            model: self.model.clone(),
            prompt_as_argument: self.prompt_mode == "arg",
            prompt_flag: self.prompt_flag.clone(),
        }
    }

    /// Returns every agent that a run may call, the main agent first.
    pub fn agents(&self) -> Vec<AgentSpec> {
        let mut all = self.working_agents();
        let reviewer = self.reviewer().filter(|reviewer| !all.contains(reviewer));
        all.extend(reviewer);
        all
    }

    pub fn reviewer(&self) -> Option<AgentSpec> {
        let mut spec = self.agent_written(self.review.as_ref()?);
        if !self.review_command.is_empty() {
            (spec.command, spec.args) = (self.review_command.clone(), Vec::new());
        }
        Some(spec)
    }

    /// As [`Self::agents`], without the reviewer.
    pub fn working_agents(&self) -> Vec<AgentSpec> {
        let of_hats = self.hats.iter().map(|hat| self.agent_of(Some(hat)));
        let mut all = vec![self.main_agent()];
        for spec in self.fallback_agents().into_iter().chain(of_hats) {
            if !all.contains(&spec) {
                all.push(spec);
            }
        }
        all
    }

    pub fn fallback_agents(&self) -> Vec<AgentSpec> {
        self.fallback.iter().map(|entry| self.agent_written(entry)).collect()
    }

    /// Parses `codex` or `codex:MODEL`.
    fn agent_written(&self, entry: &str) -> AgentSpec {
        let (name, model) =
            entry.split_once(':').map_or((entry, None), |(name, model)| (name, Some(model.into())));
        AgentSpec { model, ..self.agent_named(name) }
    }

    pub fn agent_of(&self, hat: Option<&Hat>) -> AgentSpec {
        let Some(own) = hat.map(|hat| &hat.agent) else { return self.main_agent() };
        let mut spec = match (&*own.name, own.command.is_empty()) {
            ("", true) => self.main_agent(),
            (name, true) => self.agent_named(name),
            (_, false) => return own.clone(),
        };
        spec.args.extend(own.args.iter().cloned());
        spec.model = own.model.clone().or(spec.model);
        spec
    }

    /// The configured command and model apply only to the main kind of agent.
    fn agent_named(&self, name: &str) -> AgentSpec {
        if name.eq_ignore_ascii_case(&self.agent) {
            return self.main_agent();
        }
        AgentSpec { name: name.to_owned(), ..AgentSpec::default() }
    }
}
