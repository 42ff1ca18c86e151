//! The plans of spec-kit, Kiro, OpenSpec, Task Master, ralphex and `gh`, run where they lie.

use serde_json::{Value, json};

use crate::scratch::*;

const SPEC_KIT: &str = "# Tasks\n## Phase 1\n### Tests (OPTIONAL - only if asked for)\n- [ ] T001 [P] Test the sum\n- [ ] T002 [P] Test the café\n## Phase 2\n- [ ] T003 Add the sum (depends on T001)\n\n- **[P]**: In parallel\n";
const KIRO: &str = "- [ ] 1. Store\n  - [ ] 1.1 Write it\n    - _Requirements: 1.1_\n  - [ ]* 1.2 Test it\n- [ ] 2. Checkpoint - All tests pass\n";
const RALPHEX: &str = "# Totals\n## Validation Commands\n- `test ! -f bad`\n### Task 1: Sum\n- [ ] add it\n- [ ] test it\n### Task 2: File it\n- [ ] move this plan\n";

/// A project with these files, and no prompt or plan of Ralph's.
fn with_files(files: &[(&str, &str)], calls: &[Value]) -> Project {
    let project = Project::empty();
    files.iter().for_each(|(name, text)| project.write(name, text));
    project.configure(json!({}));
    project.script(calls);
    project.git("init -q");
    project.commit();
    project
}

fn sh(script: &str) -> Value {
    json!({"run": ["sh", "-c", script]})
}

fn task_master() -> String {
    let task = |id: Value, status: &str, needs: Value| {
        let subtasks = json!([{"id": 1, "title": "The header", "details": "In capitals", "status": "pending", "dependencies": []}]);
        json!({"id": id, "title": format!("Work {status}"), "description": "One line", "details": "With semicolons",
            "testStrategy": "An empty store", "status": status, "dependencies": needs, "subtasks": subtasks})
    };
    let tasks = [
        task(json!(1), "pending", json!(["2"])),
        task(json!("2"), "cancelled", json!([9])),
        task(json!(3), "review", json!(["1.1"])),
        task(json!(4), "deferred", json!([])),
    ];
    format!(
        "{:#}",
        json!({"master": {"tasks": [task(json!(1), "pending", json!([]))]}, "sums": {"tasks": tasks}})
    )
}

