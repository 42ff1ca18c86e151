//! Documents whose headings and lists are not marked as Markdown marks them.

use super::*;

#[test]
fn plain_text_has_headings_too() {
    for source in [
        "Notes\n\nREQUIREMENTS\n1. Add a note\n2. Export the tasks\n\nOUT OF SCOPE\n1. Sync\n",
        "1. Background\n\nWe lose notes.\n\n2. Features\n\n• Add a\n\nnote\n\n• Export the \
         tasks\n\n3. Out of scope\n\n• Sync\n",
        "Features\n\nAdd a\nnote\nExport the tasks\n\nOut of scope\n\nSync\n",
        "It needs to:\n* Add a note\n* Export the tasks\nNon-goals:\n* Sync\n",
        "Requirements\n------------\n- Add a note\n- Export the tasks\n\nWhat we will not \
         do\n-------------------\n- Sync\n",
    ] {
        assert_eq!(tasks(source), ["Add a note", "Export the tasks"], "{source}");
    }
    assert_eq!(
        tasks("一、功能需求\n1、用户注册\n2、用户登录\n二、非目标\n1、支付\n"),
        ["用户注册", "用户登录"]
    );
}

#[test]
fn plain_text_has_epics_and_lists_with_no_bullets() {
    let source = "Features\n\nEpic 1: Firing\nAll about the kiln.\n\nGauge: It shows the heat:\n\nBlue: cold\n\nWhite: hot\n\n\
        It is on the front page.\n\nAlarm: It rings for:\n\nPower cuts\n\nOpen doors\n";
    assert_eq!(
        tasks(source),
        [
            "Gauge: It shows the heat <Blue: cold> <White: hot> <It is on the front page.>",
            "Alarm: It rings for <Power cuts> <Open doors>"
        ]
    );
    assert_eq!(
        tasks("## Features\nUsers can:\nHeat kilns\nCool kilns\n"),
        ["Heat kilns", "Cool kilns"]
    );
}

#[test]
fn an_exported_or_pasted_document_reads_as_it_looked() {
    assert_eq!(tasks("## 1\\. Features\n\\- Add\n\\- List\n"), ["Add", "List"]);
    assert_eq!(
        tasks("## Features\n1. **Add**\n* quickly\n2. **List**\n"),
        ["Add <quickly>", "List"]
    );
    assert_eq!(
        tasks("Features\nId\tName\tText\nF1\tAdd\tA note\nwith tags\nF2\tList\tAll\n"),
        ["F1 - Add - A note with tags", "F2 - List - All"]
    );
}

#[test]
fn a_bare_name_above_its_description_is_a_feature() {
    let source =
        "Core Features\n\nTimer\n\nWhat it does: It counts.\n\nLog\n\nWhat it does: It records.\n";
    assert_eq!(
        tasks(source),
        ["Timer <What it does: It counts.>", "Log <What it does: It records.>"]
    );
}

#[test]
fn numbers_or_indentation_alone_give_plain_text_its_shape() {
    let numbered = "1. Purpose\n   It helps potters.\n\n2. Features\n   Two of them.\n\n2.1 Timer\nCounts down\n\nRings\n\n\
        2.2 Log\nRecords firings\n\n3. Out of scope\n   Phones\n";
    assert_eq!(tasks(numbered), ["Timer <Counts down> <Rings>", "Log <Records firings>"]);
    let list = "1. Purpose\nIt helps.\n\n2. Features\nIt can:\n1. Heat\n2. Cool\n\nThat is all.\n";
    assert_eq!(tasks(list), ["Heat", "Cool"]);
    let indented = "To do:\n    Timer:\n        Count down.\n    Log:\n        Record firings.\n";
    assert_eq!(tasks(indented), ["Timer <Count down.>", "Log <Record firings.>"]);
}

#[test]
fn the_outer_items_of_an_outline_may_be_its_headings() {
    let source =
        "# Kiln\n- Background\n  - Pots crack\n- Features\n  - Task 1: ✅ Heat\n  - Cool\n";
    assert_eq!(tasks(source), ["x Task 1: Heat", "Cool"]);
}

#[test]
fn a_table_pasted_with_one_cell_on_each_line_is_read_by_its_rows() {
    let source = "Features\nRank\nName\nP0\nHeat\nP0\nCool\nP2\nSync\n";
    assert_eq!(tasks(source), ["P0 - Heat", "P0 - Cool", "P2 - Sync"]);
}

