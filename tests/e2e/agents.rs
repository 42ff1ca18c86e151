//! Agents other than Claude Code, played by the scripted one in their own dialects.

use serde_json::{Value, json};

use crate::scratch::*;

fn codex_says(text: &str) -> [Value; 2] {
    [
        json!({"emit": {"type": "item.completed", "item": {"type": "agent_message", "text": text}}}),
        json!({"emit": {"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": 3}}}),
    ]
}

#[test]
fn a_budget_that_cannot_be_enforced_is_refused_and_an_unknown_cost_is_shown_so() {
    let [message, end] = codex_says("Worked.");
    let scratch = Scratch::new(1, &[json!([work(), tick(), message, end])]);
    scratch.run("ralph run -b codex --max-cost 5").exits(1).says("cannot hold it to --max-cost");
    let ran = scratch.run("ralph run -b codex").exits(0).says("cost unknown, 7 tokens in, 3 out");
    assert!(!ran.text.contains('$') && scratch.call(1).starts_with("exec --json"), "{}", ran.text);
    assert!(!scratch.run("ralph report").says("An unknown cost").text.contains('$'));
    #[cfg(feature = "git-tests")]
    assert_eq!(scratch.git("log --format=%s"), "Part 1\nStart\n");
}

#[test]
fn ralph_itself_stops_opencode_at_the_budget() {
    let step =
        json!({"emit": {"type": "step_finish", "part": {"reason": "tool-calls", "cost": 0.6}}});
    let scratch = Scratch::new(1, &[json!([step, step, hang()])]);
    scratch.run("ralph run -b opencode --max-cost 1").exits(4).says("$1.20");
}

#[test]
fn a_custom_command_takes_the_prompt_on_standard_input_or_as_an_argument() {
    for (mode, before_prompt) in
        [("stdin", "--fast --ask\nThis is loop 1"), ("arg", "--fast --ask This is loop 1")]
    {
        let scratch = Scratch::new(0, &[json!([work(), {"print": [b"SHIP\n", 1]}])]);
        scratch.write("ralph.yml", &format!(
            "cli:\n  backend: custom\n  args: [--fast]\n  prompt_mode: {mode}\n  prompt_flag: --ask\nevent_loop:\n  completion_promise: SHIP\n"
        ));
        scratch.run("ralph run").exits(0);
        assert!(scratch.call(1).starts_with(before_prompt), "{}", scratch.call(1));
    }
}

#[cfg(unix)]
#[test]
fn the_fallback_works_while_the_first_agent_is_at_its_limit_and_each_has_its_own_count() {
    let reset = unix_time() + 3600;
    let limit = result(
        json!({"is_error": true, "result": format!("Claude AI usage limit reached|{reset}")}),
    );
    let [message, end] = codex_says("Worked.");
    let scratch =
        Scratch::plain(2, &[json!([limit]), json!([work(), tick(), message, end]), task()]);
    let codex = scratch.outside("bin/codex");
    put(
        &codex,
        &format!(
            "#!/bin/sh\nexec '{RALPH}' __scripted agent '{}' \"$@\"\n",
            scratch.outside("script.json").display()
        ),
    );
    std::fs::set_permissions(&codex, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let run =
        |line| scratch.spawn(scratch.prepare(line).env("PATH", scratch.outside("bin"))).finish();
    run("ralph run --fallback codex:small --max-calls-per-hour 1 --max-loops 1")
        .exits(4)
        .says("so codex takes over");
    assert!(scratch.call(2).starts_with("exec") && scratch.call(2).contains("--model small"));

    let ledger = scratch.home.join("state/accounts/ledger.jsonl");
    put(
        &ledger,
        &std::fs::read_to_string(&ledger).unwrap().replace(&format!("{reset}000"), "1000"),
    );
    run("ralph run --fallback codex").exits(0);
    assert!(scratch.call(3).starts_with("-p"));
    assert_eq!(scratch.status()["calls"]["last_hour"], 2);
}