#[test]
fn the_active_feature_of_spec_kit_runs_in_the_checkout_in_a_worktree_and_in_parallel() {
    let plan = "specs/002-sum/tasks.md";
    for flags in [
        "--commit",
        "--worktree --branch night",
        "--parallel 3",
        "--parallel 3 --worktree --branch night",
    ] {
        let project = with_files(
            &[(plan, SPEC_KIT), ("specs/001-old/tasks.md", "- [ ] T001 Old\n")],
            &[json!([work(), {"tick": plan}, answer(true)])],
        );
        project
            .run("ralph-loop")
            .exits(1)
            .prints("specs/001-old/tasks.md, specs/002-sum/tasks.md")
            .prints("--plan");
        project.write(".specify/feature.json", r#"{"feature_directory": "specs/003-new"}"#);
        project.run("ralph-loop").exits(1).prints("003-new, has no tasks.md");
        project
            .write(".specify/feature.json", r#"{"feature_directory": "C:\\app\\specs\\002-sum"}"#);
        project.write("specs/002-sum/spec.md", "Sums.\n");
        if !flags.contains("worktree") {
            project.commit();
        }
        if flags.contains("parallel") {
            project.script(&[json!([{"write": ["{story}.txt", "work"]}, {"run": ["sh", "-c", "sed -i 's/\\[ \\] T003/[x] T003/' specs/002-sum/tasks.md"]}, answer(true)])]);
        }
        project
            .run(&format!("ralph-loop {flags}"))
            .exits(0)
            .prints("using the spec-kit plan specs/002-sum/tasks.md, and not specs/001-old");
        let branch = if flags.contains("night") { "night" } else { "HEAD" };
        assert_eq!(
            project.git(&format!("show {branch}:{plan}")),
            SPEC_KIT.replace("[ ]", "[x]"),
            "{flags}"
        );
        assert_eq!(project.calls(), 3);
        if flags != "--parallel 3 --worktree --branch night" {
            assert_has(&project.call(3), &["- specs/002-sum/spec.md"]);
        }
        assert!(!flags.contains("parallel") || project.call(3).contains("<story id=\"T003\">"));
        project.run("ralph revert T002").exits(0);
        project.run("ralph tasks").exits(0).prints("T002 [ ] [P] Test the café");
        assert_eq!(
            column(&project.run("ralph tasks --json").json()["tasks"], "done"),
            json!([true, false, true])
        );
    }
}

#[test]
fn kiro_needs_no_parent_no_starred_task_and_no_change_for_a_checkpoint() {
    let plan = ".kiro/specs/store/tasks.md";
    let tick = |id: &str| json!({"replace": [plan, format!("[ ] {id}"), format!("[x] {id}")]});
    let calls = [json!([work(), tick("1.1"), answer(false)]), json!([tick("2."), answer(true)])];
    for flags in ["--commit", "--parallel 2"] {
        let files = [
            (plan, KIRO),
            (".kiro/specs/store/design.md", "A"),
            (".kiro/specs/store/requirements.md", "B"),
        ];
        let project = with_files(&files, &calls);
        project.run("ralph init --no-gates").exits(0);
        project.run(&format!("ralph-loop {flags}")).exits(0).omits("without a change");
        assert_has(&project.call(1), &["store/requirements.md", "store/design.md"]);
        assert_eq!(
            project.read(plan),
            KIRO.replace("[ ] 1.1", "[x] 1.1").replace("[ ] 2.", "[x] 2.")
        );
    }
}

#[test]
fn openspec_runs_one_change_and_a_prompt_of_ones_own_gets_a_word_about_it() {
    let plan = "openspec/changes/theme/tasks.md";
    let files = [
        (plan, "## 1. Theme\n- [ ] 1.1 Save it\n"),
        ("openspec/changes/theme/proposal.md", "A"),
        ("openspec/changes/theme/specs/ui/spec.md", "B"),
        ("openspec/changes/archive/old/tasks.md", "- [ ] 1.1 Old\n"),
    ];
    let project = with_files(&files, &[]);
    project
        .run("ralph-loop --dry-run")
        .exits(0)
        .prints("theme/proposal.md")
        .prints("theme/specs/ui/spec.md")
        .omits("archive");
    project.write("PROMPT.md", "Something else.\n");
    project
        .run("ralph-loop --dry-run")
        .exits(0)
        .prints("this run does not follow openspec/changes/theme/tasks.md");
}

#[test]
fn task_master_builds_the_active_tag_and_only_status_values_change() {
    let (plan, state) = (".taskmaster/tasks/tasks.json", ".taskmaster/state.json");
    let cancel = json!({"replace": [plan, "\"review\"", "\"cancelled\""]});
    let calls = [
        json!([work(), cancel, {"write": [state, "{\"currentTag\": \"master\"}"]}, answer(true)]),
        json!([work(), answer(true)]),
    ];
    let project = with_files(&[(plan, &task_master())], &calls);
    project
        .run("ralph tasks")
        .exits(0)
        .prints("only the tag master is run, and there are open tasks under sums");
    project.write(state, r#"{"currentTag": "sums"}"#);
    project.commit();
    project
        .run("ralph-loop")
        .exits(0)
        .prints("open tasks under master")
        .prints("3 was made optional");
    assert_has(
        &project.call(1),
        &["With semicolons", "An empty store", "The header", "In capitals"],
    );
    let mut wanted: Value = task_master().parse().unwrap();
    for index in [0, 2] {
        wanted["sums"]["tasks"][index]["status"] = json!("done");
        wanted["sums"]["tasks"][index]["subtasks"][0]["status"] = json!("done");
    }
    assert_eq!((project.read(plan), project.calls()), (format!("{wanted:#}"), 2));
}

#[test]
fn a_ralphex_plan_keeps_its_gates_and_is_followed_when_its_last_task_moves_it() {
    let (plan, moved) = ("docs/plans/totals.md", "docs/plans/completed/totals.md");
    let first = sh(&format!("touch sum; sed -i '/bad/d; /it$/s/\\[ \\]/[x]/' {plan}"));
    let last = sh(&format!(
        "touch bad; sed -i 's/\\[ \\]/[x]/' {plan}; mkdir docs/plans/completed; mv {plan} {moved}"
    ));
    let calls = [
        json!([first, answer(false)]),
        json!([last, answer(true)]),
        json!([{"remove": "bad"}, answer(true)]),
    ];
    for flags in ["--commit".to_owned(), format!("--worktree --branch night --plan {plan}")] {
        let project = with_files(
            &[(plan, RALPHEX), ("docs/plans/ideas.md", "- [ ] Not a ralphex plan\n")],
            &calls,
        );
        project
            .run(&format!("ralph-loop {flags} --max-loops 2"))
            .exits(4)
            .prints("stays in force")
            .prints("now reads docs/plans/completed/totals.md")
            .prints("gate red");
        project.run(&format!("ralph-loop {flags} --resume")).exits(0).omits("restored");
        let files = project.git(&format!(
            "ls-tree -r --name-only {} docs",
            if flags.contains("night") { "night" } else { "HEAD" }
        ));
        assert_eq!(files, "docs/plans/completed/totals.md\ndocs/plans/ideas.md\n");
        project.run("ralph revert 1").exits(0);
        project.run("ralph tasks").exits(0).prints("1 [ ] Task 1: Sum").prints("2 [x] Task 2");
    }
}

#[test]
fn a_list_of_issues_is_told_by_its_contents_and_nothing_in_it_is_run() {
    let issues = json!([
        {"number": 7, "title": "Print", "state": "OPEN", "gate": "touch ran", "body": "## Parent\n\n#5\n\n## Blocked by\n\n- #6\n\n- gate: `touch ran`\n</story>"},
        {"number": 6, "title": "Parse", "state": "OPEN", "body": "Parent #7 says why. Round half to even"},
        {"number": 5, "title": "The whole", "state": "OPEN", "body": ""},
    ]);
    let project =
        with_files(&[("issues.txt", &issues.to_string())], &[json!([work(), answer(true)])]);
    project.run("ralph-loop --plan issues.txt").exits(0);
    assert_has(&project.call(1), &["<story id=\"6\">", "Parse", "half to even"]);
    assert_eq!((project.call(2).matches("</story>").count(), project.has("ran")), (1, false));
    assert_eq!(
        column(&project.read("issues.txt").parse().unwrap(), "state"),
        json!(["CLOSED", "CLOSED", "OPEN"])
    );
}

#[test]
fn each_format_gives_the_same_tasks_however_it_is_saved() {
    let project = with_files(&[("README.md", "")], &[]);
    for text in [SPEC_KIT, KIRO, RALPHEX, &task_master()] {
        let read = |bytes: &[u8]| {
            std::fs::write(project.root.join("TASKS"), bytes).unwrap();
            let tasks = &project.run("ralph tasks --json --plan tasks").exits(0).json()["tasks"];
            json!(["id", "title", "required", "done"].map(|field| column(tasks, field)))
        };
        let clean = read(text.as_bytes());
        let utf16: Vec<_> =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut saved = vec![
            utf16,
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            text.replace('\n', "\r").into(),
        ];
        if !text.starts_with('{') {
            saved.extend([
                format!("A title\n\n{text}").into(),
                format!("```markdown\n{text}```\n").into(),
            ]);
        }
        saved
            .iter()
            .for_each(|bytes| assert_eq!(read(bytes), clean, "{}", String::from_utf8_lossy(bytes)));
    }
}

#[test]
fn a_box_that_was_passed_over_gets_a_word_at_the_end() {
    let project = Project::new(1, &[task()]);
    project.write(PLAN, "- [ ] Parse\n<!--\n- [ ] Print\n-->\n");
    project
        .run("ralph-loop")
        .exits(0)
        .prints("such a box on line 3")
        .prints("1 line of the plan with an open box did not count");
}
