//! Made-up runs for the snapshots of the report and the monitor.

use std::time::Duration;

use crate::engine::breaker::Circuit;
use crate::engine::limiter::{Launch, Usage};
use crate::engine::*;
use crate::host::clock;
use crate::model::analysis::call::{Allowance, CallOutcome, CallReport, Denial};
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::{Fingerprint, Work};
use crate::model::analysis::test_files::LostTests;
use crate::model::plan::Plan;
use crate::model::settings::{Gate, Settings};
use crate::model::units::{Timestamp, Usd};
use crate::testing;
use crate::view::history::{CallHistory, RunView};

const BEGAN: Timestamp = Timestamp(1_798_236_000_000);

pub struct Fixture {
    state: RunState,
    history: CallHistory,
    usage: Usage,
    settings: Settings,
    plan: String,
    now: Timestamp,
    held: bool,
}

#[derive(Default)]
struct FakeLoop<'a> {
    lines: u64,
    cents: u64,
    plan_edit: (&'a str, &'a str),
    red: Option<&'a str>,
    report: CallReport,
    lost_tests: Vec<LostTests>,
}

fn answer(text: &str) -> CallReport {
    CallReport {
        outcome: CallOutcome::Answered,
        final_message: text.to_owned(),
        ..CallReport::default()
    }
}

impl Fixture {
    pub fn each() -> [(&'static str, Self); 4] {
        [
            ("healthy", Self::healthy()),
            ("waiting", Self::waiting()),
            ("halted", Self::halted()),
            ("crashed", Self { held: false, ..Self::healthy() }),
        ]
    }

    pub fn healthy() -> Self {
        let mut run = Self::under_way();
        run.record(Event::CallBegan(Call { loop_number: 4, ..Call::default() }));
        run.record(Event::Activity("Edit src/导出.rs".to_owned()));
        run.advance(42);
        run
    }

    fn waiting() -> Self {
        let mut run = Self::under_way();
        let message = "You've hit your 5-hour limit · resets 1am (UTC)".to_owned();
        let outcome = CallOutcome::UsageLimit { message: message.clone(), resets_at: None };
        let report = CallReport { outcome, ..CallReport::default() };
        run.add_loop(FakeLoop { report, ..FakeLoop::default() });
        run.usage.allowances[0].percent = 100.0;
        let until = run.now + Duration::from_secs(9000);
        run.record(Event::Waiting(Wait { reason: WaitReason::UsageLimit, until, detail: message }));
        run.advance(600);
        run
    }

    pub fn halted() -> Self {
        let mut run = Self::under_way();
        let wait = Wait { reason: WaitReason::CallLimit, until: run.now, detail: String::new() };
        run.record(Event::Waiting(wait));
        run.advance(1200);
        run.record(Event::WaitOver);
        let lost_tests =
            vec![LostTests { path: "tests/export.rs".to_owned(), before: 4, after: Some(1) }];
        let red = Some("test export::quotes ... FAILED");
        run.add_loop(FakeLoop {
            lines: 30,
            cents: 95,
            red,
            lost_tests,
            report: answer("Reworked the export."),
            ..FakeLoop::default()
        });
        run.add_loop(FakeLoop {
            cents: 20,
            red,
            plan_edit: ("[ ] 导出", "[x] 导出"),
            report: answer("The export is there already."),
            ..FakeLoop::default()
        });
        let denials = vec![Denial {
            action: "Bash docker compose up".to_owned(),
            rule: "Bash(docker *)".to_owned(),
        }];
        let report = CallReport { denials, ..answer("Search needs a database, so I took it out.") };
        run.add_loop(FakeLoop {
            cents: 31,
            red,
            plan_edit: ("- [ ] Search by tag\n", ""),
            report: report.clone(),
            ..FakeLoop::default()
        });
        run.add_loop(FakeLoop { cents: 12, red, report, ..FakeLoop::default() });
        run.end("blocked or denied in 2 loops in a row; denied: Bash docker compose up")
    }

    /// A run with `text` in every place that a plan or an agent can fill.
    pub fn with_text(text: &str) -> Self {
        let mut run = Self::begin(&format!("- [ ] A {}\n- [ ] B\n", text.replace('*', "")));
        let denials = vec![Denial { action: text.to_owned(), rule: text.to_owned() }];
        run.add_loop(FakeLoop {
            red: Some(text),
            plan_edit: ("[ ]", "[x]"),
            report: CallReport { denials, ..answer(text) },
            ..FakeLoop::default()
        });
        run.record(Event::Notice(text.to_owned()));
        run.end(text)
    }

    pub fn view(&self) -> RunView<'_> {
        RunView {
            state: &self.state,
            history: &self.history,
            usage: &self.usage,
            held: self.held,
            now: self.now,
            show_time: clock::rfc3339,
        }
    }

    pub fn plan(&self) -> Plan {
        testing::plan(&self.plan)
    }

