//! Whole runs on simulated time. Each call's behaviour is a line of words; the last repeats.

use std::time::Duration;

use super::breaker::Circuit;
use super::limiter::{Launch, Usage};
use super::*;
use crate::model::analysis::call::{CallOutcome, CallReport, Denial};
use crate::model::analysis::claim::{Claim, Promise};
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::{Fingerprint, Work};
use crate::model::settings::{Gate, Settings};
use crate::model::units::{ContentId, Timestamp, Usd};
use crate::testing;

const MINUTE: Duration = Duration::from_secs(60);

struct Simulation {
    state: RunState,
    settings: Settings,
    now: Timestamp,
    ran: Duration,
    usage: Usage,
    plan: String,
    prompt: ContentId,
    /// The failing test, while the gate is red.
    red: Option<String>,
    control: Control,
}

impl Simulation {
    fn new(tasks: usize, settings: &str) -> Self {
        Self {
            state: RunState::default(),
            settings: testing::settings(settings),
            now: Timestamp(0),
            ran: Duration::ZERO,
            usage: Usage::default(),
            plan: (1..=tasks).map(|n| format!("- [ ] part{n}\n")).collect(),
            prompt: ContentId::of(b"goal"),
            red: None,
            control: Control::default(),
        }
    }

    /// Events go through their stored form, as they do between starts.
    fn record(&mut self, event: Event) {
        let record = Record::new(self.now, self.ran, event);
        self.state.apply(&serde_json::from_str(&serde_json::to_string(&record).unwrap()).unwrap());
    }

    fn pass(&mut self, time: Duration) {
        (self.now, self.ran) = (self.now + time, self.ran + time);
    }

    /// One start. Returns why it ended, and how many calls it made.
    fn start(&mut self, calls: &[&str]) -> (Cause, usize) {
        if self.state.is_over() {
            self.ran = Duration::ZERO;
            let (number, carried) = (self.state.number() + 1, self.state.carry_over(false).into());
            self.record(Event::RunBegan { number, project: String::new(), carried });
        }
        self.record(Event::Started(Box::default()));
        let dropped = self.state.plan().dropped.clone();
        self.record(Event::PlanSeen(PlanView::of(&testing::plan(&self.plan), None, dropped)));
        let mut made = 0;
        loop {
            let plan = Default::default();
            let scheduler =
                Scheduler::new(&self.state, &self.settings, &plan, &self.prompt, self.now);
            let action =
                Scheduler { ran: self.ran, control: self.control, ..scheduler }.next_action();
            let action = match (action, self.usage.wait(&self.settings, self.now)) {
                (Action::Start(_, JobKind::Call(_)), Some(refusal)) => Action::Wait(refusal),
                (action, _) => action,
            };
            match action {
                Action::Finish(ending) => {
                    self.record(Event::Ended(ending.clone()));
                    return (ending.cause, made);
                }
                Action::Start(_, JobKind::Gates) => {
                    self.run_gates(*self.state.checkout().workspace().fingerprint())
                }
                Action::Start(_, JobKind::Baseline) => {
                    let (baseline, original) = Default::default();
                    self.record(Event::Measured { baseline, original });
                    self.run_gates(*self.state.checkout().workspace().fingerprint())
                }
                Action::SetBreaker(_, transition) => self.record(Event::Circuit(transition)),
                Action::Wait(wait) => {
                    self.pass(wait.until.since(self.now));
                    self.record(Event::WaitOver);
                }
                Action::Start(_, JobKind::Call(_)) => {
                    self.call(calls[made.min(calls.len() - 1)]);
                    made += 1;
                }
                other => panic!("{other:?} is not simulated"),
            }
        }
    }

    fn run_gates(&mut self, tree: Fingerprint) {
        let gate = Gate::new("test", "test");
        let result = GateResult { gate, failure: self.red.clone(), ..GateResult::default() };
        let error = self.red.as_ref().map(|test| Signature::of("test", &format!("FAIL: {test}")));
        self.record(Event::GatesRan(GateRun {
            results: vec![result],
            error,
            tree: Some(tree),
            is_partial: false,
        }));
    }

