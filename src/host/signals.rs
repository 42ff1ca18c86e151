//! The one place where Ralph listens for Ctrl-C and the other signals that ask it to stop.

use std::sync::OnceLock;

use tokio_util::sync::CancellationToken;

use super::platform::Interrupts;
use super::process;
use crate::model::problem::Problem;

/// Returns a token that the first signal cancels. From the first call on, a signal no longer ends
/// the process.
pub fn interrupted() -> Result<CancellationToken, Problem> {
    static TOKEN: OnceLock<Result<CancellationToken, Problem>> = OnceLock::new();
    let token =
        TOKEN.get_or_init(|| listen().map_err(|error| Problem::system("listen for Ctrl-C", error)));
    token.clone()
}

/// Listens on a thread of its own, so that code which is blocked can poll the token too.
fn listen() -> std::io::Result<CancellationToken> {
    let (runtime, token) = (process::runtime()?, CancellationToken::new());
    let mut interrupts = runtime.block_on(async { Interrupts::listen() })?;
    let cancelled_on_drop = token.clone().drop_guard();
    std::thread::spawn(move || {
        runtime.block_on(interrupts.next());
        drop(cancelled_on_drop);
    });
    Ok(token)
}