#[test]
fn numbered_sections_are_told_from_the_numbered_lists_inside_them() {
    for (section, feature) in [("", ""), ("", "\t"), ("\t", "")] {
        let source = format!(
            "{section}1. Purpose\nIt helps potters.\n{section}2. Requirements\n{feature}1. Timer\n{feature}• Rings\n\
            {feature}2. Log\n{feature}• Records\n{feature}3. Gauge\n{feature}• Glows\n{section}3. Risks\n• Fire\n{section}4. Out of scope\n• Phones\n"
        );
        assert_eq!(tasks(&source), ["Timer <Rings>", "Log <Records>", "Gauge <Glows>"], "{source}");
    }
}

#[test]
fn among_numbered_headings_a_usual_name_is_only_a_label() {
    let source = "1) Goals\nFewer cracks.\n2) Features\n2.1 Timer\nRequirements\n- Rings\n2.2 Log\nIt records\nIt prints\n";
    assert_eq!(tasks(source), ["Timer <Rings>", "Log <It records> <It prints>"]);
    let source = "Features\n\n1. Timer\nIt rings.\n\nNotes\n- Loud\n\n2. Log\nIt records.\n";
    assert_eq!(tasks(source), ["Timer <It rings.> <Loud>", "Log <It records.>"]);
}

#[test]
fn an_aside_in_plain_text_does_not_take_the_work_after_it_along() {
    assert_eq!(
        tasks("Definitions:\n* A kiln is an oven\n\nTimer requirements:\n* Ring\n"),
        ["Ring"]
    );
    for aside in ["Out of scope:", "Out of scope"] {
        assert_eq!(
            tasks(&format!("Features\n- Add\n\n{aside}\n- Phones\n\nExport\n- Print\n")),
            ["Add", "Print"]
        );
    }
    let source = "Features\n- Add\n\nNon-goals:\n- Phones\n\nKiln Alarm\nIt must ring when hot.\n";
    assert_eq!(tasks(source), ["Add", "Read \"Kiln Alarm\""]);
    assert_eq!(tasks("Features\n- Add\n\nFuture:\n- Sync\n\nPhones:\n- Android\n")[2], "? Android");
}

#[test]
fn lines_that_lost_their_bullets_are_still_the_requirements() {
    let source = "1. Goals\n\nFewer cracks.\n\n2. Features\nKiln Timer\n\nCounts down to zero.\n\nRings.\n\nFiring Log\n\nRecords the heat daily.\n";
    assert_eq!(
        tasks(source),
        ["Kiln Timer <Counts down to zero.> <Rings.>", "Firing Log <Records the heat daily.>"]
    );
    assert_eq!(
        tasks("## Features\nIt must heat.\n\nIt cools.\n\nIt rings.\n"),
        ["It must heat.", "It cools.", "It rings."]
    );
}

#[test]
fn a_story_is_one_task_however_its_fields_are_written() {
    for story in [
        "- ID: US-N\n  Title: Heat\n  Description: As a potter I heat.\n  Acceptance Criteria:\n  - Slowly\n",
        "### ID: US-N\n### Title: Heat\n### Description: As a potter I heat.\n### Acceptance Criteria:\n- Slowly\n",
        "- **ID**: US-N\n- **Title**: Heat\n- **Acceptance criteria**:\n  - Slowly\n",
        "### ID\nUS-N\n### Title\nHeat\n### Description\nAs a potter I heat.\n### Acceptance Criteria\n- Slowly\n",
        "US-N\nTitle: Heat\nAcceptance Criteria:\n- Slowly\n",
        "US-N: Heat\nDescription: As a potter I heat.\nAcceptance Criteria:\n- Slowly\n",
    ] {
        for heading in ["## User stories", "User stories"] {
            let [first, second] = ["US-1", "US-2"].map(|id| story.replace("US-N", id));
            let source = format!("{heading}\n\n{first}\n{second}");
            if heading.starts_with('#') || !story.starts_with('#') {
                assert_eq!(
                    tasks(&source),
                    ["US-1: Heat <Slowly>", "US-2: Heat <Slowly>"],
                    "{source}"
                );
            }
        }
    }
    assert_eq!(
        tasks("## Stories\n| Story | Acceptance criteria |\n|-|-|\n| Heat | Slowly |\n"),
        ["Heat <Slowly>"]
    );
    assert_eq!(
        tasks("## Stories\nEach has:\n- A reason\n### US-1: Heat\n- Slowly\n"),
        ["US-1: Heat <Slowly>"]
    );
}

