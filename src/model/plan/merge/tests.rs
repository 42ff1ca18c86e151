use super::Editor::{Anyone, User};
use super::*;
use crate::model::plan::{ReadOptions, parse};

fn files(name: &str, bytes: &[u8]) -> PlanFiles {
    let reading = ReadOptions { optional_headings: vec!["optional".to_owned()], tag: None };
    PlanFiles(vec![(name.to_owned(), bytes.to_vec())], reading)
}

fn merge_bytes(name: &str, [base, ours, theirs]: [&[u8]; 3], editor: Editor) -> Merged {
    let [base, ours, theirs] = &[base, ours, theirs].map(|bytes| files(name, bytes));
    let refused_ticks = &BTreeSet::new();
    let edit = Edit { base, ours, theirs, editor, refused_ticks };
    let merged = merge(&edit).unwrap();
    // A kill can come between writing the result and noting that it is written.
    let again = merge(&Edit { ours: &merged.files, ..edit }).unwrap();
    let tasks = |merged: &Merged| -> BTreeSet<_> {
        let plan = Plan::from_files(&merged.files, false).unwrap();
        plan.keyed().map(|(key, task)| (key, task.done)).collect()
    };
    assert_eq!(tasks(&again), tasks(&merged));
    merged
}

/// Returns the merged text, and what was refused.
fn merged(name: &str, versions: [&str; 3], editor: Editor) -> (String, String) {
    let merged = merge_bytes(name, versions.map(str::as_bytes), editor);
    (text::decode(merged.files.first()), merged.refused.join("; "))
}

const BASE: &str = "# Plan\n- [ ] Parse the log\n- [ ] Store each entry\n  - gate: `make store`\n- [ ] Print a table of entries\n";

fn ours() -> String {
    BASE.replacen("[ ]", "[x]", 1)
}

#[test]
fn new_moved_and_reworded_tasks_come_in_beside_the_runs_ticks_and_notes() {
    let ours = ours().replace("log\n", "log (see parser.rs)\n  A note\n") + "- [ ] Fix dates\n";
    let theirs = "# Plan\n- [ ] Print a wide table of entries\n- [ ] Parse the whole log\n- [ ] Check input\n- [ ] Store each entry\n  - gate: `make store`\n";
    let (text, refused) = merged("plan.md", [BASE, &ours, theirs], Anyone);
    let tasks: Vec<_> = parse(&text, &[]).tasks.into_iter().map(|it| (it.title, it.done)).collect();
    let wanted = [
        "Print a wide table of entries",
        "Parse the whole log",
        "Check input",
        "Store each entry",
        "Fix dates",
    ];
    assert_eq!(tasks, wanted.map(|title| (title.to_owned(), title.starts_with("Parse"))));
    assert!(text.contains("whole log\n  A note") && refused.is_empty(), "{text}{refused}");
}

#[test]
fn only_the_user_can_tick_drop_or_weaken_and_a_new_task_comes_in_all_the_same() {
    for (old, new, how) in [
        ("[ ] Print", "[x] Print", "was ticked"),
        ("- [ ] Print a table of entries\n", "", "was removed"),
        ("- [ ] Print", "## Optional\n- [ ] Print", "was made optional"),
        ("  - gate: `make store`\n", "", "lost its gate"),
        ("a table of entries", "entries", "lost a part"),
        (
            "- [ ] Print a table of entries\n",
            "<!--\n- [ ] Print a table of entries\n-->\n",
            "was removed",
        ),
    ] {
        let with_new =
            |plan: &str| plan.replace("# Plan\n", "# Plan\n- [ ] Say hello\n  In French\n");
        let theirs = with_new(&BASE.replace(old, new));
        let (text, refused) = merged("plan.md", [BASE, &ours(), &theirs], Anyone);
        assert_eq!(text, with_new(&ours()), "{how}");
        assert!(refused.contains(how), "{refused}");
        let by_user = (with_new(&ours().replace(old, new)), String::new());
        assert_eq!(merged("plan.md", [BASE, &ours(), &theirs], User), by_user);
    }
}

#[test]
fn an_edit_that_did_not_count_does_not_come_in_with_a_later_one_and_can_be_undone() {
    let dropped =
        BASE.replace("- [ ] Print a table of entries\n", "").replace("[ ] Store", "[x] Store");
    let later = dropped.replace("# Plan", "# The plan");
    assert_eq!(
        merged("plan.md", [&dropped, &ours(), &later], User).0,
        ours().replace("# Plan", "# The plan")
    );

    let finished = BASE.replace("[ ]", "[x]");
    let [base, ours, theirs] =
        &[&*dropped, &finished, BASE].map(|it| files("plan.md", it.as_bytes()));
    let refused_ticks = &BTreeSet::from(["Store each entry".to_owned()]);
    let undone = merge(&Edit { base, ours, theirs, editor: Anyone, refused_ticks });
    let Merged { files, refused_ticks, .. } = undone.unwrap();
    assert_eq!((&files, refused_ticks.len()), (ours, 0));
}

