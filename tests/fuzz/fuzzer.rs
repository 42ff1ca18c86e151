//! Gives libFuzzer's inputs to the check that `FUZZ_TARGET` names. `tests/fuzz/run` builds this.

#![no_main]

use std::sync::LazyLock;

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = ralph::__FUZZ_TARGETS.iter().find(|(name, _)| *name == wanted);
    target.expect("FUZZ_TARGET should name a check in src/fuzz.rs").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(bytes));