    fn call(&mut self, behaviour: &str) {
        self.usage.launches.push(Launch { at: self.now, in_this_project: true });
        self.record(Event::CallBegan(Call { prompt: self.prompt.clone(), ..Call::default() }));
        self.pass(MINUTE);
        let before = testing::plan(&self.plan);
        let mut report = CallReport {
            outcome: CallOutcome::Answered,
            output_tokens: Some(1000),
            ..CallReport::default()
        };
        let mut work = Work::default();
        behaviour.split(' ').for_each(|word| self.act(word, &mut report, &mut work));
        self.record(Event::Spent(Usd::from_dollars(1.0)));
        let end = CallEnd { report: report.clone(), ..CallEnd::default() };
        self.record(Event::CallEnded(Box::new(end)));
        // Each call leaves a tree that has not been seen before.
        work.after_agent = work.after_agent.mixed_with(&self.now.0.to_string());
        work.after_gates = work.after_agent;
        if report.outcome.is_loop() {
            self.run_gates(work.after_gates);
        }
        let after = testing::plan(&self.plan);
        let (state, evidence) = (&self.state, Evidence { work, ..Evidence::default() });
        let result = evaluate(state, state.checkout(), &self.settings, evidence, &before, &after);
        self.record(Event::Evaluated(Box::new(result)));
    }

    fn act(&mut self, word: &str, report: &mut CallReport, work: &mut Work) {
        let (word, detail) = word.split_once(':').unwrap_or((word, ""));
        let limit = |resets_at| CallOutcome::UsageLimit { message: String::new(), resets_at };
        match word {
            "idle" => {}
            "work" => (work.progress, work.added) = (true, 50),
            "tweak" => (work.progress, work.added) = (true, 1),
            "tests" => (work.progress, work.only_tests) = (true, true),
            "tokens" => report.output_tokens = detail.parse().ok(),
            "tick" => self.plan = self.plan.replacen("[ ]", "[x]", 1),
            "untick" => self.plan = self.plan.replacen("[x]", "[ ]", 1),
            "delete" => self.plan = self.plan.replacen("- [ ]", "\n", 1),
            "add" => self.plan += &format!("- [ ] {detail}\n"),
            "reports" => report.claim.tasks_completed = detail.parse().ok(),
            "done" => report.claim.exit_signal = Some(true),
            "more" => report.claim.exit_signal = Some(false),
            "promise" => report.claim.promise = Some(Promise::Users),
            "words" => report.claim = Claim::read(&["All tasks are done.".to_owned()], None),
            "denied" => {
                report.denials.push(Denial { action: "curl".to_owned(), rule: String::new() })
            }
            "blocked" => report.claim.blocked = true,
            "red" => self.red = Some(detail.to_owned()),
            "green" => self.red = None,
            "stop" => self.control.stop = Some(Stop::AfterLoop),
            "crash" => report.outcome = CallOutcome::Failed("crash".to_owned()),
            "outage" => report.outcome = CallOutcome::Unavailable(String::new()),
            "logged-out" => report.outcome = CallOutcome::LoggedOut(String::new()),
            "limit" => report.outcome = limit(detail.parse().ok().map(Timestamp::from_seconds)),
            other => panic!("no such behaviour: {other}"),
        }
    }

    fn launch_seconds(&self) -> Vec<i64> {
        self.usage.launches.iter().map(|launch| launch.at.0 / 1000).collect()
    }
}

fn run(tasks: usize, calls: &[&str]) -> (Cause, usize) {
    Simulation::new(tasks, "{}").start(calls)
}

#[test]
fn a_finished_plan_with_green_gates_completes_at_once_and_without_a_last_delay() {
    let mut sim = Simulation::new(3, "{}");
    assert_eq!(sim.start(&["work tick"]), (Cause::Finished, 3));
    assert_eq!(sim.ran.as_secs(), 3 * 60 + 2 * 5);
}

#[test]
fn open_tasks_and_red_gates_veto_any_claim() {
    assert_eq!(run(4, &["work tick done"]), (Cause::Finished, 4));
    assert_eq!(run(1, &["work tick done red:a", "work done", "work green"]), (Cause::Finished, 3));
}

#[test]
fn an_explicit_false_goes_on_only_while_there_is_progress() {
    assert_eq!(run(1, &["work tick more", "work more", "more"]), (Cause::Finished, 3));
}

#[test]
fn with_no_plan_signals_must_be_consecutive_and_words_are_never_enough() {
    assert_eq!(run(0, &["work done", "work", "work done", "done"]), (Cause::Finished, 4));
    assert_eq!(run(0, &["work promise"]), (Cause::Finished, 1));
    assert_eq!(run(0, &["work words"]), (Cause::MaxLoops, 50));
    let mut patient = Simulation::new(0, "{exit_detection: {consecutive_done_signals: 4}}");
    assert_eq!(patient.start(&["work done"]), (Cause::Finished, 4));
}

