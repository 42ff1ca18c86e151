use proptest::prelude::*;

use super::*;
use crate::testing::{seeded, stories};

fn files(json: &str) -> PlanFiles {
    PlanFiles::of(vec![("prd.json".to_owned(), json.into())])
}

fn text(files: &PlanFiles) -> &str {
    str::from_utf8(&files.0[0].1).unwrap()
}

fn ready(plan: &Plan) -> String {
    plan.ready().iter().map(|task| &*task.id).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_name_for_the_list_the_flag_and_the_dependencies_is_read() {
    for list in ["userStories", "tasks", "stories", "features", "items", "units", "user_stories"] {
        for (done, open) in [
            (r#""passes": true"#, r#""passes": false"#),
            (r#""passed": true"#, r#""passed": null"#),
            (r#""completed": "2026-02-09", "complete": 1"#, r#""complete": 0"#),
            (r#""status": "Completed""#, r#""status": "in_progress""#),
            (r#""status": "done", "passes": true"#, r#""status": "active", "passes": true"#),
        ] {
            for needs in ["dependencies", "dependsOn", "depends_on", "deps", "blockedBy"] {
                let plan = stories(&format!(
                    r#"{{"gates": [{{"name": "a"}}], "{list}": [{{"id": 1, "title": "A", {done}}},
                    {{"id": "2", "title": "B", {open}, "{needs}": [1]}}, {{"title": "C", "{needs}": 2}}]}}"#
                ));
                assert_eq!((plan.tally().done, &*ready(&plan)), (1, "2"), "{list} {done} {needs}");
            }
        }
    }
}

#[test]
fn the_lowest_priority_number_goes_first_and_the_file_breaks_ties() {
    let plan = stories(
        r#"[{"title": "a"}, {"title": "b", "priority": 10}, {"title": "c", "priority": "low"},
        {"title": "d", "priority": "P0"}, {"title": "e", "priority": "high"}, {"title": "f", "priority": 1}]"#,
    );
    assert_eq!(ready(&plan), "4 5 6 3 2 1");
}

#[test]
fn a_priority_that_is_no_number_or_level_is_refused_but_a_stored_copy_still_opens() {
    let with = |priority: &str, done: bool| {
        files(&format!(
            r#"[{{"id": "A", "title": "a", "passes": {done}, "priority": {priority}}}]"#
        ))
    };
    for priority in [r#""NaN""#, r#""inf""#, r#""n/a""#, r#""P""#, "1e999", "true", "[1]", "{}"] {
        let error = Plan::from_files(&with(priority, false), false).unwrap_err().to_string();
        assert!(error.contains("line 1: the priority of story A is"), "{error}");
        assert!(Plan::from_files(&with(priority, true), false).is_ok());
        assert_eq!(Plan::from_stored_copy(&with(priority, false).pack(), &[]).tasks.len(), 1);
        assert!(audit(&with("1", false), Some(&with(priority, false))).rejected.is_some());
    }
    for (priority, number) in [
        ("null", None),
        (r#""""#, None),
        (r#""-2.5""#, Some(-2.5)),
        (r#""P1 - for launch""#, Some(1.0)),
        (r#""Must-have""#, Some(1.0)),
        (r#""Low (later)""#, Some(3.0)),
        (r#""高优先级""#, Some(1.0)),
        (r#""P1/High""#, Some(1.0)),
        (r#""Won't have""#, Some(4.0)),
    ] {
        let plan = Plan::from_files(&with(priority, false), false).unwrap();
        assert_eq!(plan.tasks[0].story.as_ref().unwrap().priority, number, "{priority}");
    }
}

#[test]
fn a_heading_with_no_box_can_be_ticked_whatever_its_title_holds() {
    let marked = |heading: &str| {
        let text = format!("### Task 1: Read\n- [x] open it\n\n{heading}\n");
        let files = PlanFiles::of(vec![("plan.md".to_owned(), text.into())]);
        let task = files.read().unwrap().tasks[1].reference();
        (files.marked(std::slice::from_ref(&task)).map(|it| it.read().unwrap()), task)
    };
    for title in ["Update `README.md`", "Split a | b", "Handle args[0]", "**Tidy** up"] {
        let (plan, task) = marked(&format!("### Task 2: {title}"));
        assert!(plan.unwrap().find(&task).is_some_and(|task| task.done), "{title}");
    }
    let error = marked("Task 2: Underlined\n---").0.unwrap_err().to_string();
    assert!(error.contains("line 4: Ralph cannot tick"), "{error}");
}

#[test]
fn the_stacks_checks_are_gates_and_its_other_commands_are_not() {
    let plan = stories(
        r#"{"techStack": {"commands": {"start": "a", "test": "t", "build": "", "lint": "l"}},
        "gates": [{"name": "n", "run": "g"}], "qualityChecks": ["All is well"], "tasks": []}"#,
    );
    let metadata = plan.metadata.unwrap();
    let runs = |gates: &[Gate]| gates.iter().map(|gate| gate.run.clone()).collect::<Vec<_>>();
    assert_eq!(runs(&metadata.gates), ["l", "t", "g"]);
    assert_eq!(runs(&metadata.possible_gates), ["All is well"]);
}

#[test]
fn an_invalid_plan_is_refused_with_its_cause() {
    let story = |id, needs| format!(r#"{{"id": "{id}", "title": "T", "deps": [{needs}]}}"#);
    let list = |items: &[String]| format!("[\n{}]", items.join(",\n"));
    for (json, problem) in [
        (
            list(&[story("a", "'b'"), story("b", "'c'"), story("c", "'b'")]),
            "cycle: b needs c needs b",
        ),
        (list(&[story("a", "'a'")]), "cycle: a needs a"),
        (
            list(&[story("a", ""), story("b", "'z'")]),
            "line 3: b depends on z, which is the id of no",
        ),
        (list(&[story("a", ""), story("a", ""), story("b", "'a'")]), "more than one story"),
        ("[{\"id\": 1}]".to_owned(), "story 1 has no title"),
        ("[{\"title\": \"a\"},\n...]".to_owned(), "line 2: this is not valid JSON"),
        (" ".to_owned(), "empty"),
        ("[\0]\0".to_owned(), "Save it as UTF-8"),
        (r#"{"prd": {"features": [{"name": "a"}]}}"#.to_owned(), "no list of stories"),
    ] {
        let error = files(&json).read().unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
    assert_eq!(ready(&stories(&list(&[story("a", ""), story("a", "")]))), "a a#2");
}

#[test]
fn a_story_is_marked_done_in_the_style_of_its_file() {
    for (flags, other, marked) in [
        (r#", "status": "pending""#, "", r#", "status": "completed""#),
        (r#", "status": "TODO""#, "", r#", "status": "DONE""#),
        (r#", "status": "open""#, r#", "status": "closed""#, r#", "status": "closed""#),
        (r#", "passes": "false", "state": null"#, "", r#", "passes": "true", "state": "done""#),
        ("", r#", "Complete": false"#, r#", "Complete": true"#),
        ("", "", r#", "passes": true"#),
    ] {
        let json = |flags| format!(r#"[{{"title": "A"{flags}}}, {{"title": "B"{other}}}]"#);
        let first = TaskRef { id: "1".to_owned(), title: "A".to_owned() };
        assert_eq!(text(&files(&json(flags)).marked(&[first]).unwrap()), json(marked));
    }
}

fn queue(modules: &str) -> PlanFiles {
    let name = format!(".ralph/{QUEUE}");
    let tasks = |file| (file, br#"{"tasks": [{"title": "T", "status": "pending"}]}"#.to_vec());
    let rest = files_in_queue(&name, modules.as_bytes()).unwrap().into_iter().map(tasks);
    PlanFiles::of([(name.clone(), modules.into())].into_iter().chain(rest).collect())
}

#[test]
fn modules_become_ready_layer_by_layer_and_are_marked_done() {
    let mut files = queue(
        r#"{"modules": [{"name": "ui", "dependencies": ["api"]}, "docs", {"name": "api"},
        {"name": "core", "foundation": true, "status": "pending"}]}"#,
    );
    assert_eq!(PlanFiles::unpack(&files.pack()).as_ref(), Some(&files));
    for layer in ["core/1", "docs/1 api/1", "ui/1", ""] {
        let plan = files.read().unwrap();
        assert_eq!(ready(&plan), layer);
        files =
            files.marked(&plan.ready().iter().map(|t| t.reference()).collect::<Vec<_>>()).unwrap();
    }
    assert!(text(&files).contains(r#""status": "completed""#));
    for (modules, problem) in [
        (r#"[{"name": "a", "deps": "b"}, {"name": "b", "deps": "a"}]"#, "module b needs module a"),
        (r#"[{"name": "a", "deps": "c"}]"#, "a depends on c, which is not in the queue"),
    ] {
        assert!(queue(modules).read().unwrap_err().to_string().contains(problem), "{modules}");
    }
}

#[test]
fn an_agent_may_add_to_the_plan_but_neither_finish_nor_weaken_it() {
    let before = r#"{"techStack": {"commands": {"test": "t"}}, "tasks": [
        {"id": "a", "title": "A", "steps": ["x"], "status": "open", "notes": ""}, {"id": "b", "title": "B", "passes": true}]}"#;
    let edit = |from, to| audit(&files(before), Some(&files(&before.replace(from, to))));
    let flagged = edit(r#""open", "notes": """#, r#""done", "notes": "n""#);
    assert_eq!((&*flagged.flagged[0].id, &flagged.rejected), ("a", &None));
    assert_eq!(text(&flagged.files), before.replace(r#""notes": """#, r#""notes": "n""#));
    let added = edit("true}", r#"true}, {"title": "C", "passes": true}"#);
    assert_eq!(ready(&added.files.read().unwrap()), "a 3");
    for (from, to, why) in [
        (r#"["x"]"#, "[]", "a lost a criterion"),
        (r#""A""#, r#""Easy""#, "a was deleted or renamed"),
        (r#""t""#, r#""true""#, "its gates changed"),
        ("true}", "false}", "b was reopened"),
        ("]}", "", "it could no longer be read"),
    ] {
        let audit = edit(from, to);
        assert_eq!((audit.rejected.as_deref(), text(&audit.files)), (Some(why), before));
    }
}

fn saved_as(encoding: usize, text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => encoding_rs::GBK.encode(text).0.into_owned(),
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn marking_a_task_changes_only_its_own_bytes(
        items in prop::collection::vec((
            r#"([a-z ]|读取配置|\\"passes\\": false|\\u00e9|\\n|\}){0,6}"#,
            prop::sample::select(&["", " ", "\t", "\r\n  ", "\n", " /* false */ "][..]),
            any::<bool>(),
        ), 1..6),
        (key, open, done) in prop::sample::select(&[
            ("passes", "false", "true"), ("status", "\"pending\"", "\"completed\""), ("done", "0", "1"),
        ][..]),
        chosen in any::<prop::sample::Index>(),
        encoding in 0..5_usize,
    ) {
        let chosen = chosen.index(items.len());
        let write = |is_marked: bool| {
            let item = |(place, (words, gap, is_done)): (usize, &(String, &str, bool))| {
                let flag = if *is_done || (is_marked && place == chosen) { done } else { open };
                format!(r#"{{{gap}"title":{gap}"解析日志的任务{words}","cost": 1.50,{gap}"{key}"{gap}:{gap}{flag}{gap}}}"#)
            };
            let items: Vec<_> = items.iter().enumerate().map(item).collect();
            let json = format!(r#"{{"{key}": {open}, "tasks": [{}]}}"#, items.join(","));
            PlanFiles::of(vec![("prd.json".to_owned(), saved_as(encoding, &json))])
        };
        let task = write(false).read().unwrap().tasks[chosen].reference();
        prop_assert_eq!(write(false).marked(&[task]).unwrap(), write(true));
        prop_assert_eq!(audit(&write(false), Some(&write(true))).files, write(false));
    }
}

/// Work that grew with the square of the number of stories would take many minutes here.
#[test]
fn every_story_of_a_large_plan_can_be_flagged_taken_back_and_marked() {
    const STORIES: usize = 10_000;
    let files = |passes: bool| {
        let story = |n| serde_json::json!({"id": n, "title": "Part", "passes": passes});
        let stories: serde_json::Value = (0..STORIES).map(story).collect();
        PlanFiles::of(vec![("prd.json".to_owned(), stories.to_string().into_bytes())])
    };
    let (open, done) = (files(false), files(true));
    let audited = audit(&open, Some(&done));
    assert!(audited.flagged.len() == STORIES && audited.files == open);
    assert!(open.marked(&audited.flagged).unwrap() == done);
}
