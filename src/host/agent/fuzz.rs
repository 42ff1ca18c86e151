//! The check of the agents' output for the fuzzer.

use std::path::Path;

use super::{CLIS, OutputReader, ProcessExit, transcript};
use crate::model::units::Timestamp;

/// Every agent's reader gets the bytes, and must report the same however they are cut into pieces.
pub fn streams(bytes: &[u8]) {
    for cli in CLIS {
        let read = |piece: usize, exit_code| {
            let mut reader = OutputReader::new(cli.parser(Path::new("/project"), "Build it."));
            bytes.chunks(piece).for_each(|piece| drop(reader.stdout(piece)));
            reader.end_of_output();
            reader.stderr(&bytes[..bytes.len().min(500)]);
            let at = Timestamp(1_800_000_000_000);
            reader.report(ProcessExit { exit_code, stopped: None, at }, None)
        };
        let (name, exit_code) = (cli.capabilities().name, i32::from(bytes.len() % 2 == 1));
        assert_eq!(read(usize::MAX, exit_code), read(61, exit_code), "{name}");
        assert!(transcript::read(name, bytes).is_ok());
    }
}