#[test]
fn a_name_in_bold_stands_apart_from_its_description() {
    assert_eq!(tasks("## Features\n1. **Timer**\n   It rings.\n"), ["Timer: It rings."]);
    assert_eq!(
        tasks("## Features\n**1.1 Timer:**\n- Rings\n\n**1.2 Log:** It records.\n"),
        ["Timer <Rings>", "Log <It records.>"]
    );
}

#[test]
fn a_slip_in_the_marks_changes_nothing() {
    assert_eq!(tasks("## Features\n- Add\n-List\n"), ["Add", "List"]);
    let source = "# Kiln PRD\n## 1. Goals\n- Few cracks\n# 2. Risks\n- Fire\n## 3. Timer\n- Heat\n";
    assert_eq!(tasks(source), ["Heat"]);
}

#[test]
fn underlines_or_emoji_mark_headings() {
    let source = "1. OVERVIEW\n-----------\nIt must help.\n\n2. FEATURES\n-----------\n### 2.1 Timer\n- Rings\n### 2.2 Log\n- Records\n";
    assert_eq!(tasks(source), ["Timer <Rings>", "Log <Records>"]);
    let source = "🚀 Features\n- Add\n🛠 Tech stack\nRust\n🔔 Kiln alarm\n- Ring\n";
    assert_eq!(tasks(source), ["Add", "Ring"]);
}

#[test]
fn a_long_line_goes_on_only_in_a_document_that_is_wrapped() {
    let stories = "Features\nAs a potter, I want to be told when the kiln has cooled enough\nAs a pupil, I want a log\nAs a guest, I look\n";
    let unwrapped = format!("Overview\n{}\n\n{stories}", "It helps. ".repeat(20));
    assert_eq!(tasks(&unwrapped).len(), 3);
    let wrapped = "Features\n- Tell each potter when the kiln has cooled enough, by sending a\nSlack message\n";
    assert!(tasks(wrapped)[0].ends_with("a Slack message"));
}

#[test]
fn an_id_above_its_details_names_a_feature() {
    for source in [
        "Features\n\nF1: Timer\n• Rings\n\nF2: Log\n• Records\n",
        "Features\n\nF1: Timer\nF1.1: Rings\nF2: Log\nF2.1: Records\n",
        "Features\n\nF1 Timer\n\nRings\n\nF2 Log\n\nRecords\n",
        "# Feature 1\nTimer\n\n- Rings\n# Feature 2\nLog\n\n- Records\n",
    ] {
        let found = tasks(source);
        assert!(
            found.len() == 2 && found[0].contains("Timer <") && found[1].ends_with("Records>"),
            "{found:?}"
        );
    }
}

#[test]
fn a_numbered_heading_with_no_text_holds_the_headings_up_to_the_next_number() {
    let source = "## 1. Features\n## Timer\n- Rings\n## Log\n- Records\n## 2. Risks\n- Fire\n";
    assert_eq!(tasks(source), ["Timer <Rings>", "Log <Records>"]);
    assert_eq!(tasks("## 1. Success metrics\n- Many users\n### 2. Features\n- Add\n"), ["Add"]);
}

#[test]
fn what_an_export_leaves_behind_is_not_read() {
    let fenced = "```md\n\\`\\`\\`sh\n# Show them all\n\\`\\`\\`\n```\n";
    assert_eq!(
        tasks(&format!("## Features\n- Add\\\n\n&nbsp;\n{fenced}- List\n")),
        ["Add", "List"]
    );
}

#[test]
fn a_phase_or_a_tagged_line_in_plain_text_takes_only_what_is_its_own() {
    let phases = "Features\n\nTier 1 - MVP\n\nTimer\n- Rings\n\nTier 2 - Extras (optional)\n\nSync\n- Phones\n";
    assert_eq!(tasks(phases), ["Rings", "? Phones"]);
    let tagged = "1. Goals\nFewer cracks.\n2. Features\n2.1 Log in\n\nBy mail\n\nBy phone (optional, phase 2)\n\nAvatar\n\n2.2 Log\nRecords\n";
    assert_eq!(tasks(tagged)[0], "Log in <By mail> <Avatar>");
}

#[test]
fn a_tag_on_the_last_numbered_item_does_not_make_it_a_heading() {
    let source =
        "Requirements\n1. Add\n2. List\n3. Bulk import (future)\n\nSecurity\n1. Encrypt all data\n";
    assert_eq!(tasks(source), ["Add", "List", "? Bulk import (future)", "Encrypt all data"]);
}

