//! Measures Ralph's own overhead, as `docs/performance.md` describes. `cargo bench`; Linux only.
//!
//! Arguments choose among the parts in `MEASURES`. It prints figures beside their targets, and
//! fails only if a run does.

#![allow(clippy::unwrap_used)]

mod agent;
mod growth;
mod program;
mod project;
#[path = "../../tests/temporal/server.rs"]
mod server;

use std::time::{Duration, Instant};

use project::{Project, median, ms};
use serde_json::json;

type Measure = fn();

const MEASURES: [(&str, Measure); 16] = [
    ("size", program::size),
    ("build", program::first_demo),
    ("pause", || pause(100, 5.0)),
    ("large", || pause(50_000, 1.5)),
    ("gates", gates),
    ("sandbox", sandbox),
    ("long", long_run),
    ("plan", large_plan),
    ("recheck", growth::recheck),
    ("results", growth::test_results),
    ("revert", growth::revert),
    ("report", growth::report_with_diffs),
    ("reading", reading),
    ("waiting", waiting),
    ("parallel", parallel),
    ("remote", remote),
];

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.first().map(String::as_str) {
        Some("peak") => std::fs::write("../peak", agent::ralphs_peak_kb().unwrap()).unwrap(),
        Some("agent") => agent::act(&args[1], args[2].as_ref()),
        _ if !cfg!(target_os = "linux") => println!("Skipped: the benchmark reads Linux's /proc."),
        _ => {
            let chosen: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
            let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|arg| *arg == name);
            MEASURES.iter().filter(|(name, _)| is_chosen(name)).for_each(|(_, measure)| measure());
            println!("docs/performance.md explains each target that is missed.");
        }
    }
}

enum Target {
    AtMost(f64),
    AtLeast(f64),
}
use Target::{AtLeast, AtMost};

fn report(what: &str, figure: f64, target: Target, details: &str) {
    let (sign, bound, is_met) = match target {
        AtMost(max) => ("<=", max, figure <= max),
        AtLeast(min) => (">=", min, figure >= min),
    };
    let verdict = if is_met { "holds " } else { "MISSED" };
    println!("{what:<48} {figure:>6.2} {sign} {bound:<4} {verdict} {details}");
}

fn ratio(what: &str, (a, b): (Duration, Duration), target: Target) {
    report(what, a.div_duration_f64(b), target, &format!("{} / {}", ms(a), ms(b)));
}

fn checklist(tasks: usize) -> String {
    (0..tasks).map(|n| format!("- [ ] Build part {n} of the whole\n")).collect()
}

fn stories(count: usize, chained: bool) -> String {
    let story = |n: usize| {
        let needs = if chained && n > 0 { vec![n - 1] } else { vec![] };
        json!({"id": n, "title": format!("Build part {n}"), "dependsOn": needs, "passes": false})
    };
    format!("{:#}", json!({"userStories": (0..count).map(story).collect::<Vec<_>>()}))
}

fn pause(files: usize, max: f64) {
    let project = Project::new(files, &[("@fix_plan.md", &checklist(100))]);
    let calls = project.run("tick", &["--max-loops=60"], 4);
    ratio(
        &format!("pause / git status, {files} files"),
        (calls.pause(10..59), calls.git_status(10..59)),
        AtMost(max),
    );
    if files <= 100 {
        report("peak memory of that run, MB", calls.peak_mb(59), AtMost(15.0), "");
    }
}

fn gates() {
    const LOOPS: usize = 30;
    let gate = "echo >>../gate-runs; echo ok 1 - it works";
    let files = [("@fix_plan.md", &*checklist(100)), ("tests/check.sh", gate)];
    let project = Project::new(100, &files);
    let calls =
        project.run("tick", &[&format!("--max-loops={LOOPS}"), "--gate=sh tests/check.sh"], 4);
    let after_the_baseline = std::fs::read(project.outside("gate-runs")).unwrap().len() - 1;
    let details = format!("the pause, with that gate: {}", ms(calls.pause(5..LOOPS - 1)));
    let runs = after_the_baseline as f64 / LOOPS as f64;
    report("gate runs in a loop that changes no check file", runs, AtMost(1.0), &details);
}

