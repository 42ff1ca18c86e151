//! Gathers what Ralph knows of a lane into its next prompt.

use super::hats;
use crate::engine::breaker::Circuit;
use crate::engine::{LaneState, Questions, Reply};
use crate::host::project::{Inputs, Project};
use crate::host::{files, process};
use crate::model::plan::Task;
use crate::model::prompt::{
    Briefing, CheckRules, Document, GateFailure, OPEN_TASKS_SHOWN, Role, Stories, UsersAnswer,
};
use crate::model::settings::{Gate, Settings};
use crate::model::text;
use crate::run::job::CallSpec;

pub struct PromptSources<'a> {
    pub project: &'a Project,
    pub lane: &'a LaneState,
    pub settings: &'a Settings,
    pub inputs: &'a Inputs,
    pub questions: &'a Questions,
}

impl PromptSources<'_> {
    pub fn compose(&self, spec: &CallSpec, gates: &[Gate]) -> String {
        let Self { lane, settings, inputs, .. } = self;
        let breaker_warning = match lane.breaker().circuit() {
            _ if !settings.circuit_breaker.enabled => None,
            Circuit::Warning => lane.breaker().trigger_within(1, &settings.circuit_breaker),
            Circuit::Trial => lane.breaker().history().last().map(|trial| trial.reason.clone()),
            Circuit::Closed | Circuit::Open => None,
        };
        let failures = lane.gates().failures().map(|red| GateFailure {
            command: &red.gate.run,
            how: red.failure.as_deref().unwrap_or_default(),
            output: &red.output,
            tests: &red.tests.failed,
        });
        let last_results = lane.gates().last().into_iter().flat_map(|run| &run.results);
        let (stories, plan_file) =
            (self.stories(spec), inputs.plan_file.as_ref().map(|file| &file.document));
        let story = stories.as_ref().and_then(|stories| stories.tasks.first()?.story.as_ref());
        let tasks_file =
            story.map(|story| &*story.file).or(plan_file.map(|file| &*file.name)).unwrap_or("");
        Briefing {
            loop_number: spec.budget.loop_number,
            executor: settings
                .executor_command
                .as_ref()
                .map(|line| line.replace("{plan}", tasks_file)),
            goal: inputs.goal.as_deref(),
            role: self.role(),
            scratchpad: self.scratchpad(),
            guardrails: &settings.guardrails,
            instructions: inputs
                .prompt
                .iter()
                .chain(&inputs.guide)
                .map(|file| &file.document)
                .collect(),
            stories,
            plan_file: if inputs.plan.metadata.is_some() { None } else { plan_file },
            build_notes: inputs.notes.as_ref().map(|file| &file.document),
            plan: &inputs.plan,
            companions: &inputs.companions,
            findings: &spec.findings,
            dropped: &lane.workspace().plan().dropped,
            needs_extending: spec.plan_needs_extending,
            gates,
            checks: CheckRules {
                task_gates: self.task_gates(),
                is_rechecked: settings.recheck,
                needs_proof: settings.require_proof,
                known_failures: last_results.flat_map(|it| &it.tests.known_failures).collect(),
                refused: lane.checks().refused().iter().collect(),
            },
            failures: failures.collect(),
            waiting: inputs
                .plan
                .tasks
                .iter()
                .filter(|task| self.questions.holds_up(task))
                .collect(),
            answers: self.answers(),
            breaker_warning,
            last_loop: lane.recent().last_report().as_ref(),
            unfinished_work: lane.recent().has_unfinished_progress(),
            users_notes: lane.notes(),
            kept_notes: spec.memory.notes(),
            learnings: spec.memory.learnings(),
            ralph_commits: settings.commit,
            sandbox_hosts: settings.sandbox.enabled.then_some(&settings.sandbox.hosts),
            promise: settings.completion_promise.as_deref(),
        }
        .compose()
    }

    /// The title and the gate of each task that the agent may take next, and that has a gate.
    pub fn task_gates(&self) -> Vec<(&str, &str)> {
        let gates = self.lane.checks().task_gates().as_ref().filter(|gates| !gates.is_empty());
        let Some(gates) = gates else { return Vec::new() };
        let is_offered = |task: &Task| match self.lane.assignment() {
            Some(assignment) => assignment.tasks.iter().any(|assigned| task.is(assigned)),
            None => task.blocks_completion() && !self.questions.holds_up(task),
        };
        let offered = self.inputs.plan.keyed().filter(|(_, task)| is_offered(task));
        let offered = offered.take(OPEN_TASKS_SHOWN);
        offered.filter_map(|(key, task)| Some((&*task.title, &**gates.get(&key)?))).collect()
    }

    /// The user's replies about the tasks that this call may work on.
    fn answers(&self) -> Vec<UsersAnswer<'_>> {
        let is_wanted = |reply: &&Reply| match (&reply.task, self.lane.assignment()) {
            (None, _) => true,
            (Some(task), Some(assignment)) => {
                self.inputs.plan.find_all(&assignment.tasks).iter().any(|it| it.is_or_was(task))
            }
            // A ticked task may yet have to be mended, or reviewed.
            (Some(task), None) => self.inputs.plan.find(task).is_some_and(|task| {
                !task.done || self.lane.gates().are_red() || self.lane.hats().unfinished().is_some()
            }),
        };
        let replies = self.questions.replies().iter().filter(is_wanted);
        replies
            .map(|reply| UsersAnswer {
                task: reply.task.as_ref().map(|task| &*task.title),
                question: &reply.question,
                answer: &reply.text,
                kept_on: reply.kept_on.as_deref(),
            })
            .collect()
    }

    fn role(&self) -> Option<Role<'_>> {
        let (state, settings) = (self.lane.hats(), self.settings);
        (!settings.hats.is_empty()).then(|| Role {
            hat: state.hat(settings),
            event: state.handover().as_ref(),
            refusal: state.refusal().as_deref(),
            topics: hats::topics(settings, state.hat(settings)),
            has_story: self.lane.assignment().is_some(),
        })
    }

    fn scratchpad(&self) -> Option<Document> {
        if self.settings.hats.is_empty() {
            return None;
        }
        let name = self.settings.scratchpad_file.clone();
        let bytes = files::read_up_to(&self.project.root.join(&name), 64).ok().flatten();
        let text =
            process::mask_secrets(&text::printable(&text::decode(&bytes.unwrap_or_default())));
        // The beginning holds the steps that were planned, and the end what has just happened.
        Some(Document {
            name,
            text: text::cut_middle(text.trim(), self.settings.scratchpad_bytes as usize),
        })
    }

    fn stories<'s>(&'s self, spec: &'s CallSpec) -> Option<Stories<'s>> {
        let (assignment, plan) = (self.lane.assignment()?, &self.inputs.plan);
        let story_files = self.inputs.story_files(self.project)?;
        let tries =
            spec.earlier_tries.iter().filter(|tried| assignment.tasks.contains(&tried.task));
        Some(Stories {
            tasks: assignment.tasks.iter().filter_map(|task| plan.find(task)).collect(),
            project: &plan.metadata.as_ref()?.description,
            progress_name: story_files.progress_name(),
            progress: story_files.progress_text(),
            screenshots: story_files.name("screenshots"),
            earlier_tries: tries.map(|tried| (&*tried.reason, tried.kept_on.as_deref())).collect(),
            rebased: assignment.rebased.as_deref(),
        })
    }
}