#[test]
fn a_claim_without_evidence_halts_and_so_does_the_next_start() {
    assert_eq!(run(0, &["done"]), (Cause::ClaimWithoutEvidence, 2));
    let mut sim = Simulation::new(2, "{}");
    assert_eq!(sim.start(&["tick tick done"]), (Cause::ClaimWithoutEvidence, 1));
    assert_eq!(sim.start(&["idle"]), (Cause::ClaimWithoutEvidence, 0));
}

#[test]
fn a_plan_that_the_user_finished_is_complete_even_through_an_open_breaker() {
    let mut sim = Simulation::new(1, "{}");
    assert_eq!(sim.start(&["idle"]), (Cause::BreakerOpen, 3));
    sim.plan = sim.plan.replace("[ ]", "[x]");
    assert_eq!(sim.start(&["idle"]), (Cause::Finished, 0));
    assert_eq!(sim.state.checkout().breaker().circuit(), Circuit::Closed);
}

#[test]
fn a_changed_prompt_earns_a_loop_to_extend_a_finished_plan() {
    let mut sim = Simulation::new(1, "{}");
    sim.start(&["work tick"]);
    assert_eq!(sim.start(&["idle"]), (Cause::Finished, 0));
    sim.prompt = ContentId::of(b"more");
    assert_eq!(sim.start(&["idle"]), (Cause::ClaimWithoutEvidence, 1));
    assert_eq!(sim.start(&["add:new", "work tick"]), (Cause::Finished, 2));
    assert_eq!(sim.start(&["idle"]), (Cause::Finished, 0));
}

#[test]
fn exit_on_done_stops_at_the_first_signal_either_way() {
    let first_signal = |tasks, call| Simulation::new(tasks, "{exit_on_done: true}").start(&[call]);
    assert_eq!(first_signal(0, "work done"), (Cause::Finished, 1));
    assert_eq!(first_signal(2, "work tick done"), (Cause::SignalRefuted, 1));
    assert_eq!(first_signal(0, "work done red:a"), (Cause::SignalRefuted, 1));
    assert_eq!(first_signal(0, "done"), (Cause::ClaimWithoutEvidence, 1));
}

#[test]
fn only_finished_tasks_may_be_deleted() {
    assert_eq!(run(3, &["work delete reports:1"]), (Cause::Finished, 3));
    assert_eq!(run(1, &["work delete", "done"]), (Cause::BreakerOpen, 4));
    assert_eq!(run(3, &["work delete delete delete reports:3"]), (Cause::Finished, 1));
    assert_eq!(run(3, &["work delete delete delete", "done"]), (Cause::BreakerOpen, 4));
    assert_eq!(run(2, &["work tick delete reports:1", "done"]), (Cause::BreakerOpen, 4));
    let restores_it = ["work tick", "delete done", "add:part2", "work tick"];
    assert_eq!(run(2, &restores_it), (Cause::Finished, 4));
}

#[test]
fn each_trigger_opens_the_breaker_at_its_count() {
    let opens_after = |calls: &[&str]| {
        let mut sim = Simulation::new(4, "{}");
        let (cause, made) = sim.start(calls);
        let states: Vec<_> =
            sim.state.checkout().breaker().history().iter().map(|shift| shift.to).collect();
        assert_eq!(cause, Cause::BreakerOpen, "{calls:?}");
        assert_eq!(states, [Circuit::Warning, Circuit::Open], "{calls:?}");
        made
    };
    assert_eq!(opens_after(&["idle"]), 3);
    assert_eq!(opens_after(&["crash"]), 3);
    assert_eq!(opens_after(&["denied"]), 2);
    assert_eq!(opens_after(&["work red:a"]), 5);
    let rotation = ["work red:a", "work red:b", "work red:a", "work red:b", "work red:a"];
    assert_eq!(opens_after(&rotation), 5);
    assert_eq!(opens_after(&["work tick", "work tick", "tweak tokens:200"]), 5);
    assert_eq!(opens_after(&["work"]), 10);
    assert_eq!(opens_after(&["tick", "untick", "tick", "untick"]), 4);
}

