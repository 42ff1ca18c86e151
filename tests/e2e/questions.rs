//! The agent asks the user a question, which holds up one task.

use serde_json::{Value, json};

use crate::modes::*;
use crate::scratch::*;

fn tick_part(number: usize) -> Value {
    json!({"replace": [PLAN, format!("[ ] Part {number}"), format!("[x] Part {number}")]})
}

#[test]
fn a_question_parks_its_task_and_the_answer_goes_into_that_tasks_prompts() {
    in_each_mode(|mode| {
        let settings = json!({"hook": "cat >>\"$OUTSIDE/events\""});
        let project = mode.project(2, settings, &["", "", "", ""]).asking(2, "Part 2");
        project.run_loop("").exits(3).prints("ralph answer Q1 \"your answer\"");
        let paths = ["questions/0/kind", "questions/0/text", "questions/0/tasks/0/title", "parked"];
        assert_eq!(
            pick(&project.status(), &paths),
            json!(["question", "Which format?", "Part 2", []])
        );
        assert_eq!((project.has("src/part_2.txt"), &*project.git("status -s")), (false, ""));
        assert_has(&project.history(), &["+part 2"]);
        project.run("ralph monitor").prints("Q1 Which format?");
        project.run("ralph report").prints("Questions for you");
        let events = std::fs::read_to_string(project.outside("events")).unwrap();
        assert_has(&events, &[r#""event":"question","message":"Question Q1: Which format?""#]);

        project.run_loop("").exits(3);
        project.run("ralph answer Q1 --accept").exits(1).prints("in words");
        project.run("ralph answer Q1 ISO 8601").exits(0);
        project.run_loop("").exits(0);
        assert_eq!(project.calls(), 3);
        assert_has(
            &project.call(3),
            &["Which format?", "answered: ISO 8601", "git show refs/ralph/"],
        );
    });
}

#[test]
fn a_story_that_needs_the_waiting_one_waits_and_the_others_go_on() {
    let calls = [json!([ask("A")]), crate::stories::finish_story()];
    let project = crate::stories::prd_project(&["A", "B<A", "C"], "true", &calls);
    project.run("ralph-loop").exits(3).prints("question Q1 waits for you");
    assert_eq!(column(&project.status()["complete"], "id"), json!(["C"]));
    project.run("ralph retry A").exits(1).prints("ralph answer Q1");
    project.run("ralph answer 1 ISO").exits(0);
    project.run("ralph-loop").exits(0);
    assert_has(&project.call(3), &["answered: ISO"]);
    assert_lacks(&project.call(4), "ISO");
}

#[test]
fn three_questions_in_a_row_end_the_start_with_the_breaker_closed() {
    in_modes(&[Mode::Checklist, Mode::Story], |mode| {
        let project = mode.project(5, json!({}), &[""]).independent();
        project.script(&[idle(), idle(), json!([ask("")])]);
        project.run_loop("").exits(3).prints("3 loops in a row ended with a question");
        let status = project.status();
        assert_eq!(pick(&status, &["circuit/state", "loop"]), json!(["CLOSED", 5]));
        assert_eq!(column(&status["questions"], "id"), json!(["Q1", "Q2", "Q3"]));
    });
}

#[test]
fn an_answer_reaches_a_live_run() {
    let wait = shell(&format!("\"{AGENT}\" await {{outside}}/go"));
    let second = json!([wait, work(), tick_part(2), answer(false)]);
    let project = Project::new(2, &[json!([work(), ask("1")]), second, task()]);
    let run = project.start("ralph-loop");
    eventually("the second call", || project.calls() == 2);
    assert_has(&project.call(2), &["Open tasks (1):\n- Part 2\n\nThese wait for the user"]);
    project.run("ralph answer Q1 ISO").exits(0);
    write_file(&project.outside("go"), "");
    run.finish().exits(0);
    assert_has(&project.call(3), &["answered: ISO"]);
}

#[test]
fn work_that_closes_another_task_stays_even_while_its_gate_is_red() {
    for flags in ["", " --commit"] {
        let breaks = json!([work(), {"write": ["bad", ""]}, tick_part(1), answer(false)]);
        let mends = json!([{"remove": "bad"}, work(), tick_part(3), ask("Part 4")]);
        let project = Project::new(4, &[breaks, json!([work(), ask("Part 2")]), mends]);
        project.run(&format!("ralph-loop --gate test~!~-f~bad{flags}")).exits(3);
        let present = [1, 2, 3].map(|number| project.has(&format!("src/part_{number}.txt")));
        assert_eq!((present, project.calls()), ([true, false, true], 3), "{flags}");
        assert_eq!(pick(&project.status(), &["tasks/done", "gates/0/passed"]), json!([2, true]));
    }
}

#[test]
fn a_waiting_task_stays_open_through_a_tick_and_a_rewording() {
    let reword = json!({"replace": [PLAN, "Part 1", "Part 1 of the notes"]});
    let project = Project::new(2, &[json!([ask("Part 1")]), task_after(&[reword]), task()]);
    project.run("ralph-loop").exits(3).prints("so it is unticked");
    assert_eq!(pick(&project.status(), &["tasks/done", "loop"]), json!([0, 3]));
    assert_eq!(column(&project.status()["questions"], "id"), json!(["Q1"]));
    assert!(!project.has("src"));

    project.write(PLAN, "- [x] Part 1 of the notes\n- [ ] Part 2\n");
    project.run("ralph-loop").exits(0).prints("Q1 needs no answer");
}

#[test]
fn a_hat_can_ask_about_a_goal_with_no_plan() {
    let project = Project::new(0, &[json!([work(), ask("")]), idle()]);
    project.run("ralph-loop -H builtin:code-assist").exits(3).prints("Question Q1");
    assert_has(&project.call(1), &["QUESTION:"]);
    assert!(project.has("src/part_1.txt"));
    project.run("ralph answer Q1 ISO").exits(0);
    project.run("ralph-loop -H builtin:code-assist -m 2").exits(4);
    assert_has(&project.call(3), &["answered: ISO"]);
}

#[test]
fn a_reworded_story_keeps_its_question_and_an_answer_can_be_corrected() {
    let project = Mode::Story.project(1, json!({}), &["", ""]).asking(1, "S1");
    project.run_loop("").exits(3);
    project.write("prd.json", &project.read("prd.json").replace("Part 1", "Part 1 of all"));
    project.run_loop("").exits(3);
    project.run("ralph answer Q1 Wrong").exits(0);
    project.run("ralph answer Q1 ISO").exits(0);
    project.run("ralph status").omits("not settled");
    project.run_loop("").exits(0);
    assert_has(&project.call(2), &["answered: ISO"]);
    assert_lacks(&project.call(2), "Wrong");
}

#[test]
fn an_agent_that_keeps_working_on_the_waiting_task_is_stopped() {
    let block = "---RALPH_STATUS---\nSTATUS: IN_PROGRESS\nTASK: Part 1\n---END_RALPH_STATUS---";
    let project = Project::new(
        2,
        &[json!([ask("Nothing such")]), json!([work(), result(json!({"result": block}))])],
    );
    project.run("ralph-loop").exits(3).prints("takes the question to be about \"Part 1\"");
    assert_eq!((project.calls(), project.has("src")), (3, false));
}
