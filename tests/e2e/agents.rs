//! Agents other than Claude Code, played by the scripted agent in their own output formats.

use serde_json::{Value, json};

use crate::scratch::*;

fn codex_reply(text: &str) -> [Value; 2] {
    [
        json!({"emit": {"type": "item.completed", "item": {"type": "agent_message", "text": text}}}),
        json!({"emit": {"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": 3}}}),
    ]
}

#[test]
fn a_budget_that_cannot_be_enforced_is_refused_and_the_cost_is_shown_as_unknown() {
    let [message, end] = codex_reply("Worked.");
    let project = Project::new(1, &[json!([work(), tick(), message, end])]);
    project.run("ralph run -b codex --max-cost 5").exits(1).prints("cannot hold it to --max-cost");
    project
        .run("ralph run -b codex")
        .exits(0)
        .prints("cost unknown, 7 tokens in, 3 out")
        .omits("$");
    assert!(project.call(1).starts_with("exec --json"));
    project.run("ralph report").prints("An unknown cost").omits("$");
    #[cfg(feature = "git-tests")]
    assert_eq!(project.git("log --format=%s"), "Part 1\nStart\n");
}

#[test]
fn ralph_itself_stops_opencode_at_the_budget() {
    let step =
        json!({"emit": {"type": "step_finish", "part": {"reason": "tool-calls", "cost": 0.6}}});
    let project = Project::new(1, &[json!([step, step, hang()])]);
    project.run("ralph run -b opencode --max-cost 1").exits(4);
    assert_eq!(project.end_cause(), "max_cost");
    assert_eq!(project.status()["cost_usd"], 1.2);
}

#[test]
fn opencode_is_stopped_at_the_budget_if_it_goes_on_after_an_answer() {
    let answer = json!({"emit": {"type": "step_finish", "part": {"reason": "stop", "cost": 1.2}}});
    let more = json!({"emit": {"type": "step_start"}});
    let project = Project::new(1, &[json!([answer, {"sleep": 0.2}, more, hang()])]);
    project.run("ralph run -b opencode --max-cost 1").exits(4);
    assert_eq!(project.end_cause(), "max_cost");
}

#[test]
fn a_custom_command_takes_the_prompt_on_standard_input_or_as_an_argument() {
    for (mode, before_prompt) in
        [("stdin", "--fast --ask\nThis is loop 1"), ("arg", "--fast --ask This is loop 1")]
    {
        let project = Project::new(0, &[json!([work(), {"print": [b"SHIP\n", 1]}])]);
        project.write("ralph.yml", &format!(
            "cli:\n  backend: custom\n  args: [--fast]\n  prompt_mode: {mode}\n  prompt_flag: --ask\nevent_loop:\n  completion_promise: SHIP\n"
        ));
        project.run("ralph run").exits(0);
        assert!(project.call(1).starts_with(before_prompt), "{}", project.call(1));
    }
}

#[cfg(unix)]
#[test]
fn the_fallback_works_while_the_first_agent_is_at_its_limit_and_each_has_its_own_count() {
    let reset = unix_time() + 3600;
    let limit = result(
        json!({"is_error": true, "result": format!("Claude AI usage limit reached|{reset}")}),
    );
    let [message, end] = codex_reply("Worked.");
    let project =
        Project::no_git(2, &[json!([limit]), json!([work(), tick(), message, end]), task()]);
    let script =
        format!("exec '{AGENT}' play '{}' \"$@\"", project.outside("script.json").display());
    write_script(&project.outside("bin/codex"), &script);
    let run = |line| project.run_with(line, "PATH", project.outside("bin"));
    run("ralph run --fallback codex:small --max-calls-per-hour 1 --max-loops 1").exits(4);
    assert_eq!(project.per_call("agent"), json!(["claude", "codex"]));
    assert!(project.call(2).starts_with("exec") && project.call(2).contains("--model small"));

    let ledger = project.home.join("state/accounts/ledger.jsonl");
    write_file(
        &ledger,
        &std::fs::read_to_string(&ledger).unwrap().replace(&format!("{reset}000"), "1000"),
    );
    run("ralph run --fallback codex").exits(0);
    assert!(project.call(3).starts_with("-p"));
    assert_eq!(project.status()["calls"]["last_hour"], 2);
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
        ("codex", codex_reply(block)),
        ("gemini", gemini),
        ("opencode", opencode),
        ("custom", custom),
    ];
    let runs = agents.map(|(agent, [message, end])| {
        // With no plan, only the result that Ralph kept can complete the run.
        let project = Project::no_git(0, &[json!([work(), message, end, hang()])]);
        project.configure(json!({"exit_detection": {"consecutive_done_signals": 1}}));
        (project.start(&format!("ralph run -b {agent} --max-loops 1")), project)
    });
    for (run, _project) in runs {
        run.finish().exits(0);
    }
}

