//! Shorthand for the unit tests.

use proptest::test_runner::{Config, RngSeed};

use crate::model::plan::{self, Plan};
use crate::model::settings::{Resolved, Settings, parse_json};

pub fn settings(json: &str) -> Settings {
    Resolved::of([&parse_json("test", json).unwrap()]).settings()
}

pub fn plan(source: &str) -> Plan {
    plan::parse(source, &settings("{}").optional_headings)
}

pub fn stories(json: &str) -> Plan {
    plan::PlanFiles::of(vec![("prd.json".to_owned(), json.into())]).read().unwrap()
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
