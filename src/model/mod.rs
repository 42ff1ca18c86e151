//! Plans, settings, prompts and the analysis of an agent's output. No I/O, clock or async.

pub mod analysis;
pub mod checks;
pub mod forge;
pub mod plan;
pub mod problem;
pub mod prompt;
pub mod remote;
pub mod settings;
pub mod text;
pub mod units;
