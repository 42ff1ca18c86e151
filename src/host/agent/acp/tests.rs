use serde_json::json;

use super::*;
use crate::host::agent::{OutputReader, Purpose};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::units::Timestamp;

fn report(output: &str) -> CallReport {
    let mut reader = OutputReader::new(Acp.parser("".as_ref(), ""));
    reader.stdout(format!("{output}\n").as_bytes());
    reader.report(ProcessExit { exit_code: 0, stopped: None, at: Timestamp(0) }, None)
}

#[test]
fn recordings_of_two_real_agents_give_their_commands_message_and_tokens() {
    // OpenCode ends its turn at a refusal, with no last message.
    for (name, last_message) in [("gemini", "Done."), ("opencode", "")] {
        let path =
            format!("{}/tests/recordings/acp/{name}.stdout.jsonl", env!("CARGO_MANIFEST_DIR"));
        let output = std::fs::read_to_string(path).unwrap();
        let report = report(&output);
        assert_eq!(
            (&report.outcome, &*report.final_message),
            (&CallOutcome::Answered, last_message),
            "{name}"
        );
        assert!(report.tokens.is_some_and(|tokens| tokens.counted() > 0), "{name}");
        assert_eq!(report.denials[0].rule, "Bash(perl *)", "{name}");
        let entries = crate::host::agent::transcript::read("acp", output.as_bytes()).unwrap();
        assert!(
            entries.iter().any(
                |it| matches!(it, Entry::ToolCall { subject, .. } if subject.contains("a.txt"))
            ),
            "{entries:?}"
        );
    }
}

#[test]
fn every_stop_reason_and_error_has_a_kind() {
    let kind = |event: serde_json::Value| format!("{:?}", report(&event.to_string()).outcome);
    for reason in ["max_tokens", "max_turn_requests", "refusal", "cancelled", "new"] {
        assert!(kind(json!({"result": {"stopReason": reason}})).starts_with("Failed"), "{reason}");
    }
    for (code, wanted) in [
        (-32000, "LoggedOut"),
        (-32601, "CannotRun"),
        (-32603, "Failed"),
        (429, "Unavailable"),
        (503, "Unavailable"),
    ] {
        assert!(
            kind(json!({"error": {"code": code, "message": "No"}})).starts_with(wanted),
            "{code}"
        );
    }
}

#[test]
fn permission_goes_by_ralphs_rules() {
    let settings = crate::testing::settings("{}");
    let rules =
        |purpose| Rules::of(&Request { settings: &settings, model: None, budget: None, purpose });
    let (work, root) =
        (rules(Purpose::Work { gates: &[], hat: None, unreadable: &[] }), Path::new("/app"));
    let rule = |command: &str| {
        work.judge(&json!({"kind": "execute", "title": command}), root).err().map(|it| it.rule)
    };
    for allowed in [
        "cargo test 2>&1 | tail -5",
        "git commit -m 'a; perl #1'",
        "sed -i 's/a b/c/g' a",
        "echo a >b.txt && rm /app/c",
    ] {
        assert_eq!(rule(allowed), None, "{allowed}");
    }
    for (refused, wanted) in [
        ("ls; perl -e 1", "Bash(perl *)"),
        ("git push", "Bash(git push *)"),
        ("cargo $(perl)", ""),
        ("ls >../a", ""),
        ("rm -r ~", "Bash(rm *)"),
        ("cd; rm -r Documents", "Bash(cd *)"),
        ("cp a --target-directory=/tmp", "Bash(cp *)"),
        ("head </etc/passwd", ""),
        ("rm -rf .g*", "Bash(rm *)"),
        ("sed -n '1e id' a", "Bash(sed *)"),
        ("git status # it's\ngit push # '", ""),
        ("cargofoo", "Bash(cargofoo *)"),
    ] {
        assert_eq!(rule(refused).as_deref(), Some(wanted), "{refused}");
    }
    let edit = |rules: &Rules, path: &str| {
        rules.judge(&json!({"kind": "edit", "locations": [{"path": path}]}), root).is_ok()
    };
    assert_eq!(
        ["/app/a", "/app/../a", "/app/.git/config", "/app/.env"].map(|path| edit(&work, path)),
        [true, false, false, false]
    );
    assert!(!edit(&rules(Purpose::Review), "/app/a"));
}
