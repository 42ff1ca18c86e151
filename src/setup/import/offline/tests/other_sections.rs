//! What becomes of the sections beside a document's requirements.

use super::*;

/// The criteria of the plan's last check.
fn checked_last(rest: &str) -> String {
    let tasks = draft(&format!("{FOUR}{rest}")).unwrap().tasks;
    tasks.into_iter().filter(is_the_last_check).flat_map(|task| task.criteria).collect()
}

#[test]
fn a_section_that_specifies_what_no_task_covers_gets_a_task() {
    let behaviour = "## Kiln alarm\n- The owner can silence the bell\n- A lamp shows the heat\n";
    assert_eq!(
        after_four(behaviour),
        [
            "Meet what \"Kiln alarm\" asks for <The owner can silence the bell> <A lamp shows the heat>"
        ]
    );
    assert_eq!(
        after_four("## Admin pages\n- Table of banned potters\n- Chart of daily firings\n").len(),
        1
    );
    for rest in [
        "## Running costs\n- Two rented servers monthly\n- One paid designer yearly\n",
        "## Recap\n- Users can add notes\n- Users can tag notes\n",
        "## Daily life\n- Persona: Ann can throw pots\n- Persona: Bob can glaze cups\n",
        "## Kiln alarm\n- [x] The owner can silence the bell\n- A lamp shows the heat (future)\n",
    ] {
        assert!(!after_four(rest).concat().contains("Meet"), "{rest}");
    }
}

#[test]
fn a_section_with_a_name_of_its_own_is_work_even_as_prose() {
    assert_eq!(
        after_four("## Languages\nEnglish and Welsh menus.\n"),
        ["Meet what \"Languages\" asks for <English and Welsh menus.>"]
    );
    assert_eq!(
        after_four("## Kiln\n### Heat\n**Acceptance criteria:**\n- Slowly\n"),
        ["Heat <Slowly>"]
    );
    assert_eq!(after_four("## Edge cases\n- Power fails: ring\n").len(), 1);
    assert_eq!(after_four("## Edge cases\n- What if power fails?\n"), [""; 0]);
}

#[test]
fn the_last_task_checks_the_design_which_is_context_too() {
    for heading in ["Architecture", "Data model", "User flows", "技术选型"] {
        let rest = format!("## {heading}\n- A relay server forwards changes\n");
        assert_eq!(after_four(&rest), [""; 0], "{heading}");
        assert!(checked_last(&rest).contains(&format!("\"{heading}\"")), "{heading}");
        let draft = draft(&format!("{FOUR}{rest}")).unwrap();
        assert!(draft.prompt("").contains("relay server"), "{heading}");
        assert_eq!(
            draft.account(),
            [format!("Kept as context, and checked by the last task: {heading}")]
        );
    }
    assert!(
        checked_last("## Data model\n```sql\ncreate table pots;\n```\n").contains("Data model")
    );
    assert_eq!(draft("## Features\n- Add\n## Architecture\n- Rust\n").unwrap().tasks.len(), 1);
    assert_eq!(
        checked_last("## Future\n### Architecture\n- A relay server must forward changes\n"),
        ""
    );
}

#[test]
fn background_and_what_is_put_off_or_built_get_no_task_and_no_check() {
    for heading in [
        "Technical risks",
        "Current architecture",
        "Narrative",
        "Key differentiators",
        "Target audience & use cases",
        "Success metrics (post-launch)",
        "Already built",
        "What this is not",
        "Potential enhancements",
        "Open questions\n### Product features",
        "Appendix\n### Stories",
        "用户分析",
        "Not now",
        "Wishlist",
        "Won't fix",
        "What could go wrong",
        "后期规划",
    ] {
        let rest = format!("## {heading}\n- A relay server forwards changes\n");
        assert!(after_four(&rest).iter().all(|it| it.starts_with(['?', 'x'])), "{heading}");
        assert_eq!(checked_last(&rest), "", "{heading}");
    }
    assert_eq!(checked_last("## Kiln\nVersion: 1.0\n"), "");
}

#[test]
fn a_schedule_that_sets_the_project_up_goes_first() {
    let found = tasks(&format!("{FOUR}## Development process\n1. Set up the repository\n"));
    assert_eq!(found[0], "Set up the repository");
}

#[test]
fn the_last_task_checks_a_schedule_and_a_long_opening() {
    assert!(
        checked_last("## Milestones\n1. Write the user guide\n").contains("\"Milestones\" plans")
    );
    let paragraph =
        "It is an app that sits in the menu bar and looks like any other menu there.\n\n";
    let last = |opening: &str| draft(&format!("{opening}{FOUR}")).unwrap().tasks.pop().unwrap();
    assert!(last(&paragraph.repeat(2)).criteria[0].contains("opening paragraphs"));
    assert!(!is_the_last_check(&last(paragraph)));
}

#[test]
fn a_section_with_its_own_criteria_is_a_feature_whatever_its_name() {
    let rest = "## Glazing flow\n### Requirements\n- Dips\n### Acceptance\n- Shines\n";
    assert_eq!(after_four(rest), ["Glazing flow <Dips> <Shines>"]);
}

#[test]
fn a_design_among_the_requirements_is_checked_last_and_an_example_is_no_task() {
    assert!(
        checked_last("### Technical requirements\n- Rust\n").contains("Technical requirements")
    );
    assert_eq!(after_four("### Examples\n- 2.0.0 rewrites it all\n"), [""; 0]);
}

#[test]
fn milestones_with_ticks_say_what_is_left() {
    assert_eq!(
        after_four("## Milestones\n1. ✅ Kiln timer\n2. Write the manual\n"),
        ["x Kiln timer", "Write the manual"]
    );
}

#[test]
fn a_sentence_or_a_tag_may_set_a_section_aside() {
    assert_eq!(
        after_four("## Boundaries\nThe following are not within the scope:\n- Phone apps\n"),
        [""; 0]
    );
    assert_eq!(after_four("## Shop (Future Scope Placeholder)\n- Sell pots\n"), ["? Sell pots"]);
}

#[test]
fn the_account_names_each_section_that_was_only_taken_for_work() {
    for features in [FOUR, "## Features\n- Add\n"] {
        let draft = draft(&format!("{features}## Odds and ends\n- Native phone app\n")).unwrap();
        assert_eq!(
            draft.account(),
            ["Taken as work, so delete their tasks if they are not: Odds and ends"]
        );
    }
}

#[test]
fn a_feature_may_have_the_name_of_background_or_of_work_that_is_done_or_put_off() {
    for rest in [
        "## Visit history\n- The app must show past appointments\n",
        "## Completed tasks\n- Strike finished chores through\n",
        "### Wishlist\n- Keeps wanted glazes\n",
        "### Save for later\n- Keeps the basket\n",
    ] {
        let found = after_four(rest);
        assert!(found.len() == 1 && !found[0].starts_with(['?', 'x']), "{rest}");
    }
}
