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
    scratch.run("ralph run -b opencode --max-cost 1").exits(4);
    assert_eq!(scratch.end_cause(), "max_cost");
    assert_eq!(scratch.status()["cost_usd"], 1.2);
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
            "#!/bin/sh\nexec '{AGENT}' play '{}' \"$@\"\n",
            scratch.outside("script.json").display()
        ),
    );
    std::fs::set_permissions(&codex, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let run =
        |line| scratch.spawn(scratch.prepare(line).env("PATH", scratch.outside("bin"))).finish();
    run("ralph run --fallback codex:small --max-calls-per-hour 1 --max-loops 1").exits(4);
    assert_eq!(scratch.per_call("agent"), json!(["claude", "codex"]));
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

#[test]
fn every_kind_of_agent_that_stays_after_its_result_is_ended_and_the_result_kept() {
    let block = "---RALPH_STATUS---\nEXIT_SIGNAL: true\n---END_RALPH_STATUS---\n";
    let gemini = [
        json!({"emit": {"type": "message", "role": "assistant", "content": block}}),
        json!({"emit": {"type": "result", "status": "success"}}),
    ];
    let opencode = [
        json!({"emit": {"type": "text", "part": {"text": block}}}),
        json!({"emit": {"type": "step_finish", "part": {"reason": "stop"}}}),
    ];
    let custom = [json!({"say": "Worked."}), json!({"print": [block.as_bytes(), 1]})];
    let agents = [
        ("codex", codex_says(block)),
        ("gemini", gemini),
        ("opencode", opencode),
        ("custom", custom),
    ];
    let runs = agents.map(|(agent, [message, end])| {
        // With no plan, only the kept result can complete the run.
        let scratch = Scratch::plain(0, &[json!([work(), message, end, hang()])]);
        scratch.configure(json!({"exit_detection": {"consecutive_done_signals": 1}}));
        (scratch.start(&format!("ralph run -b {agent} --max-loops 1")), scratch)
    });
    for (run, _scratch) in runs {
        run.finish().exits(0);
    }
}

#[test]
fn api_errors_in_calls_that_did_nothing_are_not_loops_and_no_credit_stops_the_run() {
    let fails = |message: &str| json!([{"emit": {"type": "turn.failed", "error": {"message": message}}}, {"exit": 1}]);
    let mut calls = vec![fails("The gateway hiccuped"); 4];
    calls.push(fails("Your workspace is out of credits."));
    let scratch = Scratch::plain(1, &calls);
    scratch.run("ralph run -b codex --max-loops 1").exits(1);
    assert_eq!(scratch.end_cause(), "no_credit");
    assert_eq!(scratch.calls(), 5);
}

#[test]
fn a_plan_that_claude_code_cannot_edit_is_named_before_the_first_call() {
    let scratch = Scratch::plain(0, &[idle()]);
    scratch.write(".claude/plan.md", "- [ ] Part 1\n");
    scratch.configure(json!({"plan_file": ".claude/plan.md"}));
    let warning = "edits nothing under .claude/";
    scratch.run("ralph doctor").says(warning);
    scratch.run("ralph-loop -m 1").says(warning);
    assert!(!scratch.run("ralph-loop -m 1 --skip-permissions").exits(4).text.contains(warning));
}

#[cfg(unix)]
fn install(scratch: &Scratch, name: &str, script: &str) {
    let path = scratch.outside("bin").join(name);
    put(&path, &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

#[cfg(unix)]
#[test]
fn a_claude_code_that_would_take_auth_status_for_a_prompt_is_not_asked() {
    for (version, is_asked) in [("2.0.76", false), ("2.1.9", false), ("2.1.41", true)] {
        let scratch = Scratch::plain(1, &[]);
        let script =
            format!("[ $1 = --version ] && echo '{version} (Claude Code)' || echo > asked");
        install(&scratch, "claude", &script);
        let mut doctor = scratch.prepare("ralph doctor");
        doctor.env_remove("ANTHROPIC_API_KEY");
        doctor.env("RALPH_AGENT_COMMAND", json!([scratch.outside("bin/claude")]).to_string());
        scratch.spawn(&mut doctor).finish().says(version);
        assert_eq!(scratch.has("asked"), is_asked, "{version}");
    }
}

#[cfg(unix)]
#[test]
fn ci_is_set_for_the_checks_that_ralph_found_and_not_for_a_build_or_the_users_own() {
    for (settings, expected) in
        [(json!({}), "run build: \ntest: true\n"), (json!({"gates": ["npm test"]}), "test: \n")]
    {
        let scratch = Scratch::plain(1, &[task()]);
        scratch.configure(settings);
        scratch.write("package.json", r#"{"scripts": {"build": "vite build", "test": "vitest"}}"#);
        install(&scratch, "npm", "echo \"$*: $CI\" >> ../gates");
        let mut run = scratch.prepare("ralph-loop");
        run.env("PATH", format!("{}:/bin", scratch.outside("bin").display()));
        scratch.spawn(&mut run).finish().exits(0);
        assert_eq!(std::fs::read_to_string(scratch.outside("gates")).unwrap(), expected);
    }
}

#[cfg(unix)]
#[test]
fn what_a_lingering_agent_prints_as_it_is_ended_does_not_undo_its_result() {
    let scratch = Scratch::plain(0, &[]);
    scratch.configure(json!({"exit_detection": {"consecutive_done_signals": 1}}));
    let script = "echo made > a.txt\ntrap 'echo Interrupted; exit 130' INT\n\
                  printf '%s\\n' ---RALPH_STATUS--- 'EXIT_SIGNAL: true' ---END_RALPH_STATUS---\nsleep 300";
    install(&scratch, "agent", script);
    let mut run = scratch.prepare("ralph run -b custom --max-loops 1");
    run.env("RALPH_AGENT_COMMAND", json!([scratch.outside("bin/agent")]).to_string());
    scratch.spawn(&mut run).finish().exits(0);
}
