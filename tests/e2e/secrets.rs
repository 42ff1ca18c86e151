//! The value of a secret variable reaches nothing that Ralph prints, writes or sends.

use serde_json::json;

use crate::scratch::*;

const TOKEN: &str = "made-up-9f8e7d6c5b4a";
/// Finding this much of the token is a leak too.
const FRAGMENT: &str = "9f8e7d";

fn run_with_token(project: &Project, line: &str) -> Output {
    project.run_with(line, "Deploy_Token", TOKEN)
}

/// Checks the command's output, and every file except the agent's script and those that the agent wrote.
#[track_caller]
fn assert_no_leak(project: &Project, output: &Output, agents_files: &[&str]) {
    assert_lacks(&output.text, FRAGMENT);
    for path in files_under(&project.outside("")) {
        // Ralph keeps exact copies of the project's files, to be able to restore them.
        let is_copy = path.iter().any(|part| part == "kept" || part == "checkpoints");
        if is_copy
            || path.ends_with("script.json")
            || agents_files.iter().any(|name| path.ends_with(name))
        {
            continue;
        }
        let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        assert!(!text.contains(FRAGMENT), "{} holds:\n{text}", path.display());
    }
}

#[test]
fn the_output_of_the_agent_and_of_a_gate_is_masked() {
    let (start, end) = TOKEN.as_bytes().split_at(6);
    let project = Project::new(
        2,
        &[task_after(&[
            json!({"say": format!("I saw {TOKEN}.")}),
            json!({"print": [start, 1]}),
            json!({"sleep": 0.1}),
            json!({"print": [end, 1]}),
            json!({"print": [b"\n", 1]}),
            json!({"write": ["@AGENT.md", format!("Deploy with {TOKEN}")]}),
        ])],
    );
    let variable = if cfg!(windows) { "%Deploy_Token%" } else { "$Deploy_Token" };
    project.configure(json!({"gates": [format!("echo 401 for {variable}&& exit 1")]}));
    let output = run_with_token(&project, "ralph-loop -m 2").exits(4).prints("I saw [masked].");
    assert!(project.call(2).contains("401 for [masked]"));
    assert!(project.call(2).contains("Deploy with [masked]"));
    assert!(project.read("@AGENT.md").contains(TOKEN));
    assert_no_leak(&project, &output, &["@AGENT.md"]);
}

#[test]
fn the_users_prompt_and_plan_stay_as_they_are() {
    let project = Project::new(1, &[task()]);
    project.write("PROMPT.md", &format!("Log in with {TOKEN}.\n"));
    project.write(PLAN, &format!("- [ ] Revoke {TOKEN}\n"));
    run_with_token(&project, "ralph-loop").exits(0);
    assert!(project.call(1).contains(&format!("Log in with {TOKEN}")));
    assert!(project.call(1).contains(&format!("Revoke {TOKEN}")));
}

#[test]
fn a_message_that_comes_in_deltas_is_masked() {
    let delta = |content: &str| json!({"emit": {"type": "message", "role": "assistant", "content": content, "delta": true}});
    let end = result(json!({"status": "success"}));
    let (start, rest) = TOKEN.split_at(5);
    let project = Project::new(1, &[json!([work(), tick(), delta(start), delta(rest), end])]);
    project.configure(json!({"agent": "gemini"}));
    let output = run_with_token(&project, "ralph-loop -m 1").prints("[masked]");
    assert_no_leak(&project, &output, &[]);
}

#[test]
fn a_hats_event_and_the_scratchpad_are_masked() {
    let scratchpad = ".ralph/agent/scratchpad.md";
    let project = Project::new(
        1,
        &[json!([
            {"write": [scratchpad, format!("Remember {TOKEN}")]},
            {"run": [RALPH, "emit", "tasks.ready", format!("Use {TOKEN}")]},
            answer(false),
        ])],
    );
    let output = run_with_token(&project, "ralph run -H builtin:code-assist --max-iterations 2");
    assert!(project.call(2).contains("Remember [masked]"));
    assert!(project.call(2).contains("Use [masked]"));
    assert_no_leak(&project, &output, &[scratchpad]);
}

#[cfg(feature = "git-tests")]
#[test]
fn what_a_story_learned_is_masked_for_the_next_story_and_for_a_worker() {
    for line in ["ralph-loop", "ralph-loop --parallel 2"] {
        let learn = json!({"write": ["progress.txt", format!("- The token is {TOKEN}\n")]});
        let project = Project::new(0, &[json!([work(), learn, answer(true)])]);
        std::fs::remove_file(project.root.join(PLAN)).unwrap();
        let stories = json!([
            {"id": "A", "title": "First", "passes": false},
            {"id": "B", "title": "Second", "passes": false, "dependencies": ["A"]},
        ]);
        project.write("prd.json", &stories.to_string());
        project.commit();
        let output = run_with_token(&project, line).exits(0);
        assert!(project.call(2).contains("The token is [masked]"), "{line}");
        assert!(!output.text.contains(FRAGMENT) && !project.call(2).contains(FRAGMENT), "{line}");
    }
}

#[cfg(unix)]
#[test]
fn output_that_ends_like_the_start_of_a_secret_is_not_lost() {
    let project = Project::new(2, &[task()]);
    project.configure(json!({"gates": ["printf 'error: nothing was %s' made; exit 1"]}));
    run_with_token(&project, "ralph-loop -m 2").exits(4);
    assert!(project.call(2).contains("error: nothing was made"));
}
