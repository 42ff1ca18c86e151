//! Task Master and OpenSpec make a plan, Ralph finishes it, and they still read it.

use serde_json::{Value, json};

use crate::project::{Project, bash, finish, write};

fn json_in(output: &str) -> Value {
    let from_brace = &output[output.find("{\n").unwrap_or_else(|| panic!("{output}"))..];
    serde_json::Deserializer::from_str(from_brace).into_iter().next().unwrap().unwrap()
}

#[test]
fn task_master() {
    let calls = ["a.txt", "b.txt"].map(|name| json!([write(name, "written\n"), finish(true)]));
    let project = Project::empty(&calls).with_env(&["TASKMASTER_SKIP_AUTO_UPDATE=1"]);
    let task_master = |args: &str| {
        project.run(&["task-master"].into_iter().chain(args.split(' ')).collect::<Vec<_>>(), 0)
    };
    project.git("init -q");
    task_master("init --yes --skip-install --rules claude");
    // Only a model would write the first list.
    project.write(".taskmaster/tasks/tasks.json", r#"{"master": {"tasks": [], "metadata": {}}}"#);
    for args in [
        "add-task --title Other --description Other",
        "add-tag sums",
        "use-tag sums",
        "add-task --title Parse --description Logs --details SEMICOLONS",
        "add-subtask --parent 1 --title Header",
        "add-task --title Print --description Totals --dependencies 1",
    ] {
        task_master(args);
    }
    project.git("add -A");
    project.git("commit -qm Plan");
    assert!(project.run(&["ralph-loop"], 0).contains("open tasks under master"));
    assert!(project.requests()[0].to_string().contains("SEMICOLONS"));
    let listed = json_in(&task_master("list --with-subtasks --format json"));
    let states = ["/tasks/0/status", "/tasks/0/subtasks/0/status", "/tasks/1/status"];
    assert_eq!(states.map(|path| listed.pointer(path)), [Some(&json!("done")); 3]);
    assert_eq!(
        json_in(&task_master("list --tag master --format json"))["tasks"][0]["status"],
        "pending"
    );
}

#[test]
fn openspec() {
    let plan = "openspec/changes/add-theme/tasks.md";
    let call = json!([
        write("a.txt", "${cwd}\n"),
        bash(&format!("sed -i '0,/\\[ \\]/s//[x]/' {plan}")),
        finish(true)
    ]);
    let project = Project::empty(&[call.clone(), call]).with_env(&["OPENSPEC_TELEMETRY=0"]);
    project.git("init -q");
    project.run(&["openspec", "init", "--tools", "none"], 0);
    project.run(&["openspec", "new", "change", "add-theme"], 0);
    project.write("openspec/changes/add-theme/proposal.md", "## Why\n\nA theme.\n");
    project.write(plan, "## 1. Theme\n\n- [ ] 1.1 Save it\n- [ ] 1.2 Load it\n");
    assert!(project.run(&["ralph-loop", "--dry-run"], 0).contains("add-theme/proposal.md"));
    project.run(&["ralph-loop", "--allowed-tools", "Bash(sed *)"], 0);
    let change = &json_in(&project.run(&["openspec", "list", "--json"], 0))["changes"][0];
    assert_eq!((&change["completedTasks"], &change["totalTasks"]), (&json!(2), &json!(2)));
}
