//! What a gate checks: the commands that it runs, the files that hold its checks, and the result of
//! each test. With these, Ralph can run the checks as they were on the code as it is.

mod console;
mod declaration;
mod files;
mod makefile;
mod outline;
mod parts;
mod reports;
mod results;
mod runners;
mod rust_tests;
mod shell;

pub use console::ConsoleReader;
pub use declaration::{Declaration, has_same_body, is_in_source};
pub use files::{CheckFiles, Role, is_test_source};
pub use parts::Part;
pub use reports::{read_jest_json, read_junit};
pub use results::{GateOutcome, Regressions, TestResults, TestStatus, short_name};
pub use runners::{Instrumented, Report, RunStyle, instrument};
pub use rust_tests::files_with_moved_tests;
