//! Hats: the roles that an agent takes in turn, and the topics by which they hand over.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AgentSpec, Settings, SettingsError, key, yaml};
use crate::model::text;

/// Ends the run, as the user's own completion promise does.
pub const COMPLETION: &str = "LOOP_COMPLETE";
const FIRST_TOPIC: &str = "task.start";
const BUILT_IN: [(&str, &str); 1] =
    [("code-assist", include_str!("../../../templates/hats/code-assist.yml"))];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hat {
    pub name: String,
    pub instructions: String,
    pub triggers: Vec<String>,
    pub publishes: Vec<String>,
    pub default_publishes: Option<String>,
    /// The topics that this hat must publish after the last change, before the work is complete.
    pub approves: Vec<String>,
    /// The hat's handover is refused if the hat changed a file.
    pub read_only: bool,
    /// Whether the hat's handover needs green gates. Unset: only if the hat changed a file.
    pub backpressure: Option<bool>,
    pub agent: AgentSpec,
    pub disallowed_tools: Vec<String>,
    pub timeout_seconds: Option<f64>,
    /// Keys that Ralph does not act on.
    pub unused: Vec<String>,
}

/// The keys for which a file of hats overrides the project's own settings.
pub const HAT_KEYS: [&str; 4] = ["hats", "starting_event", "required_events", "completion_promise"];

pub fn built_in_hats() -> String {
    text::list(BUILT_IN.map(|(name, _)| format!("builtin:{name}")), usize::MAX)
}

/// Converts `builtin:NAME`, or a map of hats as users write it, to a list of [`Hat`]s.
pub fn check(given: &Value) -> Result<Value, String> {
    let hats = match given {
        // An environment variable holds the map as JSON.
        Value::String(json) if json.starts_with('{') => {
            let invalid = |error| format!("is not valid JSON: {error}. Correct it");
            return check(&serde_json::from_str(json).map_err(invalid)?);
        }
        Value::String(name) => {
            let found =
                BUILT_IN.iter().find(|(known, _)| name.strip_prefix("builtin:") == Some(known));
            let names = built_in_hats();
            let (_, source) = found
                .ok_or(format!("names no collection that is built in: {name}. There is {names}"))?;
            return check(&yaml::parse(name, source).map_err(|error| error.to_string())?["hats"]);
        }
        Value::Object(hats) => hats
            .iter()
            .map(|(id, fields)| {
                hat(id, fields).map_err(|problem| format!("has a fault in {id}: {problem}"))
            })
            .collect(),
        other => serde_json::from_value::<Vec<Hat>>(other.clone()).map_err(|_| {
            "must be a map from each hat's name to its triggers and instructions".to_owned()
        }),
    }?;
    serde_json::to_value(hats).map_err(|error| error.to_string())
}

fn hat(id: &str, fields: &Value) -> Result<Hat, String> {
    let mut hat = Hat { name: id.to_owned(), ..Hat::default() };
    for (field, value) in fields.as_object().into_iter().flatten() {
        match &**field {
            _ if value.is_null() => {}

            "name" => hat.name = text::one_line(&check_as::<String>("model", field, value)?, 40),
            "instructions" | "extra_instructions" => {
                let parts = value.as_array().map_or(std::slice::from_ref(value), |parts| parts);
                for part in parts {
                    let line = part.as_str().ok_or(format!(
                        "{field} has a line that YAML does not read as text, {}. Put quotes around it",
                        text::one_line(&part.to_string(), 60)
                    ))?;
                    hat.instructions += &format!("{}\n", line.trim());
                }
            }
            "description" => {}
            "triggers" => hat.triggers = check_as("fallback", field, value)?,
            "publishes" => hat.publishes = check_as("fallback", field, value)?,
            "approves" => hat.approves = check_as("fallback", field, value)?,
            "default_publishes" => hat.default_publishes = check_as("model", field, value)?,
            "read_only" => hat.read_only = check_as("commit", field, value)?,
            "backpressure" => hat.backpressure = check_as("commit", field, value)?,
            "disallowed_tools" => hat.disallowed_tools = check_as("allowed_tools", field, value)?,
            "timeout" => hat.timeout_seconds = check_as("loop_timeout_seconds", field, value)?,
            "backend" | "agent" if value.is_object() => {
                for (field, part) in value.as_object().into_iter().flatten() {
                    // When there is also a `type`, `agent` names one of that program's own
                    // profiles.
                    if field == "agent" && value.get("type").is_some() {
                        hat.unused.push("backend.agent".to_owned());
                    } else {
                        agent_field(&mut hat, field, part)?;
                    }
                }
            }
            _ => agent_field(&mut hat, field, value)?,
        }
    }
    if hat.instructions.is_empty() {
        hat.instructions = fields["description"].as_str().unwrap_or_default().to_owned();
    }
    if hat.agent.name.is_empty() && !hat.agent.command.is_empty() {
        hat.agent.name = "custom".to_owned();
    }
    for topic in hat.default_publishes.iter().chain(&hat.approves) {
        if !hat.publishes.contains(topic) {
            hat.publishes.push(topic.clone());
        }
    }
    if hat.triggers.is_empty() {
        return Err("it has no triggers. Name the topics that it takes".to_owned());
    }
    Ok(hat)
}

