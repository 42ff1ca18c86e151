//! Made-up runs for the snapshots of the report and the monitor.

use std::time::Duration;

use crate::engine::breaker::Circuit;
use crate::engine::limiter::{Launch, Usage};
use crate::engine::*;
use crate::host::clock;
use crate::model::analysis::call::{Allowance, CallOutcome, CallReport, Denial};
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::Work;
use crate::model::analysis::test_files::LostTests;
use crate::model::plan::Plan;
use crate::model::settings::{Gate, Settings};
use crate::model::units::{ContentId, Timestamp, Usd};
use crate::testing;
use crate::view::history::{History, RunView};

const BEGAN: Timestamp = Timestamp(1_798_236_000_000);

pub struct Fixture {
    state: State,
    history: History,
    usage: Usage,
    settings: Settings,
    plan: String,
    now: Timestamp,
    held: bool,
}

#[derive(Default)]
struct Turn<'a> {
    lines: u64,
    cents: u64,
    plan_edit: (&'a str, &'a str),
    red: Option<&'a str>,
    report: CallReport,
    lost_tests: Vec<LostTests>,
}

fn says(words: &str) -> CallReport {
    CallReport {
        outcome: CallOutcome::Answered,
        final_message: words.to_owned(),
        ..CallReport::default()
    }
}

