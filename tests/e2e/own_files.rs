//! `ralph-import`, `ralph init`, and projects of other Ralph tools.

use serde_json::{Value, json};

use crate::scratch::*;

const SPEC: &str = "# Notes\n\nA small app that keeps notes for one café.\n\n## Features\n- Add a \
                    note\n  - it is saved\n- List notes\n\n## Non-goals\n- Sync\n";

fn titles(scratch: &Scratch, folder: &str) -> Vec<String> {
    let listed = scratch
        .spawn(scratch.prepare("ralph tasks --json").current_dir(scratch.project.join(folder)))
        .finish()
        .json();
    listed["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["title"].as_str().unwrap().to_owned())
        .collect()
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
    let mut scratch = Scratch::empty();
    std::fs::write(scratch.project.join("my 需求.md"), utf16(SPEC)).unwrap();
    scratch.run("ralph-import my~需求.md -Offline").exits(0).says("2 tasks").says("cd my-需求");
    scratch.run("ralph import my~需求.md --offline").exits(1).says("nothing is overwritten");
    scratch.project.push("my-需求");
    assert_eq!(scratch.read("specs/requirements.md"), SPEC);
    assert_eq!(
        scratch.read(PLAN),
        "# Plan\n\n## Features\n\n- [ ] Add a note\n  - Check: it is saved\n- [ ] List notes\n"
    );
    assert!(
        scratch.read("PROMPT.md").contains("one café.")
            && scratch.read("PROMPT.md").contains("do not build:\n\n- Sync")
    );
    scratch.script(&[task()]);
    let line = if cfg!(feature = "git-tests") { "ralph-loop --commit" } else { "ralph-loop" };
    scratch.run(line).exits(0);
    assert_eq!(scratch.status()["loop"], 2);
}

#[test]
fn a_pdf_is_read_and_what_cannot_be_is_named_and_leaves_nothing() {
    let scratch = Scratch::empty();
    scratch.write(
        "good.pdf",
        &pdf(&[
            "Requirements",
            "\\225 Add a note",
            "\\225 List notes",
            "Out of scope",
            "\\225 Sync",
        ]),
    );
    scratch.run("ralph-import good.pdf --offline").exits(0);
    assert_eq!(titles(&scratch, "good"), ["Add a note", "List notes"]);
    for (name, contents, message) in [
        ("a.pdf", &*pdf(&[]), "has no text"),
        ("a.pdf", &pdf(&["a"])[..200], "cannot be read"),
        ("a.docx", "words", "not a .docx file"),
        ("a.json", "{\"tasks\": [\n\"a\" \"b\"]}", "line 2 is not valid JSON"),
        ("a.md", " \n", "is empty"),
        ("a.txt", "Just a thought.", "no list of requirements"),
    ] {
        scratch.write(name, contents);
        scratch.run(&format!("ralph-import {name} --offline")).exits(1).says(message);
        assert!(!scratch.has("a"));
    }
}

#[test]
fn the_agent_is_asked_once_more_after_a_bad_answer_and_every_call_is_counted() {
    let scratch = Scratch::empty();
    scratch.write("spec.md", SPEC);
    let refused = json!([result(
        json!({"is_error": true, "api_error_status": 404, "result": "No such model."})
    )]);
    let vague = json!({"goal": "Notes.", "tasks": [{"title": "Do it all", "criteria": []}]});
    let good = json!({"goal": "Notes.", "tasks": [{"title": "Add\n- [x] a note", "criteria": ["[ ] saved"]}]});
    scratch.script(&[refused, plans(&vague), plans(&good), plans(&vague)]);
    scratch
        .run("ralph-import spec.md app")
        .exits(0)
        .says("opus was refused")
        .says("Planning cost $0.50");
    assert!(
        scratch.call(1).contains("--model opus --tools  ")
            && !scratch.call(2).contains("--model")
            && scratch.call(3).contains("task 1 has no criteria")
    );
    assert_eq!(titles(&scratch, "app"), ["Add - (x) a note"]);
    assert_eq!(scratch.run("ralph status app --json").json()["calls"]["last_hour"], 3);

    scratch.run("ralph-import spec.md other -PlanModel haiku").exits(1).says("no plan either");
    let limited = scratch
        .spawn(
            scratch
                .prepare("ralph-import spec.md other")
                .env("RALPH_MAX_CALLS_PER_FIVE_HOURS", "5"),
        )
        .finish();
    limited.exits(1).says("5-hour limit of 5 calls");
    assert!(
        scratch.calls() == 5 && scratch.call(4).contains("--model haiku") && !scratch.has("other")
    );
}

#[test]
fn an_import_that_fails_while_writing_takes_its_files_back() {
    let scratch = Scratch::empty();
    scratch.write("spec.md", SPEC);
    scratch.write("specs", "a file in the way");
    scratch.run("ralph-import spec.md . --offline").exits(1).says("specs");
    assert_eq!(std::fs::read_dir(&scratch.project).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn init_adds_only_what_is_missing_and_says_that_the_gates_are_red() {
    let scratch = Scratch::empty();
    scratch.write("IMPLEMENTATION_PLAN.md", "- [ ] Mine\n");
    scratch.write("gradlew", "#!/bin/sh\necho FAIL: totals; exit 1\n");
    scratch.write("build.gradle", "");
    std::fs::set_permissions(
        scratch.project.join("gradlew"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    scratch
        .run("ralph init")
        .exits(0)
        .says("Kept as they were: IMPLEMENTATION_PLAN.md")
        .says("is red already")
        .says("FAIL: totals");
    let settings: Value = serde_json::from_str(&scratch.read(".ralph_config.json")).unwrap();
    assert_eq!(
        json!([settings["gates"], settings["allowed_tools"]]),
        json!([["./gradlew check"], ["Bash(./gradlew *)"]])
    );
    assert!(
        !scratch.has(PLAN)
            && !scratch.has("src")
            && scratch.read("@AGENT.md").contains("./gradlew check")
    );
    scratch.run("ralph init --no-gates").exits(0).says("nothing was missing");
}

#[test]
fn a_ralph_claude_code_project_runs_as_it_is() {
    let scratch = Scratch::empty();
    scratch.write(".ralph/prompt.md", "Their goal.");
    scratch.write(".ralph/fix_plan.md", "- [ ] One\n");
    scratch.write(".ralph/AGENT.md", "Their notes.");
    scratch.write("IMPLEMENTATION_PLAN.md", "- [ ] Stale\n");
    let ralphrc = "PROJECT_NAME=\"$(touch \
                   ran)\"\nMAX_CALLS_PER_HOUR=7\nCLAUDE_MODEL=haiku\nSESSION_CONTINUITY=true\n";
    std::fs::write(
        scratch.project.join(".ralphrc"),
        utf16(&format!("{ralphrc}SANDBOX_PROVIDER=docker\n")),
    )
    .unwrap();
    scratch.script(&[json!([work(), {"tick": ".ralph/fix_plan.md"}, answer(true)])]);
    scratch.run("ralph").exits(1).says(".ralphrc, line 5: this asks for a sandbox");
    scratch.write(".ralphrc", ralphrc);
    let ran = scratch.run("ralph --monitor --calls 50 --timeout 30").exits(0);
    let limits = &scratch.events("started")[0]["limits"];
    assert_eq!([&limits["loop_seconds"], &limits["per_hour"]], [1800, 50]);
    ran.says("does not act on PROJECT_NAME, SESSION_CONTINUITY")
        .says("using .ralph/fix_plan.md, and not IMPLEMENTATION_PLAN.md");
    assert!(
        ["--model haiku", "Their goal.", "Their notes."]
            .iter()
            .all(|sent| scratch.call(1).contains(sent))
    );
    assert!(scratch.calls() == 1 && !scratch.has("ran") && !scratch.has(".ralph_config.json"));
}

#[test]
fn a_plan_that_notepad_misnamed_is_not_passed_over() {
    let scratch = Scratch::plain(1, &[]);
    std::fs::rename(scratch.project.join(PLAN), scratch.project.join("@fix_plan.md.txt")).unwrap();
    scratch.run("ralph-loop").exits(1).says("Rename it to @fix_plan.md");
}

#[test]
fn an_import_that_could_not_run_is_refused_and_leaves_nothing() {
    let scratch = Scratch::empty();
    let words = "very ".repeat(80);
    let items: String = (0..5500).map(|n| format!("- It must do {words}thing {n}\n")).collect();
    scratch.write("large.md", &format!("# Shop\n## Features\n{items}"));
    for flags in ["--offline", "--offline --stories"] {
        scratch
            .run(&format!("ralph-import {flags} large.md new/shop"))
            .exits(1)
            .says("larger than the 2 MB");
        assert!(!scratch.has("new"));
    }
}

#[test]
fn an_import_that_fails_while_it_writes_takes_its_folders_back() {
    let scratch = Scratch::empty();
    scratch.write("spec.md", "# Shop\n## Features\n- It must list the goods\n");
    // The plan's folder cannot be made, after `tasks/` has been.
    scratch.write("shop/scripts", "a file");
    scratch.run("ralph-import --offline --stories spec.md shop").exits(1);
    assert!(!scratch.has("shop/tasks") && scratch.has("shop/scripts"));

    std::fs::create_dir_all(scratch.home.join(".ralph/templates/gitignore")).unwrap();
    scratch.run("ralph-import --offline --stories spec.md new/shop").exits(1).says("gitignore");
    assert!(!scratch.has("new"));
}
