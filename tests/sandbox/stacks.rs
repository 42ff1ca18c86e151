//! A project of each language fetches a real dependency inside the sandbox, and passes its tests there.

use serde_json::json;

use crate::machine::*;

/// `agent` makes the project. Returns the tests that prove its task.
fn proof(agent: &str, gate: &str) -> String {
    let user = if rustix::process::geteuid().is_root() { User::Root } else { User::Ordinary };
    let mut machine = Machine::new(
        user,
        &format!("{{ {agent}\n}} >&2"),
        json!({"sandbox": true, "gates": [gate]}),
    );
    // The toolchains, and the way to the package hosts, are those of whoever runs the tests.
    let is_needed = |name: &str| {
        ["CERT", "CA_BUNDLE", "CAINFO", "PROXY"]
            .iter()
            .any(|part| name.to_uppercase().contains(part))
    };
    machine.variables.extend(std::env::vars().filter(|(name, _)| is_needed(name)));
    let rustup = std::env::home_dir().unwrap().join(".rustup").display().to_string();
    machine.set("RUSTUP_HOME", std::env::var("RUSTUP_HOME").unwrap_or(rustup));
    machine.set(
        "PATH",
        format!("{}:{}", machine.path("bin").display(), std::env::var("PATH").unwrap()),
    );
    machine.sh("printf 'target\\nnode_modules\\n.venv\\n__pycache__\\n.pytest_cache\\n' >>.gitignore; git commit -qam Ignore");
    let output = machine.sh("ralph run --commit --max-loops 1 || { cat logs/loop_*; exit 1; }");
    assert!(!output.contains("refused"), "{output}");
    machine.sh("test ! -e ~/.cargo && test ! -e ~/.npm && test ! -e ~/.cache");
    machine.report()["tasks"][0]["proof"].to_string()
}

#[test]
fn rust() {
    let agent = r#"cargo init --lib --vcs none --name shop; cargo add itoa@1; mkdir tests
        echo 'pub fn total() -> String { itoa::Buffer::new().format(3).into() }' >src/lib.rs
        echo '#[test] fn adds_up() { assert_eq!(shop::total(), "3") }' >tests/total.rs"#;
    assert_has(&proof(agent, "cargo test"), &["adds_up"]);
}

#[test]
fn node() {
    let agent = r#"npm init -y; npm install --no-audit is-number@7; mkdir test
        echo 'module.exports = require("is-number")' >shop.js
        echo 'require("node:test")("adds up", () => require("node:assert")(require("../shop")(3)))' >test/shop.test.js"#;
    assert_has(&proof(agent, "node --test"), &["adds up"]);
}

#[test]
fn python() {
    let agent = r#"/usr/bin/python3 -m venv .venv; .venv/bin/pip install --disable-pip-version-check pytest six
        echo 'import six; TOTAL = six.text_type(3)' >shop.py
        printf 'def test_adds_up():\n    import shop\n    assert shop.TOTAL == "3"\n' >test_shop.py"#;
    assert_has(&proof(agent, ".venv/bin/python -m pytest"), &["test_adds_up"]);
}
