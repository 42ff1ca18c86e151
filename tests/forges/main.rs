//! `--issues` and `--pr`, against a real Gitea and against a mock of GitHub that holds every request
//! and reply to GitHub's published schemas. `tests/forges/run` starts both.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

/// Makes a test for each forge of each of these functions.
macro_rules! on_both_forges {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn gitea() {
                super::$name(&crate::team::Team::new(crate::team::Kind::Gitea));
            }

            #[test]
            fn github() {
                super::$name(&crate::team::Team::new(crate::team::Kind::GitHub));
            }
        }
    )*};
}

mod faults;
mod proxy;
#[expect(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/scratch.rs"]
mod scratch;
mod team;
mod trust;
mod work;

use serde_json::{Value, json};

const BOTH: &str = "ralph-loop --issues ralph --pr";
const BRANCH: &str = "ralph/issues-ralph";

/// A call that finishes its story, with a file named after it.
fn story() -> Value {
    story_after(&[])
}

fn story_after(actions: &[Value]) -> Value {
    json!(
        [actions, &[json!({"write": ["story-{story}.txt", "call {n}\n"]}), scratch::answer(true)]]
            .concat()
    )
}

fn question(text: &str) -> Value {
    let block =
        format!("---RALPH_STATUS---\nSTATUS: BLOCKED\nQUESTION: {text}\n---END_RALPH_STATUS---");
    json!([scratch::result(json!({"result": block, "total_cost_usd": 0.25}))])
}

fn shell(script: &str) -> Value {
    json!({"run": ["sh", "-c", script]})
}
