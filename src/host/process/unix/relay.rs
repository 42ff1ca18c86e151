//! Passes a program's output on to Ralph, and keeps its end in case Ralph is no longer there.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::host::process::masking::OutputMask;

const TAIL_BYTES: usize = 512 << 10;
/// How long a process that could not be ended may hold the pipe open in silence.
const SILENCE: Duration = Duration::from_millis(250);

pub struct OutputRelay {
    /// Locked while a piece is being passed on.
    tail: Arc<Mutex<VecDeque<u8>>>,
    ended: Receiver<()>,
}

impl OutputRelay {
    pub fn attach(command: &mut Command) -> io::Result<Self> {
        let (mut from_program, to_us) = io::pipe()?;
        let mut to_ralph = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        command.stdout(to_us);
        let tail = Arc::new(Mutex::new(VecDeque::new()));
        let (running, ended) = mpsc::channel();
        let shared = Arc::clone(&tail);
        std::thread::spawn(move || {
            // Dropping the sender tells `finish` that this thread has ended.
            let _running = running;
            let mut buffer = vec![0; 64 << 10];
            while let (Ok(read @ 1..), Ok(mut tail)) =
                (from_program.read(&mut buffer), shared.lock())
            {
                let excess = (tail.len() + read).saturating_sub(TAIL_BYTES);
                tail.drain(..excess);
                tail.extend(&buffer[..read]);
                let _ = to_ralph.write_all(&buffer[..read]);
            }
        });
        Ok(Self { tail, ended })
    }

    /// Saves the end of the output. First waits while Ralph is slow to read: the result comes last.
    pub fn finish(self, output_tail: &Path) {
        while self.ended.recv_timeout(SILENCE) == Err(RecvTimeoutError::Timeout)
            && self.tail.try_lock().is_err()
        {}
        if let Ok(mut tail) = self.tail.lock() {
            let _ = std::fs::write(output_tail, masked(tail.make_contiguous()));
        }
    }
}

fn masked(mut tail: &[u8]) -> Vec<u8> {
    let Some(mut mask) = OutputMask::for_environment(true) else { return tail.to_vec() };
    if tail.len() == TAIL_BYTES {
        // The first line was cut, perhaps in the middle of a secret, and is of no use to a reader.
        tail = memchr::memchr(b'\n', tail).map_or(&[], |newline| &tail[newline + 1..]);
    }
    let mut masked = Vec::new();
    mask.push(tail, &mut masked);
    mask.finish(&mut masked);
    masked
}