fn sandbox() {
    let [inside, outside] = [true, false].map(|enabled| {
        let project = Project::new(100, &[("@fix_plan.md", &checklist(100))]);
        std::fs::write(project.outside("calls"), "").unwrap();
        let setting = json!({"enabled": enabled, "write": [project.outside("calls")]});
        project.run("tick", &["--max-loops=60", &format!("--sandbox={setting}")], 4).pause(10..59)
    });
    let cost = inside.saturating_sub(outside).as_secs_f64() * 1000.0;
    report(
        "what the sandbox adds to the pause, ms",
        cost,
        AtMost(30.0),
        &format!("{} - {}", ms(inside), ms(outside)),
    );
}

fn long_run() {
    let [short, long] = [60, 5010].map(|loops| {
        let project = Project::new(100, &[]);
        let hook = format!("--hook=exec '{}' peak", std::env::current_exe().unwrap().display());
        let calls = project.run("work", &[&format!("--max-loops={loops}"), &hook], 4);
        (project, calls)
    });
    let calls = &long.1;
    ratio(
        "pause at loop 5,000 / at loop 50",
        (calls.pause(4990..5009), calls.pause(40..59)),
        AtMost(1.5),
    );
    let (late, early) = (calls.peak_mb(4999), calls.peak_mb(49));
    report(
        "memory at loop 5,000 / at loop 50",
        late / early,
        AtMost(1.5),
        &format!("{late:.1} MB / {early:.1} MB"),
    );
    let [late, early] = [&long.0, &short.0].map(Project::last_peak_mb);
    let details = format!("{late:.1} MB / {early:.1} MB");
    report("the same, once the closing report is written", late / early, AtMost(1.3), &details);
    for command in ["status", "monitor"] {
        let [late, early] = [&long.0, &short.0]
            .map(|project| project.time(|| project.ralph("").arg(command).output().unwrap()));
        ratio(&format!("ralph {command} after 5,010 loops / after 60"), (late, early), AtMost(1.5));
    }
}

fn large_plan() {
    type Plan = fn(usize) -> String;
    let kinds: [(&str, Plan, &str); 2] =
        [("@fix_plan.md", checklist, "tick"), ("prd.json", |count| stories(count, true), "work")];
    for (name, plan, action) in kinds {
        let [large, small] = [5000, 500].map(|tasks| {
            let project = Project::new(100, &[(name, &plan(tasks))]);
            let reading = project.time(|| project.ralph("").arg("tasks").output().unwrap());
            (reading, project.run(action, &["--max-loops=12"], 4).pause(1..11))
        });
        ratio(&format!("ralph tasks, 5,000 / 500 in {name}"), (large.0, small.0), AtMost(12.0));
        ratio(&format!("pause, 5,000 / 500 in {name}"), (large.1, small.1), AtMost(12.0));
    }
}

fn reading() {
    let (project, lines) = (Project::new(1, &[]), agent::transcript(200 << 20));
    std::fs::write(project.outside("transcript"), &lines).unwrap();
    let bare = median((0..3).map(|_| {
        let began = Instant::now();
        for line in lines.lines() {
            std::hint::black_box(serde_json::from_str::<serde_json::Value>(line).unwrap());
        }
        began.elapsed()
    }));
    let ours = project.run("talk", &["--max-loops=3"], 4).call();
    ratio("speed of reading / of a bare JSON parse", (bare, ours), AtLeast(0.5));
}