fn agent_field(hat: &mut Hat, field: &str, value: &Value) -> Result<(), String> {
    let agent = &mut hat.agent;
    match field {
        "backend" | "agent" | "type" => agent.name = check_as("agent", field, value)?,
        "command" => agent.command = check_as("agent_command", field, value)?,
        "args" | "backend_args" => agent.args = check_as("agent_args", field, value)?,
        "model" => agent.model = check_as("model", field, value)?,
        "prompt_mode" => {
            agent.prompt_as_argument = check_as::<String>("prompt_mode", field, value)? == "arg"
        }
        "prompt_flag" => agent.prompt_flag = check_as("prompt_flag", field, value)?,
        _ => hat.unused.push(field.to_owned()),
    }
    Ok(())
}

/// Checks a hat's field as the value of a setting of the same kind.
fn check_as<T: serde::de::DeserializeOwned>(
    setting: &str,
    field: &str,
    value: &Value,
) -> Result<T, String> {
    let checked = key(setting).map_or(Ok(Value::Null), |key| key.check(value));
    let checked = checked.map_err(|problem| format!("{field} {problem}"))?;
    serde_json::from_value(checked).map_err(|error| format!("{field}: {error}"))
}

/// Whether some topic matches both patterns. `*` matches one part of a topic, or alone any topic.
fn overlap(a: &str, b: &str) -> bool {
    let fits = |(a, b): (&str, &str)| a == b || a == "*" || b == "*";
    a == "*"
        || b == "*"
        || (a.split('.').count() == b.split('.').count()
            && a.split('.').zip(b.split('.')).all(fits))
}

impl Hat {
    pub fn may_publish(&self, topic: &str) -> bool {
        self.publishes.iter().any(|own| {
            own == topic || (own.contains('*') && topic != COMPLETION && overlap(own, topic))
        })
    }

    fn has_trigger(&self, wanted: &str) -> bool {
        self.triggers.iter().any(|trigger| trigger == wanted)
    }

    fn takes(&self, topic: &str) -> bool {
        self.triggers.iter().any(|trigger| overlap(trigger, topic))
    }
}

impl Settings {
    /// Returns the hat that `topic` triggers. An exact trigger wins over a pattern with `*`.
    pub fn hat_taking(&self, topic: &str) -> Option<&Hat> {
        let exact = self.hats.iter().find(|hat| hat.has_trigger(topic));
        let takers = self.hats.iter().filter(|hat| hat.takes(topic));
        exact.or_else(|| takers.min_by_key(|hat| hat.has_trigger("*")))
    }

    /// Returns `starting_event` if it is set. Otherwise prefers the trigger `task.start`, then the
    /// first trigger that no hat publishes, then the first of all.
    pub fn first_topic(&self) -> String {
        let triggers = || self.hats.iter().flat_map(|hat| &hat.triggers);
        let is_unpublished = |topic: &&String| {
            !self.hats.iter().any(|hat| hat.publishes.iter().any(|pattern| overlap(pattern, topic)))
        };
        let first = (self.starting_event.as_ref())
            .or(triggers().find(|topic| *topic == FIRST_TOPIC))
            .or(triggers().find(is_unpublished))
            .or(triggers().next());
        first
            .filter(|topic| *topic != "*")
            .map_or(FIRST_TOPIC.to_owned(), |topic| topic.replace('*', "start"))
    }

    pub fn approvals(&self) -> impl Iterator<Item = &String> {
        let required = if self.hats.is_empty() { &[][..] } else { &self.required_events };
        required.iter().chain(self.hats.iter().flat_map(|hat| &hat.approves))
    }

