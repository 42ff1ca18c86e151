//! Where the rules are unsure, the plan does not quote the document, and has the agent read it.

use super::*;

/// The criteria of the task that has the agent decide what is put off.
fn to_decide(source: &str) -> String {
    let tasks = draft(source).unwrap().tasks;
    let decides = |task: &DraftTask| !task.optional && task.title.starts_with("Decide ");
    tasks.into_iter().filter(decides).flat_map(|task| task.criteria).collect()
}

#[test]
fn a_task_with_a_hint_that_it_is_put_off_is_optional_and_the_agent_decides() {
    for (rest, name) in [
        ("- Sync log, once stable (deferred per D-15 of May)\n", "Sync log"),
        ("- [P2: not built yet] Fraud checks\n", "Fraud checks"),
        ("- 导出报表 - 扩展功能，时间允许再实现\n", "导出报表"),
        ("### Editor\nThese belong to a later release.\n- Colours\n", "Editor"),
    ] {
        let source = format!("{FOUR}{rest}");
        assert!(tasks(&source)[4].starts_with('?'), "{rest}");
        assert!(to_decide(&source).contains(name), "{rest}");
        assert!(draft(&source).unwrap().account().concat().contains("May be deferred"), "{rest}");
    }
    assert_eq!(to_decide(&format!("{FOUR}## Future\n- Sync\n")), "");
    for remark in ["Phones are out of scope for now, says Ann.", "本期只做网页，暂不做移动端。"]
    {
        assert_eq!(
            tasks(&format!("## Features\n{remark}\n- Add\n- List\n")),
            ["Add", "List"],
            "{remark}"
        );
    }
}

#[test]
fn a_criterion_with_a_hint_is_left_out_and_its_task_stays_required() {
    let rest = later::THE_REST;
    assert_eq!(
        after_four(
            "### Bell\n- Rings\n- Works offline (future PWA)\n- Tones:\n  - horn\n  - gong, if time permits\n"
        ),
        [format!("Bell <Rings> <Tones: horn> <{rest}>")]
    );
    for title in ["Create, edit; (future) charts", "Quotas (future: higher for teams)"] {
        assert_eq!(after_four(&format!("- {title}\n")), [format!("{title} <{rest}>")]);
    }
}

#[test]
fn a_story_keeps_a_criterion_with_a_hint() {
    let found = after_four("### Story 1: Bell\n- Works offline (future PWA)\n");
    assert_eq!(
        found,
        [format!("Story 1: Bell <Works offline (future PWA)> <{}>", later::THE_REST)]
    );
}

const VISION: &str =
    "## Features\n### Chat\n- Plain text\n- Suggested meeting points\n### Map\n- Nearby kilns\n";
const MVP: &str = "## Roadmap\n### Phase 1: MVP\n- Sign-up form\n- Text chat\n- Kiln map\n";

#[test]
fn features_that_go_beyond_the_first_release_give_way_to_its_list() {
    let source = format!(
        "{VISION}{MVP}### Future enhancements\n- Suggested meeting places\n- Nearby kilns by bus\n"
    );
    assert_eq!(
        tasks(&source),
        [
            "Sign-up form",
            "Text chat",
            "Kiln map",
            "Read \"Features\"",
            "? Suggested meeting places",
            "? Nearby kilns by bus"
        ]
    );
    assert!(draft(&source).unwrap().account().concat().contains("describe later releases too"));
    let within = format!("{VISION}{MVP}### Future enhancements\n- Suggested meeting places\n");
    assert!(tasks(&within)[0].starts_with("Chat <Plain text> <Suggested meeting points>"));
}

#[test]
fn in_a_long_document_the_agent_decides_about_a_phase_that_only_follows_the_mvp() {
    let background = format!("## Background\n{}\n", "Potters forget their firings. ".repeat(12));
    let with = |phase: &str| format!("{background}{FOUR}{MVP}### {phase}\n- Voice calls\n");
    assert!(to_decide(&with("Phase 2: Voice")).contains("\"Phase 2: Voice\""));
    assert_eq!(to_decide(&with("Phase 2 (post-MVP)")), "");
    assert_eq!(to_decide(&with("v2")), "");
}

