//! What proves a task: its tests, and its own gate.

use serde_json::{Value, json};

use crate::modes::*;
use crate::scratch::*;

/// Gives the first task this gate.
fn with_own_gate(mode: Mode, project: ModeProject, gate: &str) -> ModeProject {
    let plan = project.read(mode.plan());
    let edited = match mode {
        Mode::Checklist => plan.replacen('\n', &format!("\n  - gate: `{gate}`\n"), 1),
        _ => {
            let mut stories: Value = plan.parse().unwrap();
            stories[0]["gate"] = gate.into();
            format!("{stories:#}\n")
        }
    };
    project.write(mode.plan(), &edited);
    project.commit();
    project
}

#[test]
fn a_tasks_proof_is_the_tests_that_fail_without_its_code() {
    in_each_mode(|mode| {
        let calls =
            ["echo 3 >shop/total", "echo 5 | tee shop/vat >tests/vat", "cp shop/spare tests/"];
        let files = [&RED_SHOP[..], &[("shop/spare", "1")]].concat();
        let project = mode.project(3, shop_settings(), &calls).with_shop(&files);
        project.run_loop("").exits(0);
        assert_eq!(project.proofs(), json!([["total"], ["vat"], []]));
        assert_eq!(column(&project.report()["tasks"], "proof"), project.proofs());
        let report = project.run("ralph report").text;
        assert_has(report.split("## Tasks that no test proves").nth(1).unwrap(), &["Part 3 |"]);
    });
}

#[test]
fn with_require_proof_a_task_stays_open_until_it_has_some() {
    in_each_mode(|mode| {
        let calls = ["echo 5 >shop/vat", "echo 5 >tests/vat"];
        let project = mode.project(1, shop_settings(), &calls).with_shop(&GREEN_SHOP);
        project.run_loop("--require-proof -m 1").exits(4);
        assert_eq!(project.status()["tasks"]["open"], 1);
        project.run_loop("--require-proof --resume").exits(0);
        assert_eq!((project.calls(), project.proofs()), (2, json!([["vat"]])));
    });
}

#[test]
fn a_tasks_own_gate_must_pass_and_cannot_be_edited_away() {
    in_each_mode(|mode| {
        let remove_gate = format!("grep -v gate {0} >../plan; cp ../plan {0}", mode.plan());
        let calls = ["", &remove_gate, "touch export.txt"];
        let project = with_own_gate(mode, mode.project(1, json!({}), &calls), "test -f export.txt");
        project.run_loop("").exits(0);
        assert_has(&project.call(3), &["Part 1: `test -f export.txt`"]);
        assert_eq!((project.calls(), project.proofs()), (3, json!([["test -f export.txt"]])));
    });
}

#[test]
fn a_tasks_gate_follows_it_through_a_rewording_and_its_script_is_rechecked() {
    let reword =
        "printf -- '- [ ] Part 1 of it\\n- [ ] Part 2\\n' >@fix_plan.md; echo true >export.sh";
    let project = Mode::Checklist.project(2, json!({}), &[reword]);
    project.write("export.sh", "test -f export.txt\n");
    let project = with_own_gate(Mode::Checklist, project, "sh export.sh");
    project.run_loop("-m 2").exits(4).prints("FAILED sh export.sh");
    assert_eq!(project.status()["tasks"]["open"], 2);
}

#[test]
fn a_gate_that_the_agent_writes_into_the_plan_is_never_run() {
    in_modes(&[Mode::Checklist, Mode::Story], |mode| {
        let plan = match mode {
            Mode::Checklist => "- [ ] Part 1\n- [ ] Part 2\n  - gate: `touch ../ran`\n".to_owned(),
            _ => json!([{"id": "S1", "title": "Part 1"}, {"id": "S2", "title": "Part 2", "gate": "touch ../ran"}]).to_string(),
        };
        let project = mode.project(1, json!({}), &[&format!("cp ../plan {}", mode.plan()), ""]);
        write_file(&project.outside("plan"), &plan);
        project.run_loop("-m 1").exits(4).prints("Ralph does not run it");
        project.run_loop("").exits(0);
        assert_eq!((project.outside("ran").exists(), project.proofs()), (false, json!([[], []])));
    });
}