    /// Returns [`COMPLETION`] for the user's promise, and any other topic unchanged.
    pub fn topic<'a>(&self, written: &'a str) -> &'a str {
        if self.completion_promise.as_deref() == Some(written) { COMPLETION } else { written }
    }

    pub fn a_hat_completes(&self) -> bool {
        self.hats.iter().any(|hat| hat.may_publish(COMPLETION))
    }

    /// Whether a loop with no hat may publish `topic`. Such a loop may trigger any hat, but may not
    /// approve or complete in a hat's place.
    pub fn may_publish_without_hat(&self, topic: &str) -> bool {
        let belongs_to_a_hat = topic == COMPLETION && self.a_hat_completes();
        !belongs_to_a_hat && !self.approvals().any(|approval| approval == topic)
    }

    fn hats_reached_from(&self, topics: &[String]) -> Vec<&Hat> {
        let (mut topics, mut reached) = (Vec::from_iter(topics), Vec::<&Hat>::new());
        while let Some(topic) = topics.pop() {
            for hat in &self.hats {
                let takes = if topic.contains('*') {
                    hat.takes(topic)
                } else {
                    self.hat_taking(topic) == Some(hat)
                };
                if takes && !reached.contains(&hat) {
                    reached.push(hat);
                    topics.extend(&hat.publishes);
                }
            }
        }
        reached
    }

    /// The hats that the first topic leads to, from hat to hat.
    fn hats_led_to(&self) -> Vec<&Hat> {
        self.hats_reached_from(&[self.first_topic()])
    }

    /// Names each hat whose trigger no hat publishes, since that may be a slip.
    pub fn hat_remarks(&self) -> Vec<String> {
        let reached = self.hats_led_to();
        let is_published = |hat: &Hat| {
            self.hats.iter().flat_map(|other| &other.publishes).any(|topic| hat.takes(topic))
        };
        let waiting = self.hats.iter().filter(|hat| !reached.contains(hat) && !is_published(hat));
        waiting
            .map(|hat| {
                format!(
                    "no hat publishes {}, so only a plain loop can start {}",
                    hat.triggers.join(" or "),
                    hat.name
                )
            })
            .collect()
    }

    /// Refuses hats that are ambiguous or that nothing leads to.
    pub fn check_hats(&self) -> Result<(), SettingsError> {
        let refuse = |problem| Err(SettingsError::new("hats", problem));
        let rank = |trigger: &str| (trigger == "*", trigger.contains('*'));
        let clash = |a: &str, b: &str| rank(a) == rank(b) && overlap(a, b);
        for (index, hat) in self.hats.iter().enumerate() {
            for trigger in &hat.triggers {
                let mut later = self.hats[index + 1..].iter();
                if let Some(other) =
                    later.find(|other| other.triggers.iter().any(|b| clash(trigger, b)))
                {
                    return refuse(format!(
                        "{} and {} both take {trigger}, which is ambiguous. Give the topic to one \
                         of them",
                        hat.name, other.name
                    ));
                }
            }
        }
        let (first, reached) = (self.first_topic(), self.hats_led_to());
        let is_for_a_plain_loop = |topic: &String| {
            topic != COMPLETION && (topic.contains('*') || self.hat_taking(topic).is_none())
        };
        let has_plain_loops = self.hat_taking(&first).is_none()
            || reached.iter().any(|hat| {
                hat.publishes.is_empty() || hat.publishes.iter().any(is_for_a_plain_loop)
            });
        let mut topics = vec![first.clone()];
        let triggers = self.hats.iter().flat_map(|hat| hat.triggers.clone());
        topics.extend(
            triggers.filter(|topic| has_plain_loops && self.may_publish_without_hat(topic)),
        );
        let reached = self.hats_reached_from(&topics);
        if let Some(unreachable) = self.hats.iter().find(|hat| !reached.contains(hat)) {
            return refuse(format!(
                "{} is unreachable: from {first}, no hat publishes {}. Correct a topic, or set starting_event",
                unreachable.name,
                unreachable.triggers.join(" or ")
            ));
        }
        match self.approvals().find(|topic| !self.hats.iter().any(|hat| hat.may_publish(topic))) {
            Some(topic) => refuse(format!(
                "{topic} is a required event, but no hat publishes it. Correct the topic"
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::settings;

    #[test]
    fn the_built_in_hats_are_valid_and_begin_with_the_planner() {
        let settings = settings("{hats: 'builtin:code-assist', completion_promise: 'SHIP'}");
        assert_eq!((settings.check_hats(), &*settings.first_topic()), (Ok(()), "build.start"));
        let takers =
            ["build.start", "review.rejected", "review.ready", "review.passed", "build.blocked"]
                .map(|topic| settings.hat_taking(topic).map_or("none", |hat| &hat.name));
        assert_eq!(takers, ["Planner", "Builder", "Critic", "Finalizer", "none"]);
        let may_ship = |hat: usize| settings.hats[hat].may_publish(settings.topic("SHIP"));
        assert!(may_ship(3) && !may_ship(1));
    }

    #[test]
    fn an_ambiguous_or_unreachable_hat_is_named() {
        for (a, b, problem) in [
            ("'x.a'", "'x.a'", Some("A and B both take x.a")),
            ("'x.*'", "'*.done'", Some("A and B both take x.*")),
            ("'work.done'", "'work.dnoe'", Some("B is unreachable")),
            ("'go'", "'asked.for.by.a.plain.loop'", None),
            ("'go'", "'work.*'", None),
            ("'*'", "'work.done'", None),
        ] {
            let hats = format!(
                "{{hats: {{A: {{triggers: [{a}, 'task.start'], publishes: ['work.done']}}, B: {{triggers: [{b}]}}}}}}"
            );
            let found = settings(&hats).check_hats().err().map(|error| error.problem);
            assert_eq!(found.is_some(), problem.is_some(), "{hats}: {found:?}");
            assert!(found.unwrap_or_default().contains(problem.unwrap_or_default()), "{hats}");
        }
    }
}
