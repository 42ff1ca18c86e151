//! Reads what a loop left behind: the agent's claims, its errors, and the changes to the tree.

pub mod call;
pub mod claim;
pub mod error;
pub mod findings;
pub mod limit_message;
pub mod progress;
pub mod secret_files;
pub mod test_files;