#[test]
fn a_further_phase_is_not_filed_under_the_features_that_it_resembles() {
    let roadmap = |mark: &str| {
        format!(
            "## Roadmap\n### Week 1: MVP\n- Add notes\n### Week 2\n- {mark}Find notes by voice\n"
        )
    };
    let features = FOUR.replace("- Find notes", "- Find notes\n  - By tag");
    let found = tasks(&format!("{features}{}", roadmap("")));
    assert_eq!(found[2..], ["Find notes <By tag>", "Tag notes", "Read \"Week 2\""]);
    assert_eq!(tasks(&format!("{features}{}", roadmap("[ ] ")))[4..], ["Find notes by voice"]);
}

#[test]
fn a_list_that_has_lost_its_shape_is_read_and_not_quoted() {
    for list in [
        "Login\n\nA form\n\nSubjects\n\nA table\n\nQuizzes\n\n- A timer\n",
        "- Points:\n- Shown at once\n- Streaks:\n- Counted daily\n",
        "What it does: Builds a graph.\n\nHow it works: Parses files.\n",
    ] {
        assert_eq!(tasks(&format!("## Features\n{list}")), ["Read \"Features\""], "{list}");
    }
}

#[test]
fn requirements_that_no_task_has_and_a_large_design_are_read() {
    let prose =
        "Loops get called in batches, weighed, compared across cohorts, exported. ".repeat(4);
    assert_eq!(
        after_four(&format!("## Functional requirements\n{prose}\n\n- Unit tests\n")),
        ["Unit tests", "Read \"Functional requirements\""]
    );
    let routes = "- Route serving glazes\n".repeat(20);
    assert_eq!(after_four(&format!("## Architecture\n{routes}")), ["Read \"Architecture\""]);
}

#[test]
fn the_agent_plans_a_document_that_the_rules_could_not_read() {
    let planning = reading::of_document().title;
    let headings = "## Features\n- Overview\n- Problem statement\n- Timeline\n";
    assert!(tasks(headings).len() == 1 && tasks(headings)[0].starts_with(&planning));
    assert_eq!(tasks("## Features\n- Overview\n- Approvals\n- Timeline\n").len(), 3);
    let long = format!("## Background\n{}\n## Features\n- Add\n", "Potters forget. ".repeat(100));
    let found = tasks(&long);
    assert!(found[0].starts_with(&planning) && found[1] == "Add");
}

#[test]
fn a_task_that_has_the_agent_read_says_what_to_build_and_what_to_leave() {
    let later = "### Future enhancements\n- Suggested meeting places\n- Nearby kilns by bus\n";
    for (source, name, criteria) in [
        (
            format!("{FOUR}## Kiln alarm\n- It must ring when hot\n"),
            "Kiln alarm",
            [
                "The software does all that the section \"Kiln alarm\" of the requirements asks of it now",
                "What a section only explains, puts off or leaves to people needs no work",
            ],
        ),
        (
            format!("{FOUR}## Roadmap\n### Week 1\n- Write stylesheets\n"),
            "Week 1",
            [
                "The code, tests and documentation that \"Week 1\" lists exist, or later work has replaced them",
                "What the requirements leave for a later release, or to people, needs no work, even if that is the whole phase",
            ],
        ),
        (
            format!("{VISION}{MVP}{later}"),
            "Features",
            [
                "Each feature in \"Features\" that \"Phase 1: MVP\" has, or that no later release has, works as it is described there",
                "All that \"Phase 1: MVP\" lists is there, and nothing that the requirements leave for later",
            ],
        ),
    ] {
        let title = format!("Read \"{name}\" in the requirements, and build what is missing");
        let task = draft(&source).unwrap().tasks.into_iter().find(|it| it.title == title).unwrap();
        assert!(!task.optional && !task.done, "{name}");
        assert_eq!(task.criteria, criteria);
    }
}
