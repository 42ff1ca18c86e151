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
    assert_eq!(after_four(behaviour), ["Read \"Kiln alarm\""]);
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
        assert_eq!(after_four(rest).iter().find(|it| !it.starts_with(['?', 'x'])), None, "{rest}");
    }
}

#[test]
fn a_section_with_criteria_or_cases_to_handle_is_work() {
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
fn the_last_task_checks_a_schedule_the_goals_and_whatever_no_task_quotes() {
    assert!(
        checked_last("## Milestones\n1. Write the user guide\n").contains("\"Milestones\" plans")
    );
    assert!(checked_last("## Goals\n- Start in a second\n").contains("meets \"Goals\""));
    assert!(checked_last("## Languages\nEnglish and Welsh.\n").contains("what \"Languages\" asks"));
    let paragraph =
        "It is an app that sits in the menu bar and looks like any other menu there.\n\n";
    let last = |opening: &str| draft(&format!("{opening}{FOUR}")).unwrap().tasks.pop().unwrap();
    assert!(last(&paragraph.repeat(5)).criteria[0].starts_with("Nothing else"));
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
    assert_eq!(
        draft("## Features\n- Add\n## Odds and ends\n- Native phone app\n").unwrap().account(),
        ["Taken as work, so delete their tasks if they are not: Odds and ends"]
    );
    assert_eq!(
        draft(&format!("{FOUR}## Odds and ends\n- It must run on phones\n")).unwrap().account(),
        ["May or may not be work, so a task has the agent read each: Odds and ends"]
    );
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

#[test]
fn a_section_that_may_be_work_is_not_quoted_and_the_agent_reads_it() {
    let short = "- Blue glaze\n- Round lids\n- Thick walls\n";
    let long = short.repeat(2);
    for heading in [
        "Winning strategy",
        "User flows",
        "Technical requirements",
        "Market data sources and feeds",
    ] {
        let rest = format!("## {heading}\n{long}");
        assert_eq!(after_four(&rest), [format!("Read \"{heading}\"")]);
        let draft = draft(&format!("{FOUR}{rest}")).unwrap();
        assert!(!draft.plan().contains("glaze"));
        assert_eq!(
            draft.account(),
            [format!("May or may not be work, so a task has the agent read each: {heading}")]
        );
    }
    assert_eq!(
        after_four(&format!("## Pots\n{short}## Cups\n{short}")),
        ["Read \"Pots\", \"Cups\""]
    );
}

#[test]
fn a_section_that_has_only_code_is_not_lost() {
    let code = "```yaml\nheat: 900\n```\n";
    assert!(tasks(&format!("# Kiln\n## Dials\n{code}"))[0].starts_with("Read \"Dials\""));
    assert_eq!(after_four(&format!("## Security\n{code}")), ["Meet what \"Security\" asks for"]);
}

#[test]
fn work_is_found_under_a_heading_that_has_a_word_of_background() {
    for rest in [
        "## Flow editor\n- Drag boxes about\n",
        "## Example: a bank\n- [ ] Deposit\n- [ ] Withdraw\n- [ ] Transfer\n",
        "## Current issues\n### P0\n- Mend the timer\n### P1\n- Mend the log\n",
        "## Dependencies\n### Switch the parser\n**Acceptance criteria:**\n- It builds\n",
        "### `/users`\n- Lists potters\n",
    ] {
        let found = after_four(rest);
        assert!(!found.is_empty() && !found[0].starts_with(['?', 'x']), "{rest}");
    }
    for rest in [
        "## Business model\n### Paid features\n- Night support\n",
        "## Current state\n### Input features\n- Video upload\n",
    ] {
        assert_eq!(after_four(rest), [""; 0], "{rest}");
    }
}

#[test]
fn where_no_heading_names_the_requirements_each_subject_is_one_task() {
    let walls = "- Thick\n".repeat(21);
    let source = format!(
        "# Kiln\n## Motto\nFire for all.\n## Best practices\n- Wear gloves\n## Invites\nIt must take a code.\n### Expiry\n- One day\n## Walls\n{walls}"
    );
    let found = tasks(&source);
    assert_eq!(found[0], "Invites <It must take a code.> <Expiry: One day>");
    assert!(found.len() == 2 && found[1].starts_with("Walls <Thick>"));
    let with_no_demand = source.replace("It must take a code.", "Only by code.");
    assert_eq!(tasks(&with_no_demand)[0], "Invites <Only by code.> <Expiry: One day>");
    // A long document has room for other things than work.
    let long = source.replace("Fire for all.", &"Fire for all. ".repeat(120));
    assert_eq!(tasks(&long)[..2], [&found[0], "Read \"Walls\""]);
    assert!(tasks(&long.replace("Walls", "Settings page"))[1].starts_with("Settings page <Thick>"));
}