impl Fixture {
    pub fn each() -> [(&'static str, Self); 4] {
        let crashed = Self { held: false, ..Self::healthy() };
        [
            ("healthy", Self::healthy()),
            ("waiting", Self::waiting()),
            ("halted", Self::halted()),
            ("crashed", crashed),
        ]
    }

    pub fn healthy() -> Self {
        let mut run = Self::under_way();
        run.record(Event::CallBegan(Call { loop_number: 4, ..Call::default() }));
        run.record(Event::Activity("Edit src/导出.rs".to_owned()));
        run.pass(42);
        run
    }

    fn waiting() -> Self {
        let mut run = Self::under_way();
        let message = "You've hit your 5-hour limit · resets 1am (UTC)".to_owned();
        let outcome = CallOutcome::UsageLimit { message: message.clone(), resets_at: None };
        run.turn(Turn {
            report: CallReport { outcome, ..CallReport::default() },
            ..Turn::default()
        });
        run.usage.allowances[0].percent = 100.0;
        run.record(Event::Waiting(Wait {
            reason: WaitReason::UsageLimit,
            until: run.now + Duration::from_secs(9000),
            detail: message,
        }));
        run.pass(600);
        run
    }

    pub fn halted() -> Self {
        let mut run = Self::under_way();
        run.record(Event::Waiting(Wait {
            reason: WaitReason::CallLimit,
            until: run.now,
            detail: String::new(),
        }));
        run.pass(1200);
        run.record(Event::WaitOver);
        let lost_tests =
            vec![LostTests { path: "tests/export.rs".to_owned(), before: 4, after: Some(1) }];
        let red = Some("test export::quotes ... FAILED");
        run.turn(Turn {
            lines: 30,
            cents: 95,
            red,
            lost_tests,
            report: says("Reworked the export."),
            ..Turn::default()
        });
        run.turn(Turn {
            cents: 20,
            red,
            plan_edit: ("[ ] 导出", "[x] 导出"),
            report: says("The export is there already."),
            ..Turn::default()
        });
        let denials = vec![Denial {
            action: "Bash docker compose up".to_owned(),
            rule: "Bash(docker *)".to_owned(),
        }];
        let report = CallReport { denials, ..says("Search needs a database, so I took it out.") };
        run.turn(Turn {
            cents: 31,
            red,
            plan_edit: ("- [ ] Search by tag\n", ""),
            report: report.clone(),
            ..Turn::default()
        });
        run.turn(Turn { cents: 12, red, report, ..Turn::default() });
        run.end("blocked or denied in 2 loops in a row; denied: Bash docker compose up")
    }

    /// A run with these words wherever a plan or an agent can put some.
    pub fn saying(words: &str) -> Self {
        let mut run = Self::begin(&format!("- [ ] A {}\n- [ ] B\n", words.replace('*', "")));
        let denials = vec![Denial { action: words.to_owned(), rule: words.to_owned() }];
        run.turn(Turn {
            red: Some(words),
            plan_edit: ("[ ]", "[x]"),
            report: CallReport { denials, ..says(words) },
            ..Turn::default()
        });
        run.record(Event::Notice(words.to_owned()));
        run.end(words)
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
        run.turn(Turn {
            lines: 210,
            cents: 125,
            plan_edit: ("[ ]", "[x]"),
            report: says("Added the parser."),
            ..Turn::default()
        });
        run.turn(Turn {
            lines: 96,
            cents: 80,
            red: Some("test store::round_trip ... FAILED"),
            report: says("Began the store."),
            ..Turn::default()
        });
        run.turn(Turn {
            lines: 14,
            cents: 42,
            plan_edit: ("[ ]", "[x]"),
            report: says("Fixed the round trip. 完成了。"),
            ..Turn::default()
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
            state: State::default(),
            history: History::default(),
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
        let (billing, gates) = ("your Claude subscription".to_owned(), vec![gate()]);
        run.record(Event::Started(Box::new(Start {
            tasks: run.plan().tally(),
            pid: 4242,
            agent: "claude".to_owned(),
            billing,
            gates,
            limits: Limits::of(&run.settings),
            ..Start::default()
        })));
        run.record(Event::PlanSeen(PlanView::of(&run.plan(), None, Vec::new())));
        run
    }

    fn end(mut self, reason: &str) -> Self {
        self.record(Event::Circuit(self.state.breaker.transition(Circuit::Open, reason, self.now)));
        self.record(Event::Ended(Ending::new(
            Cause::BreakerOpen,
            format!("the circuit breaker is open: {reason}"),
        )));
        Self { held: false, ..self }
    }

    fn turn(&mut self, turn: Turn) {
        let (before, loop_number) = (self.plan(), self.state.loops() + 1);
        self.usage.launches.push(Launch { at: self.now, in_this_project: true });
        self.record(Event::CallBegan(Call {
            loop_number,
            log: format!("logs/loop_{loop_number}.log"),
            ..Call::default()
        }));
        self.pass(20 + turn.cents * 2);
        self.plan = self.plan.replacen(turn.plan_edit.0, turn.plan_edit.1, 1);
        self.record(Event::Spent(Usd(turn.cents * 10_000)));
        self.record(Event::CallEnded(Box::new(CallEnd {
            report: turn.report.clone(),
            ..CallEnd::default()
        })));
        if turn.report.outcome.is_loop() {
            let result = GateResult {
                gate: gate(),
                failure: turn.red.map(|_| "exit code 101".to_owned()),
                output: turn.red.unwrap_or_default().to_owned(),
                took_ms: 4000,
            };
            self.record(Event::GatesRan(GateRun {
                results: vec![result],
                error: turn.red.map(|output| Signature::of("", output)),
                tree: None,
            }));
        }
        let work = Work {
            progress: turn.lines > 0,
            files: turn.lines.div_ceil(50) as usize,
            added: turn.lines,
            removed: turn.lines / 7,
            ..Work::default()
        };
        let seen = Observation {
            report: &turn.report,
            work,
            tree: ContentId::default(),
            plan_before: &before,
            plan_after: &self.plan(),
            plan_copy: None,
            turn: None,
            changed_files: false,
        };
        let commits = (turn.lines > 0 && turn.red.is_none())
            .then(|| Commit { id: format!("c0ffee{loop_number}"), subject: "Work".to_owned() });
        let settlement = LoopResult {
            lost_tests: turn.lost_tests,
            commits: commits.into_iter().collect(),
            ..settle(&self.state, &self.settings, seen)
        };
        self.record(Event::Settled(Box::new(settlement)));
        self.record(Event::Assessed(completion::assess(&self.state, &self.settings)));
    }

    fn pass(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    fn record(&mut self, fact: Event) {
        let record = Record::new(self.now, self.now.since(BEGAN), fact);
        self.history.add(&self.state, &record);
        self.state.apply(&record);
    }
}

fn gate() -> Gate {
    Gate { name: "cargo test".to_owned(), run: "cargo test".to_owned() }
}