#[test]
fn an_agent_that_is_working_is_left_alone() {
    let slow = ["idle", "idle", "work tick", "idle", "idle", "work tick"];
    assert_eq!(run(2, &slow), (Cause::Finished, 6));
    assert_eq!(
        run(7, &[&["work tick red:a"; 6][..], &["work tick green"]].concat()),
        (Cause::Finished, 7)
    );
    assert_eq!(run(6, &["work tick", "tick"]), (Cause::Finished, 6));
    assert_eq!(run(3, &["work tick denied"]), (Cause::Finished, 3));
    let terse = |call| run(3, &["work tick", "work tick", call, call, call, "work tick"]);
    assert_eq!([terse("work tokens:10"), terse("tweak tokens:400")], [(Cause::Finished, 6); 2]);
}

#[test]
fn the_breakers_settings_move_its_thresholds() {
    let calls = |breaker: &str, calls: &[&str]| {
        Simulation::new(4, &format!("{{circuit_breaker: {{{breaker}}}}}")).start(calls).1
    };
    assert_eq!(calls("max_no_progress_loops: 1", &["idle"]), 1);
    assert_eq!(calls("max_same_error_loops: 2", &["work red:a"]), 2);
    let fading = ["work tick", "work tick", "tweak tokens:400"];
    assert_eq!(calls("output_decline_threshold: 0.5", &fading), 5);
    assert_eq!(calls("enabled: false", &["idle"]), 50);
}

#[test]
fn an_open_breaker_outlives_the_start_and_allows_one_trial_after_the_cooldown() {
    let mut sim = Simulation::new(2, "{}");
    sim.start(&["idle"]);
    sim.pass(29 * MINUTE);
    assert_eq!(sim.start(&["work tick"]), (Cause::BreakerOpen, 0));
    sim.pass(MINUTE);
    assert_eq!(sim.start(&["idle"]), (Cause::BreakerOpen, 1));
    sim.pass(30 * MINUTE);
    assert_eq!(sim.start(&["work tick"]), (Cause::Finished, 2));
}

#[test]
fn a_clock_set_back_does_not_hold_the_breaker_open() {
    let mut sim = Simulation::new(1, "{}");
    sim.start(&["idle"]);
    (sim.now, sim.usage) = (sim.now.before(1000 * MINUTE), Usage::default());
    assert_eq!(sim.start(&["work tick"]), (Cause::Finished, 1));
}

#[test]
fn waiting_on_an_open_breaker_makes_three_trials() {
    let mut sim =
        Simulation::new(1, "{circuit_breaker: {wait_on_open: true, cooldown_seconds: 600}}");
    assert_eq!(sim.start(&["idle"]), (Cause::BreakerOpen, 6));
    assert_eq!(sim.launch_seconds(), [0, 65, 130, 790, 1450, 2110]);
}

#[test]
fn only_the_last_twenty_transitions_are_kept() {
    let mut sim = Simulation::new(15, "{}");
    assert_eq!(sim.start(&["idle", "idle", "work tick"].repeat(15)), (Cause::Finished, 45));
    assert_eq!(sim.state.checkout().breaker().history().len(), 20);
}

#[test]
fn test_only_loops_halt_unless_the_task_is_about_tests() {
    assert_eq!(run(2, &["tests"]), (Cause::TestOnlyLoops, 3));
    let writes_tests = ["add:tests", "tests", "tests", "tests", "tests tick"];
    assert_eq!(run(0, &writes_tests), (Cause::Finished, 5));
    let mut patient = Simulation::new(2, "{exit_detection: {test_only_loop_threshold: 5}}");
    assert_eq!(patient.start(&["tests"]), (Cause::TestOnlyLoops, 5));
}

#[test]
fn outages_back_off_are_not_loops_and_halt_at_ten() {
    let mut sim = Simulation::new(1, "{max_loops: 1}");
    assert_eq!(sim.start(&["outage"]), (Cause::ProviderDown, 10));
    let pauses: Vec<_> =
        sim.launch_seconds().windows(2).map(|pair| pair[1] - pair[0] - 60).collect();
    assert_eq!(pauses, [30, 60, 120, 240, 480, 900, 900, 900, 900]);
    assert_eq!((sim.state.loops(), sim.state.checkout().breaker().counts().no_progress), (0, 0));
}

#[test]
fn a_usage_limit_waits_for_its_reset_or_else_backs_off() {
    let second_launch = |limit| {
        let mut sim = Simulation::new(1, "{retry_delay_seconds: 40}");
        assert_eq!(sim.start(&[limit, "work tick"]), (Cause::Finished, 2));
        sim.launch_seconds()[1]
    };
    assert_eq!(["limit:18000", "limit:10", "limit"].map(second_launch), [18_002, 100, 100]);
    let mut sim = Simulation::new(1, "{}");
    assert_eq!(sim.start(&["limit"]), (Cause::ProviderDown, 30));
    assert!(sim.ran > 300 * MINUTE);
}