    fn under_way() -> Self {
        let mut run = Self::begin(
            "- [x] Set up\n- [ ] Parse notes\n- [ ] Store notes 📝\n- [ ] 导出为 CSV 文件\n- [ ] \
             Search by tag\n- [ ] Write help\n## Optional\n- [ ] Colours\n",
        );
        run.add_loop(FakeLoop {
            lines: 210,
            cents: 125,
            plan_edit: ("[ ]", "[x]"),
            report: answer("Added the parser."),
            ..FakeLoop::default()
        });
        run.add_loop(FakeLoop {
            lines: 96,
            cents: 80,
            red: Some("test store::round_trip ... FAILED"),
            report: answer("Began the store."),
            ..FakeLoop::default()
        });
        run.add_loop(FakeLoop {
            lines: 14,
            cents: 42,
            plan_edit: ("[ ]", "[x]"),
            report: answer("Fixed the round trip. 完成了。"),
            ..FakeLoop::default()
        });
        run
    }

    fn begin(plan: &str) -> Self {
        let allowance = |name: &str, percent| Allowance {
            name: name.to_owned(),
            percent,
            resets_at: BEGAN + Duration::from_secs(90_000),
        };
        let usage = Usage {
            allowances: vec![allowance("5-hour", 46.0), allowance("weekly", 18.0)],
            ..Usage::default()
        };
        let settings = testing::settings("{max_cost_usd: 20, max_calls_per_hour: 10}");
        let mut run = Self {
            state: RunState::default(),
            history: CallHistory::default(),
            usage,
            settings,
            plan: plan.to_owned(),
            now: BEGAN,
            held: true,
        };
        run.record(Event::RunBegan {
            number: 1,
            project: "/projects/notes".to_owned(),
            carried: Box::default(),
        });
        run.record(Event::Started(Box::new(Start {
            tasks: run.plan().tally(),
            pid: 4242,
            agent: "claude".to_owned(),
            billing: "your Claude subscription".to_owned(),
            gates: vec![gate()],
            limits: Limits::of(&run.settings),
            ..Start::default()
        })));
        run.record(Event::PlanSeen(PlanView::of(&run.plan(), None, Vec::new())));
        run
    }

    fn end(mut self, reason: &str) -> Self {
        self.record(Event::Circuit(self.state.checkout().breaker().transition(
            Circuit::Open,
            reason,
            self.now,
        )));
        let reason = format!("the circuit breaker is open: {reason}");
        self.record(Event::Ended(Ending::new(Cause::BreakerOpen, reason)));
        Self { held: false, ..self }
    }

    fn add_loop(&mut self, fake: FakeLoop) {
        let (before, loop_number) = (self.plan(), self.state.loops() + 1);
        self.usage.launches.push(Launch { at: self.now, in_this_project: true });
        let log = format!("logs/loop_{loop_number}.log");
        self.record(Event::CallBegan(Call { loop_number, log, ..Call::default() }));
        self.advance(20 + fake.cents * 2);
        self.plan = self.plan.replacen(fake.plan_edit.0, fake.plan_edit.1, 1);
        self.record(Event::Spent(Usd(fake.cents * 10_000)));
        let end = CallEnd { report: fake.report.clone(), ..CallEnd::default() };
        self.record(Event::CallEnded(Box::new(end)));
        if fake.report.outcome.is_loop() {
            let result = GateResult {
                gate: gate(),
                failure: fake.red.map(|_| "exit code 101".to_owned()),
                output: fake.red.unwrap_or_default().to_owned(),
                took_ms: 4000,
                ..GateResult::default()
            };
            self.record(Event::GatesRan(GateRun {
                results: vec![result],
                is_partial: false,
                error: fake.red.map(|output| Signature::of("", output)),
                tree: None,
            }));
        }
        let tree = Fingerprint::default().mixed_with(&self.now.0.to_string());
        let work = Work {
            progress: fake.lines > 0,
            files: fake.lines.div_ceil(50) as usize,
            added: fake.lines,
            removed: fake.lines / 7,
            after_agent: tree,
            after_gates: tree,
            ..Work::default()
        };
        let mut evidence = Evidence { work, lost_tests: fake.lost_tests, ..Evidence::default() };
        if fake.lines > 0 && fake.red.is_none() {
            evidence
                .commits
                .push(Commit { id: format!("c0ffee{loop_number}"), subject: "Work".to_owned() });
        }
        let lane = self.state.checkout();
        let result = evaluate(&self.state, lane, &self.settings, evidence, &before, &self.plan());
        self.record(Event::Evaluated(Box::new(result)));
        self.record(Event::Assessed(completion::assess(&self.state, &self.settings)));
    }

    fn advance(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    fn record(&mut self, event: Event) {
        let record = Record::new(self.now, self.now.since(BEGAN), event);
        self.history.add(&self.state, &record);
        self.state.apply(&record);
    }
}

fn gate() -> Gate {
    Gate::new("cargo test", "cargo test")
}