#[test]
fn random_edits_by_anyone_lose_no_task_and_change_no_tick() {
    let mut seed = 7_u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % limit
    };
    for _ in 0..300 {
        let base: Vec<_> = (0..6).map(|number| format!("- [ ] t{number}x")).collect();
        let (mut ours, mut theirs) = (base.clone(), base.clone());
        let finished = below(6);
        ours[finished] = ours[finished].replace("[ ]", "[x]");
        ours.insert(below(7), "- [ ] agents".to_owned());
        for number in 0..below(4) {
            let (from, to) = (below(theirs.len()), below(theirs.len()));
            match below(5) {
                0 => drop(theirs.remove(from)),
                1 => theirs.swap(from, to),
                2 => theirs[from] = theirs[from].replace("[ ] t", "[x] t"),
                3 => theirs.insert(from, ["## Optional", "", "```", "Prose"][below(4)].to_owned()),
                _ => theirs.insert(0, format!("- [ ] n{number}y")),
            }
        }
        let [base, ours, theirs] = [base, ours, theirs].map(|lines| lines.join("\n") + "\n");
        let (text, _) = merged("plan.md", [&base, &ours, &theirs], Anyone);
        let tasks = |plan: &str| -> BTreeSet<_> {
            let tasks = parse(plan, &["optional".to_owned()]).tasks.into_iter();
            tasks.map(|task| (task.title, task.done, task.required || task.done)).collect()
        };
        let new = tasks(&theirs).into_iter().filter(|task| task.0.starts_with('n') && task.2);
        let is_cleared =
            |task: &(String, bool, bool)| task.1 && !tasks(&theirs).iter().any(|it| it.0 == task.0);
        let wanted = tasks(&ours).into_iter().filter(|task| !is_cleared(task)).chain(new).collect();
        assert!(tasks(&text).is_superset(&wanted), "{ours}\n{theirs}\n{text}");
        assert_eq!(tasks(&text).len(), parse(&text, &[]).tasks.len(), "{ours}\n{theirs}\n{text}");
    }
}

#[test]
fn another_task_in_the_place_of_a_finished_one_is_open() {
    for (title, editor) in [("Parse the options", User), ("Parse command lines", Anyone)] {
        let theirs = BASE.replace("Parse the log", title);
        assert_eq!(merged("plan.md", [BASE, &ours(), &theirs], editor), (theirs, String::new()));
    }
}

#[test]
fn the_result_is_saved_as_the_user_saves_the_plan() {
    let windows = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}")
            .replace('\n', "\r\n")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let theirs = windows(&format!("{BASE}- [ ] 导出"));
    let merged = merge_bytes("plan.md", [BASE.as_bytes(), ours().as_bytes(), &theirs], Anyone);
    assert_eq!(merged.files.first(), windows(&(ours() + "- [ ] 导出\n")));
}

const STORIES: &str = r#"{"gates": ["make"], "userStories": [
  {"id": "A", "title": "Parse", "passes": false},
  {"id": "B", "title": "Store", "criteria": ["fast", "safe"], "notes": "", "passes": false},
  {"id": "C", "title": "Print", "passes": false}
]}"#;

fn with_story(plan: &str, id: &str) -> String {
    plan.replace(
        "\n]",
        &format!(",\n  {{\"id\": \"{id}\", \"title\": \"New {id}\", \"passes\": false}}\n]"),
    )
}

#[test]
fn stories_merge_by_id_and_keep_the_agents_notes_and_stories() {
    let by_run = |plan: &str| plan.replacen("false", "true", 1).replace("\"\"", "\"Use SQLite\"");
    let theirs = with_story(&STORIES.replace("Parse", "Read").replace("Print", "Show"), "USERS");
    let ours = with_story(&by_run(STORIES), "AGENTS");
    let wanted = (with_story(&by_run(&theirs), "AGENTS"), String::new());
    assert_eq!(merged("prd.json", [STORIES, &ours, &theirs], Anyone), wanted);
}

#[test]
fn only_the_user_can_tick_drop_or_weaken_a_story() {
    for (old, new, how) in [
        (r#""Print", "passes": false"#, r#""Print", "passes": true"#, "was ticked"),
        (",\n  {\"id\": \"C\", \"title\": \"Print\", \"passes\": false}", "", "was removed"),
        (r#", "safe""#, "", "lost a criterion"),
        (r#"["make"]"#, "[]", "its gates"),
    ] {
        let ours = STORIES.replacen("false", "true", 1);
        let theirs = with_story(&STORIES.replace(old, new), "D");
        let (text, refused) = merged("prd.json", [STORIES, &ours, &theirs], Anyone);
        assert_eq!(text, with_story(&ours, "D"), "{how}");
        assert!(refused.contains(how), "{refused}");
        let by_user = merged("prd.json", [STORIES, &ours, &theirs], User).0;
        assert_eq!(by_user, with_story(&ours.replace(old, new), "D"));

        let later = merged("prd.json", [&theirs, &text, &with_story(&theirs, "E")], User).0;
        let ids = |plan: &str| files("prd.json", plan.as_bytes()).read().unwrap().open().count();
        assert_eq!(ids(&later), 4, "{how}: {later}");
        assert!(later.contains("safe") && later.contains("make"), "{how}: {later}");
    }
}