#[test]
fn work_done_before_a_limit_still_counts() {
    assert_eq!(run(1, &["work limit:600", "tick done"]), (Cause::Finished, 2));
    assert_eq!(run(1, &["work tick limit:600"]), (Cause::Finished, 1));
}

#[test]
fn a_login_failure_stops_at_once_and_the_next_start_tries_again() {
    let mut sim = Simulation::new(1, "{}");
    assert_eq!(sim.start(&["logged-out"]), (Cause::LoggedOut, 1));
    assert_eq!(sim.start(&["work tick"]), (Cause::Finished, 1));
}

#[test]
fn the_call_limits_stretch_a_run_over_hours() {
    let limits = "{max_calls_per_hour: 2, max_calls_per_five_hours: 4, loop_delay_seconds: 0}";
    let mut sim = Simulation::new(5, limits);
    assert_eq!(sim.start(&["work tick"]), (Cause::Finished, 5));
    assert_eq!(sim.launch_seconds(), [0, 60, 3602, 3662, 18_002]);
}

#[test]
fn budgets_count_the_run_and_loops_count_the_start() {
    let mut sim = Simulation::new(9, "{max_cost_usd: 5, max_loops: 4}");
    assert_eq!(sim.start(&["work tick", "work tick", "logged-out"]), (Cause::LoggedOut, 3));
    assert_eq!(sim.start(&["work tick"]), (Cause::MaxCost, 2));
    assert_eq!(sim.start(&["work tick"]), (Cause::MaxLoops, 4));
    let mut short = Simulation::new(9, "{max_runtime_seconds: 150}");
    assert_eq!(short.start(&["work tick"]), (Cause::MaxRuntime, 3));
}

#[test]
fn completion_comes_before_the_breaker_and_the_breaker_before_the_limits() {
    assert_eq!(Simulation::new(2, "{max_loops: 2}").start(&["work tick"]), (Cause::Finished, 2));
    assert_eq!(Simulation::new(2, "{max_loops: 3}").start(&["idle"]), (Cause::BreakerOpen, 3));
    assert_eq!(run(2, &["work tick", "denied", "denied tick"]), (Cause::Finished, 3));
}

#[test]
fn a_stop_ends_the_run_after_the_loop_unless_that_loop_completes_it() {
    assert_eq!(run(2, &["work tick stop"]), (Cause::Stopped, 1));
    assert_eq!(run(1, &["work tick stop"]), (Cause::Finished, 1));
}

#[test]
fn a_call_that_crashed_has_not_extended_the_plan() {
    let mut sim = Simulation::new(1, "{}");
    sim.start(&["work tick"]);
    sim.prompt = ContentId::of(b"more");
    assert_eq!(sim.start(&["work crash", "add:new", "work tick"]), (Cause::Finished, 3));
}

#[test]
fn the_user_can_agree_that_a_changed_prompt_needs_nothing() {
    let mut sim = Simulation::new(1, "{}");
    sim.start(&["work tick"]);
    sim.prompt = ContentId::of(b"a typo mended");
    assert_eq!(sim.start(&["idle"]), (Cause::ClaimWithoutEvidence, 1));
    let carried = sim.state.carry_over(true).into();
    sim.record(Event::RunBegan { number: 3, project: String::new(), carried });
    assert_eq!(sim.start(&["idle"]), (Cause::Finished, 0));
}

#[test]
fn a_blocked_agent_has_finished_nothing() {
    assert_eq!(run(0, &["work", "done blocked"]), (Cause::BreakerOpen, 3));
    assert_eq!(run(1, &["work delete blocked", "idle"]), (Cause::BreakerOpen, 4));
}

#[test]
fn reaching_a_limit_does_not_forgive_dropped_tasks() {
    let mut sim = Simulation::new(2, "{max_loops: 2}");
    assert_eq!(sim.start(&["work tick", "delete"]), (Cause::MaxLoops, 2));
    assert_eq!(sim.start(&["add:part2", "work tick"]), (Cause::Finished, 2));
}

#[test]
fn short_loops_that_close_tasks_are_fine_and_flipping_one_box_is_not() {
    assert_eq!(run(6, &["work tick", "work tick", "tick tokens:10"]), (Cause::Finished, 6));
    assert_eq!(run(2, &["work tick red:a", "work untick"].repeat(20)), (Cause::BreakerOpen, 8));
}
