//! Kills, torn writes, full disks and newer formats.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::scratch::*;

#[test]
fn killed_at_random_moments_it_counts_every_launch_and_finishes_the_plan() {
    const TASKS: usize = 30;
    let project = Project::new(TASKS, &[task_after(&[json!({"sleep": 0.02})])]);
    project
        .configure(json!({"gates": [file_gate("PROMPT.md", "notes")], "max_calls_per_hour": 400}));
    let (mut seed, mut kills, mut before) = (0x2545_f491_u64, 0, [0.0; 3]);
    while kills < 40 && project.read(PLAN).contains("[ ]") {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let run = project.start("ralph-loop");
        std::thread::sleep(Duration::from_millis((seed >> 33) % 300));
        drop(run);
        kills += 1;
        let status = project.status();
        assert_ne!(status["state"], "running");
        let now = [&status["loop"], &status["cost_usd"], &status["calls"]["last_hour"]]
            .map(|number| number.as_f64().unwrap());
        assert!(
            now.iter().zip(before).all(|(now, before)| *now >= before),
            "{before:?} became {now:?}"
        );
        before = now;
    }
    project.run("ralph-loop --resume").exits(0);
    let status = project.status();
    let counted = status["calls"]["last_hour"].as_u64().unwrap() as usize;
    assert!(
        (project.calls()..=project.calls() + kills).contains(&counted),
        "{counted} counted, {} made",
        project.calls()
    );
    assert_eq!(pick(&status, &["run", "tasks/done", "circuit/history"]), json!([1, TASKS, []]));
    // No call is both unpaid and unmentioned.
    let priced = (status["cost_usd"].as_f64().unwrap() / 0.25) as u64;
    assert!(priced + status["calls_of_unknown_cost"].as_u64().unwrap() >= project.calls() as u64);
}

#[test]
fn a_journal_cut_anywhere_still_opens_and_the_run_finishes() {
    let project = Project::new(1, &[task()]);
    project.run("ralph-loop").exits(0);
    let whole = fs::read(project.journal(1)).unwrap();
    let ends: Vec<_> = (0..whole.len()).filter(|&at| whole[at] == b'\n').collect();
    for &end in &ends[2..] {
        fs::write(project.journal(1), &whole[..end - 5]).unwrap();
        assert_ne!(project.status()["state"], "running");
        project.run("ralph-loop").exits(0);
    }
}

#[test]
fn a_kill_during_the_gates_loses_neither_the_loop_nor_its_cost_nor_the_breakers_count() {
    let project = Project::new(
        1,
        &[idle(), json!([{"write": ["progress.txt", "x"]}, answer(false)]), idle()],
    );
    let run = project
        .spawn(project.prepare("ralph-loop --gate").arg(format!("\"{AGENT}\" hold ../orphan")));
    project.await_orphan();
    drop(run);
    project.run("ralph-loop").exits(3);
    assert_eq!(project.status()["circuit"]["counts"]["no_progress"], 3);
    assert_eq!((project.calls(), &project.status()["cost_usd"]), (3, &json!(0.75)));
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let project = Project::new(2, &[task()]);
    project.run("ralph-loop -m 1").exits(4);
    for path in [project.journal(1), project.home.join("state/accounts/ledger.jsonl")] {
        let ours = fs::read_to_string(&path).unwrap();
        let newer = ours.replacen("\"version\":", "\"version\":9", 1);
        fs::write(&path, &newer).unwrap();
        for line in ["ralph-loop", "ralph-loop --new", "ralph status"] {
            project.run(line).exits(1).prints("written by a newer Ralph");
        }
        assert_eq!((fs::read_to_string(&path).unwrap(), project.calls()), (newer, 1));
        fs::write(&path, ours).unwrap();
    }
}

/// A limit on the size of files fails a write part of the way through, as a full disk does.
#[cfg(unix)]
#[test]
fn when_the_journal_cannot_grow_no_call_goes_unrecorded_and_the_next_start_carries_on() {
    let project = Project::new(12, &[task()]);
    let limited = format!("trap '' XFSZ; ulimit -f 16; exec \"{RALPH}\" run");
    project
        .run_command(project.command("sh").args(["-c", &limited]))
        .exits(1)
        .prints("cannot write")
        .prints("000001.jsonl");
    assert!((1..12).contains(&project.calls()));
    assert!(project.status()["calls"]["last_hour"].as_u64().unwrap() >= project.calls() as u64);
    project.run("ralph-loop").exits(0);
    assert_eq!(project.status()["run"], 1);
}

#[test]
fn logs_that_cannot_be_written_do_not_stop_the_run() {
    let project = Project::new(1, &[task()]);
    project.write("logs", "a file, not a folder");
    project.run("ralph-loop").exits(0).prints("The run goes on without its logs");
}
