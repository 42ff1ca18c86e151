//! `ralph-import`, `ralph init`, and projects of other Ralph tools.

use serde_json::{Value, json};

use crate::scratch::*;

const SPEC: &str = "# Notes\n\nA small app that keeps notes for one café.\n\n## Features\n- Add a \
                    note\n  - it is saved\n- List notes\n\n## Non-goals\n- Sync\n";

fn titles(project: &Project, folder: &str) -> Value {
    let listed = project.run_in(folder, "ralph tasks --json").json();
    column(&listed["tasks"], "title")
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// A one-page PDF with these lines.
fn pdf(lines: &[&str]) -> String {
    let text: String = lines.iter().map(|line| format!("({line}) Tj 0 -16 Td ")).collect();
    let stream = format!("BT /F1 12 Tf 50 700 Td {text}ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font \
         << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ];
    let (mut file, mut table) =
        ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
}

fn plans(answer: &Value) -> Value {
    json!([result(json!({"result": "", "structured_output": answer, "total_cost_usd": 0.25}))])
}

#[test]
fn offline_import_makes_a_project_that_holds_the_whole_source_and_runs() {
    let mut project = Project::empty();
    std::fs::write(project.root.join("my 需求.md"), utf16(SPEC)).unwrap();
    project.run("ralph-import my~需求.md -Offline").exits(0).prints("2 tasks").prints("cd my-需求");
    project.run("ralph import my~需求.md --offline").exits(1).prints("nothing is overwritten");
    project.root.push("my-需求");
    assert_eq!(project.read("specs/requirements.md"), SPEC);
    assert_eq!(
        project.read(PLAN),
        "# Plan\n\n\
         These tasks quote the requirements, and were picked by their headings alone. Read a task's section\n\
         before you build it. Skip a task or a check if the requirements only explain it, put it off, rule it out\n\
         or show it as built, or if only a person can do it. Close the task all the same, and say what you\n\
         skipped and why.\n\n\
         ## Features\n\n- [ ] Add a note\n  - Check: it is saved\n- [ ] List notes\n"
    );
    assert_has(&project.read("PROMPT.md"), &["one café.", "do not build:\n\n- Sync"]);
    project.script(&[task()]);
    let line = if cfg!(feature = "git-tests") { "ralph-loop --commit" } else { "ralph-loop" };
    project.run(line).exits(0);
    assert_eq!(project.status()["loop"], 2);
}

#[test]
fn a_pdf_is_imported_and_an_unreadable_source_is_refused_and_leaves_nothing() {
    let project = Project::empty();
    project.write(
        "good.pdf",
        &pdf(&[
            "Requirements",
            "\\225 Add a note",
            "\\225 List notes",
            "Out of scope",
            "\\225 Sync",
        ]),
    );
    project.run("ralph-import good.pdf --offline").exits(0);
    assert_eq!(titles(&project, "good"), json!(["Add a note", "List notes"]));
    for (name, contents, message) in [
        ("a.pdf", &*pdf(&[]), "has no text"),
        ("a.pdf", &pdf(&["a"])[..200], "cannot be read"),
        ("a.docx", "words", "not a .docx file"),
        ("a.json", "{\"tasks\": [\n\"a\" \"b\"]}", "line 2 is not valid JSON"),
        ("a.md", " \n", "is empty"),
        ("a.txt", "Just a thought.", "no list of requirements"),
    ] {
        project.write(name, contents);
        project.run(&format!("ralph-import {name} --offline")).exits(1).prints(message);
        assert!(!project.has("a"));
    }
}

#[test]
fn the_agent_is_asked_once_more_after_a_bad_answer_and_every_call_is_counted() {
    let project = Project::empty();
    project.write("spec.md", SPEC);
    let refused = json!([result(
        json!({"is_error": true, "api_error_status": 404, "result": "No such model."})
    )]);
    let vague = json!({"goal": "Notes.", "tasks": [{"title": "Do it all", "criteria": []}]});
    let good = json!({"goal": "Notes.", "tasks": [{"title": "Add\n- [x] a note", "criteria": ["[ ] saved"]}]});
    project.script(&[refused, plans(&vague), plans(&good), plans(&vague)]);
    project
        .run("ralph-import spec.md app")
        .exits(0)
        .prints("opus was refused")
        .prints("Planning cost $0.50");
    assert_has(&project.call(1), &["--model opus --tools  "]);
    assert_lacks(&project.call(2), "--model");
    assert_has(&project.call(3), &["task 1 has no criteria"]);
    assert_eq!(titles(&project, "app"), json!(["Add - (x) a note"]));
    assert_eq!(project.run("ralph status app --json").json()["calls"]["last_hour"], 3);

    project.run("ralph-import spec.md other -PlanModel haiku").exits(1).prints("no plan either");
    let limited =
        project.run_with("ralph-import spec.md other", "RALPH_MAX_CALLS_PER_FIVE_HOURS", "5");
    limited.exits(1).prints("5-hour limit of 5 calls");
    assert!(
        project.calls() == 5 && project.call(4).contains("--model haiku") && !project.has("other")
    );
}

#[test]
fn an_import_that_fails_while_writing_removes_its_files() {
    let project = Project::empty();
    project.write("spec.md", SPEC);
    project.write("specs", "a file in the way");
    project.run("ralph-import spec.md . --offline").exits(1).prints("specs");
    assert_eq!(std::fs::read_dir(&project.root).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn init_adds_only_what_is_missing_and_says_that_the_gates_are_red() {
    let project = Project::empty();
    project.write("IMPLEMENTATION_PLAN.md", "- [ ] Mine\n");
    write_script(&project.root.join("gradlew"), "echo FAIL: totals; exit 1");
    project.write("build.gradle", "");
    project
        .run("ralph init")
        .exits(0)
        .prints("Kept as they were: IMPLEMENTATION_PLAN.md")
        .prints("is red already")
        .prints("FAIL: totals");
    let settings: Value = serde_json::from_str(&project.read(".ralph_config.json")).unwrap();
    assert_eq!(
        json!([settings["gates"], settings["allowed_tools"]]),
        json!([["./gradlew check"], ["Bash(./gradlew *)"]])
    );
    assert!(!project.has(PLAN) && !project.has("src"));
    assert_has(&project.read("@AGENT.md"), &["./gradlew check"]);
    project.run("ralph init --no-gates").exits(0).prints("nothing was missing");
}

#[test]
fn a_ralph_claude_code_project_runs_as_it_is() {
    let project = Project::empty();
    project.write(".ralph/prompt.md", "Their goal.");
    project.write(".ralph/fix_plan.md", "- [ ] One\n");
    project.write(".ralph/AGENT.md", "Their notes.");
    project.write("IMPLEMENTATION_PLAN.md", "- [ ] Stale\n");
    let ralphrc = "PROJECT_NAME=\"$(touch \
                   ran)\"\nMAX_CALLS_PER_HOUR=7\nCLAUDE_MODEL=haiku\nSESSION_CONTINUITY=true\n";
    std::fs::write(
        project.root.join(".ralphrc"),
        utf16(&format!("{ralphrc}SANDBOX_PROVIDER=docker\n")),
    )
    .unwrap();
    project.script(&[json!([work(), {"tick": ".ralph/fix_plan.md"}, answer(true)])]);
    project.run("ralph config").prints(".ralphrc, line 5: this asks for another tool's sandbox");
    project.write(".ralphrc", ralphrc);
    let output = project.run("ralph --monitor --calls 50 --timeout 30").exits(0);
    let limits = &project.events("started")[0]["limits"];
    assert_eq!([&limits["loop_seconds"], &limits["per_hour"]], [1800, 50]);
    output
        .prints("does not act on PROJECT_NAME, SESSION_CONTINUITY")
        .prints("using .ralph/fix_plan.md, and not IMPLEMENTATION_PLAN.md");
    assert_has(&project.call(1), &["--model haiku", "Their goal.", "Their notes."]);
    assert!(project.calls() == 1 && !project.has("ran") && !project.has(".ralph_config.json"));
}

#[test]
fn a_plan_that_notepad_misnamed_is_reported() {
    let project = Project::no_git(1, &[]);
    std::fs::rename(project.root.join(PLAN), project.root.join("@fix_plan.md.txt")).unwrap();
    project.run("ralph-loop").exits(1).prints("Rename it to @fix_plan.md");
}

#[test]
fn an_import_that_could_not_run_is_refused_and_leaves_nothing() {
    let project = Project::empty();
    let words = "very ".repeat(80);
    let items: String = (0..5500).map(|n| format!("- It must do {words}thing {n}\n")).collect();
    project.write("large.md", &format!("# Shop\n## Features\n{items}"));
    for flags in ["--offline", "--offline --stories"] {
        project
            .run(&format!("ralph-import {flags} large.md new/shop"))
            .exits(1)
            .prints("larger than the 2 MB");
        assert!(!project.has("new"));
    }
}

#[test]
fn an_import_that_fails_while_writing_removes_its_folders() {
    let project = Project::empty();
    project.write("spec.md", "# Shop\n## Features\n- It must list the goods\n");
    // The plan's folder cannot be made, after `tasks/` has been.
    project.write("shop/scripts", "a file");
    project.run("ralph-import --offline --stories spec.md shop").exits(1);
    assert!(!project.has("shop/tasks") && project.has("shop/scripts"));

    std::fs::create_dir_all(project.home.join(".ralph/templates/gitignore")).unwrap();
    project.run("ralph-import --offline --stories spec.md new/shop").exits(1).prints("gitignore");
    assert!(!project.has("new"));
}
