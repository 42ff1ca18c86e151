//! `--issues` and `--pr`: what a start takes from the forge, and what it hands back.

mod delivery;
mod intake;
mod link;
mod opening;
mod rounds;

pub use self::delivery::{deliver, post_questions};
pub use self::link::{ForgeLink, patiently};
pub use self::opening::{Opening, open};
pub use self::rounds::{NextRound, next_round};