#[test]
fn api_errors_in_calls_that_did_nothing_are_not_loops_and_no_credit_stops_the_run() {
    let fails = |message: &str| json!([{"emit": {"type": "turn.failed", "error": {"message": message}}}, {"exit": 1}]);
    let mut calls = vec![fails("The gateway hiccuped"); 4];
    calls.push(fails("Your workspace is out of credits."));
    let project = Project::no_git(1, &calls);
    project.run("ralph run -b codex --max-loops 1").exits(1);
    assert_eq!(project.end_cause(), "no_credit");
    assert_eq!(project.calls(), 5);
}

#[test]
fn a_plan_that_claude_code_cannot_edit_is_named_before_the_first_call() {
    let project = Project::no_git(0, &[idle()]);
    project.write(".claude/plan.md", "- [ ] Part 1\n");
    project.configure(json!({"plan_file": ".claude/plan.md"}));
    let warning = "edits nothing under .claude/";
    project.run("ralph doctor").prints(warning);
    project.run("ralph-loop -m 1").prints(warning);
    project.run("ralph-loop -m 1 --skip-permissions").exits(4).omits(warning);
}

#[cfg(unix)]
#[test]
fn a_claude_code_that_would_take_auth_status_for_a_prompt_is_not_asked() {
    for (version, is_asked) in [("2.0.76", false), ("2.1.9", false), ("2.1.41", true)] {
        let project = Project::no_git(1, &[]);
        let script =
            format!("[ $1 = --version ] && echo '{version} (Claude Code)' || echo > asked");
        write_script(&project.outside("bin/claude"), &script);
        let mut doctor = project.prepare("ralph doctor");
        doctor.env_remove("ANTHROPIC_API_KEY");
        doctor.env("RALPH_AGENT_COMMAND", json!([project.outside("bin/claude")]).to_string());
        project.run_command(&mut doctor).prints(version);
        assert_eq!(project.has("asked"), is_asked, "{version}");
    }
}

#[cfg(unix)]
#[test]
fn ci_is_set_for_the_checks_that_ralph_found_and_not_for_a_build_or_the_users_own() {
    for (settings, expected) in
        [(json!({}), "run build: \ntest: true\n"), (json!({"gates": ["npm test"]}), "test: \n")]
    {
        let project = Project::no_git(1, &[task()]);
        project.configure(settings);
        project.write("package.json", r#"{"scripts": {"build": "vite build", "test": "mocha"}}"#);
        write_script(&project.outside("bin/npm"), "echo \"$*: $CI\" >> ../gates");
        let path = format!("{}:/bin", project.outside("bin").display());
        project.run_with("ralph-loop", "PATH", path).exits(0);
        let at_start_and_after_the_loop = expected.repeat(2);
        assert_eq!(
            std::fs::read_to_string(project.outside("gates")).unwrap(),
            at_start_and_after_the_loop
        );
    }
}

#[cfg(unix)]
#[test]
fn what_a_lingering_agent_prints_as_it_is_ended_does_not_undo_its_result() {
    let project = Project::no_git(0, &[]);
    project.configure(json!({"exit_detection": {"consecutive_done_signals": 1}}));
    let script = "echo made > a.txt\ntrap 'echo Interrupted; exit 130' INT\n\
                  printf '%s\\n' ---RALPH_STATUS--- 'EXIT_SIGNAL: true' ---END_RALPH_STATUS---\nsleep 300";
    write_script(&project.outside("bin/agent"), script);
    let agent = json!([project.outside("bin/agent")]).to_string();
    project.run_with("ralph run -b custom --max-loops 1", "RALPH_AGENT_COMMAND", agent).exits(0);
}
