//! Kills, torn writes, full disks and newer formats.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::scratch::*;

#[test]
fn killed_at_random_moments_it_counts_every_launch_and_finishes_the_plan() {
    const TASKS: usize = 30;
    let scratch = Scratch::new(TASKS, &[task_after(&[json!({"sleep": 0.02})])]);
    scratch.configure(json!({"gates": [expects("PROMPT.md", "notes")], "max_calls_per_hour": 400}));
    let (mut seed, mut kills, mut before) = (0x2545_f491_u64, 0, [0.0; 3]);
    while kills < 40 && scratch.read(PLAN).contains("[ ]") {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let run = scratch.start("ralph-loop");
        std::thread::sleep(Duration::from_millis((seed >> 33) % 300));
        drop(run);
        kills += 1;
        let status = scratch.status();
        assert_ne!(status["state"], "running");
        let now = [&status["loop"], &status["cost_usd"], &status["calls"]["last_hour"]]
            .map(|number| number.as_f64().unwrap());
        assert!(
            now.iter().zip(before).all(|(now, before)| *now >= before),
            "{before:?} became {now:?}"
        );
        before = now;
    }
    scratch.run("ralph-loop --resume").exits(0);
    let status = scratch.status();
    let counted = status["calls"]["last_hour"].as_u64().unwrap() as usize;
    assert!(
        (scratch.calls()..=scratch.calls() + kills).contains(&counted),
        "{counted} counted, {} made",
        scratch.calls()
    );
    assert_eq!(
        json!([status["run"], status["tasks"]["done"], status["circuit"]["history"]]),
        json!([1, TASKS, []])
    );
    // No call is both unpaid and unmentioned.
    let priced = (status["cost_usd"].as_f64().unwrap() / 0.25) as u64;
    assert!(priced + status["calls_of_unknown_cost"].as_u64().unwrap() >= scratch.calls() as u64);
}

#[test]
fn a_journal_cut_anywhere_still_opens_and_the_run_finishes() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.run("ralph-loop").exits(0);
    let whole = fs::read(scratch.journal(1)).unwrap();
    let ends: Vec<_> = (0..whole.len()).filter(|&at| whole[at] == b'\n').collect();
    for &end in &ends[2..] {
        fs::write(scratch.journal(1), &whole[..end - 5]).unwrap();
        assert_ne!(scratch.status()["state"], "running");
        scratch.run("ralph-loop").exits(0);
    }
}

#[test]
fn a_kill_during_the_gates_loses_neither_the_loop_nor_its_cost_nor_the_breakers_count() {
    let scratch = Scratch::new(
        1,
        &[idle(), json!([{"write": ["progress.txt", "x"]}, answer(false)]), idle()],
    );
    let run = scratch
        .spawn(scratch.prepare("ralph-loop --gate").arg(format!("\"{AGENT}\" hold ../stray")));
    scratch.await_stray();
    drop(run);
    scratch.run("ralph-loop").exits(3);
    assert_eq!(scratch.status()["circuit"]["counts"]["no_progress"], 3);
    assert_eq!((scratch.calls(), &scratch.status()["cost_usd"]), (3, &json!(0.75)));
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let scratch = Scratch::new(2, &[task()]);
    scratch.run("ralph-loop -m 1").exits(4);
    for path in [scratch.journal(1), scratch.home.join("state/accounts/ledger.jsonl")] {
        let ours = fs::read_to_string(&path).unwrap();
        let newer = ours.replacen("\"version\":", "\"version\":9", 1);
        fs::write(&path, &newer).unwrap();
        for line in ["ralph-loop", "ralph-loop --new", "ralph status"] {
            scratch.run(line).exits(1).says("written by a newer Ralph");
        }
        assert_eq!((fs::read_to_string(&path).unwrap(), scratch.calls()), (newer, 1));
        fs::write(&path, ours).unwrap();
    }
}

/// A limit on the size of files fails a write part of the way through, as a full disk does.
#[cfg(unix)]
#[test]
fn when_the_journal_cannot_grow_no_call_goes_unrecorded_and_the_next_start_carries_on() {
    let scratch = Scratch::new(12, &[task()]);
    let limited = format!("trap '' XFSZ; ulimit -f 16; exec \"{RALPH}\" run");
    scratch
        .spawn(scratch.command("sh").args(["-c", &limited]))
        .finish()
        .exits(1)
        .says("cannot write")
        .says("000001.jsonl");
    assert!((1..12).contains(&scratch.calls()));
    assert!(scratch.status()["calls"]["last_hour"].as_u64().unwrap() >= scratch.calls() as u64);
    scratch.run("ralph-loop").exits(0);
    assert_eq!(scratch.status()["run"], 1);
}

#[test]
fn logs_that_cannot_be_written_do_not_stop_the_run() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.write("logs", "a file, not a folder");
    scratch.run("ralph-loop").exits(0).says("The run goes on without its logs");
}
