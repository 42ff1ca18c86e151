//! A build without the cargo feature `temporal`, which only says how to get it.

use tokio_util::sync::CancellationToken;

use super::messages::{Fate, Service, Sighting};
use crate::model::problem::Problem;
use crate::model::remote::Order;

pub enum Dispatcher {}

impl Dispatcher {
    pub fn connect(_address: &str, _queue: &str) -> Result<Self, Problem> {
        Err(absent())
    }

    pub async fn follow(&self, _: &Order, _: &CancellationToken, _: impl FnMut(Sighting)) -> Fate {
        match *self {}
    }
}

pub fn require_support() -> Result<(), Problem> {
    Err(absent())
}

pub async fn serve(_address: &str, _queue: &str, _: Service) -> Result<(), Problem> {
    Err(absent())
}

fn absent() -> Problem {
    Problem::setup(
        "this build of Ralph has no workers on other machines",
        "In a clone of Ralph, with Rust 1.95 or later, run `cargo install --locked --path . --features temporal`",
    )
}