#[test]
fn markdown_that_loses_its_marks_halfway_keeps_its_sections() {
    let source = "## 1. Goals\n- Calm\n## 2. Features\n### Feature 1: Timer\n- Rings\n\nFeature 2: Log\n- Records\n\n3. Future Work\n- Sync\n";
    assert_eq!(tasks(source), ["Feature 1: Timer <Rings>", "Feature 2: Log <Records>", "? Sync"]);
    assert_eq!(
        tasks("## 1. Features\n\n1. Add notes\n\n2. List notes\n"),
        ["Add notes", "List notes"]
    );
}

#[test]
fn a_box_with_no_bullet_is_an_item() {
    assert_eq!(tasks("## Features\n[ ] Add\n\n[x] List\n"), ["Add", "x List"]);
}

#[test]
fn a_header_and_an_empty_part_of_a_template_give_no_task() {
    assert_eq!(
        tasks("- Version: 1.0\n- Owner: Ann\n## Features\n- Add\n### Hardware\n(n/a)\n"),
        ["Add"]
    );
}

#[test]
fn a_fence_ends_only_at_marks_as_long_as_its_own_and_may_wrap_the_whole_document() {
    let inner = "## Features\n- Add\n```json\n- code\n```\n- List\n";
    for source in [
        format!("````markdown\n{inner}````\n"),
        format!("```markdown\n{inner}```\n"),
        inner.replace("```json\n", "````\n```\n").replace("```\n- List", "````\n- List"),
        inner.replace("```", "~~~"),
    ] {
        assert_eq!(tasks(&source), ["Add", "List"], "{source}");
    }
    assert_eq!(tasks("## Features\n- Add\n```\n- List\n"), ["Add", "List"]);
}

#[test]
fn a_bold_id_begins_a_requirement_and_ends_the_one_before() {
    let source = "## Features\n**FR-KILN-1:** Remote start (Future)\n- By phone\n\n**FR-KILN-2:** Stop\n- At once\n";
    assert_eq!(
        tasks(source),
        ["? FR-KILN-1: Remote start (Future) <By phone>", "FR-KILN-2: Stop <At once>"]
    );
    let mixed = "## Requirements\n**FR-1:** Log in\n- By badge\n\n**FR-2:** Print\n";
    assert_eq!(tasks(mixed), ["FR-1: Log in <By badge>", "FR-2: Print"]);
}

#[test]
fn a_rank_above_a_list_is_that_of_the_whole_feature() {
    let source = "### Bell\n**Priority: P2 (Nice to have)**\n- Rings\n\n**Stories:**\n- As a potter, I hear it\n";
    assert!(after_four(source).iter().all(|it| it.starts_with('?')));
}

#[test]
fn a_heading_for_what_is_in_and_out_rules_out_only_what_is_out() {
    let source = "## Scope in/out\n### In\n- Add\n### Out\n- Sync\n";
    assert_eq!(tasks(source), ["Add"]);
    assert_eq!(draft(source).unwrap().out_of_scope, ["Sync"]);
    assert_eq!(after_four("## Out of scope: clock in/out\n- Timesheets\n"), [""; 0]);
}

#[test]
fn a_documents_header_forms_and_appendices_give_no_task() {
    let header = "| Item | Value |\n|-|-|\n| Stack | Rust |\n| Host | Pi |\n\n";
    let sections = "## Background\nPots.\n## Bell\n- Rings\n## Risks\n- Noise\n";
    assert_eq!(tasks(&format!("{header}{sections}")), ["Rings"]);
    for rest in [
        "- Defined: 2026-06-13\n",
        "### Risk analysis\n- Overload\n",
        "### Appendix B: Models\n- Use cases\n",
        "### Traceability\n- Mapped: 42\n",
        "### Hardware\nNot applicable - it is a web page\n",
        "## Story format\n**Acceptance criteria:**\n- [ ] Criterion 1\n",
    ] {
        assert_eq!(after_four(rest), [""; 0], "{rest}");
    }
    assert_eq!(after_four("### References\n- Cite by key\n"), ["References <Cite by key>"]);
    assert_eq!(after_four("### Bell\n![A bell](bell.png)\n- Rings\n"), ["Bell <Rings>"]);
}

#[test]
fn stories_are_tasks_under_a_heading_of_goals_too() {
    let source = "It should help.\n## Feature goals\n### Logs\n- As a potter, I want a log\n";
    assert_eq!(tasks(source), ["As a potter, I want a log"]);
}