fn waiting() {
    const WATCHED: Duration = Duration::from_secs(35);
    let project = Project::new(100, &[]);
    let mut run = project
        .ralph("work")
        .args(["run", "--max-calls-per-hour=1"])
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while !project.ralph("").arg("status").output().unwrap().stdout.starts_with(b"waiting") {
        assert!(run.try_wait().unwrap().is_none());
    }
    let before = project::cpu_time(run.id());
    std::thread::sleep(WATCHED);
    let used = project::cpu_time(run.id()) - before;
    project.ralph("").arg("stop").output().unwrap();
    run.wait().unwrap();
    let details = format!("{} in {}s", ms(used), WATCHED.as_secs());
    report(
        "processor use while waiting, %",
        used.div_duration_f64(WATCHED) * 100.0,
        AtMost(0.1),
        &details,
    );
}

fn parallel() {
    let time = |args: &[&str]| {
        let project = Project::new(100, &[("prd.json", &stories(8, false))]);
        let began = Instant::now();
        project.run(if args.contains(&CLASHING_GATE) { "clash" } else { "slow" }, args, 0);
        began.elapsed()
    };
    let (one, four) = (time(&["--parallel=1"]), time(&["--parallel=4"]));
    ratio("eight 3-second stories, one worker / four", (one, four), AtLeast(3.4));
    let [one, four] = ["--parallel=1", "--parallel=4"].map(|it| time(&[it, "--gate=sleep 2"]));
    ratio("the same behind a 2-second gate", (one, four), AtLeast(2.3));
    let broken = time(&["--parallel=4", CLASHING_GATE]);
    ratio("the same, where one story breaks its batch", (one, broken), AtLeast(1.0));
}

/// The agent's action `clash` makes these two files in two stories, so that each passes alone.
const CLASHING_GATE: &str = "--gate=sleep 2; test ! -e left -o ! -e right";

/// Each worker has a home of its own, and all of them share this machine's cores with the server and the run.
fn remote() {
    const WORKERS: usize = 32;
    if !cfg!(feature = "temporal") {
        return println!("Skipped: `remote` needs `--features temporal`, and `temporal` on PATH.");
    }
    let (server, project) =
        (server::Server::start(), Project::new(100, &[("prd.json", &stories(2 * WORKERS, false))]));
    let origin = project.outside("origin.git").display().to_string();
    for args in
        [&["clone", "-q", "--bare", ".", &origin][..], &["remote", "add", "origin", &origin]]
    {
        assert!(project.command("git").args(args).status().unwrap().success());
    }
    let start_worker = |number| {
        let (mut command, home) =
            (project.ralph("long"), project.outside(&format!("worker-{number}")));
        command
            .env("HOME", &home)
            .env("RALPH_HOME", home.join("state"))
            .stdout(std::process::Stdio::piped());
        let mut worker = command
            .args(["worker", "--temporal", &server.address, "--repo", &origin])
            .spawn()
            .unwrap();
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(worker.stdout.take().unwrap()));
        assert!(lines.any(|line| line.unwrap().starts_with("Waiting for calls")));
        (worker, lines)
    };
    let workers: Vec<_> = (0..WORKERS).map(start_worker).collect();
    // The processor time of the children that have ended, with their own, in hundredths of a second.
    let children_used = || {
        let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
        let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(13).take(2);
        Duration::from_millis(10 * ticks.map(|it| it.parse::<u64>().unwrap()).sum::<u64>())
    };
    let (began, before) = (Instant::now(), children_used());
    project.run(
        "long",
        &[&format!("--parallel={WORKERS}"), "--temporal", &server.address, "--max-loops=100"],
        0,
    );
    let (took, used) = (began.elapsed(), children_used() - before);
    for (mut worker, _) in workers {
        worker.kill().unwrap();
        worker.wait().unwrap();
    }
    ratio(
        "64 30-second stories, in a row / on 32 workers",
        (Duration::from_secs(64 * 30), took),
        AtLeast(16.0),
    );
    ratio("the run's own processor time, git's included / that", (used, took), AtMost(0.5));
}
