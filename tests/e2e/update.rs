//! `ralph update`, on a copy of the commands, against a server on loopback.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::io::{BufRead, BufReader, Cursor, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::scratch::*;

const SHORTCUTS: [&str; 4] = ["ralph-loop", "ralph-setup", "ralph-import", "ralph-monitor"];
const RECEIPT: &str = "share/ralph/files.sha256";
const OLD: &str = concat!("old: ", env!("CARGO_PKG_DESCRIPTION"));

type Files = Vec<(String, Vec<u8>)>;

fn command(name: &str) -> String {
    format!("bin/{name}{EXE_SUFFIX}")
}

fn checksums(files: &Files) -> Vec<u8> {
    let line = |(name, bytes): &(String, Vec<u8>)| format!("{:x}  {name}\n", Sha256::digest(bytes));
    files.iter().map(line).collect::<String>().into_bytes()
}

fn new_files() -> Files {
    let ralph = if cfg!(windows) {
        [fs::read(RALPH).unwrap(), b"new".to_vec()].concat()
    } else {
        b"#!/bin/sh\necho ralph 9.0.0 # new".to_vec()
    };
    let others = SHORTCUTS.map(command).into_iter().chain(["share/a".into(), "share/b".into()]);
    let mut files: Files = others.map(|name| (name, b"new".to_vec())).collect();
    files.insert(0, (command("ralph"), ralph));
    files.push((RECEIPT.to_owned(), checksums(&files)));
    files
}

/// Returns a release's archive, then its checksum file.
fn release(version: &str, files: &Files) -> Files {
    let stem = format!("ralph-{version}-{}-{ARCH}", OS.replace("macos", "darwin"));
    let archive = if cfg!(windows) {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        for (name, bytes) in files {
            zip.start_file(format!("{stem}/{name}"), stored).unwrap();
            zip.write_all(bytes).unwrap();
        }
        (format!("{stem}.zip"), zip.finish().unwrap().into_inner())
    } else {
        let maker = Project::empty();
        for (name, bytes) in files {
            maker.write(&format!("{stem}/{name}"), str::from_utf8(bytes).unwrap());
        }
        let pack = format!("chmod -R +x . && tar -czf - {stem}");
        (format!("{stem}.tar.gz"), maker.command("sh").args(["-c", &pack]).output().unwrap().stdout)
    };
    let mut release = vec![archive];
    release.push(("SHA256SUMS".to_owned(), checksums(&release)));
    release
}

/// Serves the files and returns their address. With `cut_off`, the server hangs up half-way through the archive.
fn serve(files: Files, cut_off: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/latest/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| reply(client, &files, cut_off))
    });
    address
}

/// Serves the files over https. Returns their address, and the server's certificate.
fn serve_with_tls(files: Files) -> (String, String) {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("https://{}/latest/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let connection = rustls::ServerConnection::new(Arc::clone(&config)).unwrap();
            reply(rustls::StreamOwned::new(connection, client), &files, false);
        }
    });
    (address, own.cert.pem())
}

fn reply(mut client: impl Read + Write, files: &Files, cut_off: bool) {
    let lines = BufReader::new(&mut client).lines().map_while(Result::ok);
    let request = lines.take_while(|line| !line.is_empty()).collect::<String>();
    let found = files.iter().find(|(name, _)| request.contains(&format!("/latest/{name} ")));
    let (status, body) = found.map_or((404, &[][..]), |(_, bytes)| (200, bytes));
    let sent = if cut_off && !request.contains("SUMS") { body.len() / 2 } else { body.len() };
    let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n", body.len());
    let _ =
        client.write_all(&[head.as_bytes(), &body[..sent]].concat()).and_then(|()| client.flush());
}

struct Installed {
    project: Project,
    ralph: PathBuf,
}

impl Installed {
    fn new() -> Self {
        let project = Project::empty();
        SHORTCUTS.iter().for_each(|name| project.write(&command(name), OLD));
        let ralph = project.root.join(command("ralph"));
        // A copy that this process wrote could still be open in a child that another test forked.
        let copied = cfg!(unix) && project.command("cp").arg(RALPH).arg(&ralph).status().is_ok();
        assert!(copied || fs::copy(RALPH, &ralph).is_ok());
        Self { project, ralph }
    }

    fn update(&self, args: &[&str]) -> Output {
        let mut command = self.project.command(self.ralph.to_str().unwrap());
        self.project.run_command(command.arg("update").args(args))
    }

    fn new_commands(&self) -> usize {
        let read = |name: &&str| fs::read(self.project.root.join(command(name))).unwrap();
        SHORTCUTS.iter().chain(&["ralph"]).map(read).filter(|bytes| bytes.ends_with(b"new")).count()
    }

    #[track_caller]
    fn refuses(&self, address: &str, reason: &str) {
        self.update(&["--from", address]).exits(1).prints(reason).prints("Nothing was changed");
        assert_eq!(self.new_commands(), 0);
    }
}

#[test]
fn over_https_only_a_server_with_a_trusted_certificate_is_believed() {
    let (installed, (address, certificate)) =
        (Installed::new(), serve_with_tls(release("9.0.0", &new_files())));
    installed.update(&["--from", &address]).exits(1).prints("certificate");
    assert_eq!(installed.new_commands(), 0);
    let Installed { project, ralph } = &installed;
    project.write("authority.pem", &certificate);
    let mut update = project.command(ralph.to_str().unwrap());
    update.args(["update", "--from", &address]).env("SSL_CERT_FILE", "authority.pem");
    project.run_command(&mut update).exits(0).prints("to 9.0.0");
    assert_eq!(installed.new_commands(), 5);
}

#[test]
fn a_good_release_replaces_all_five_commands_and_a_check_replaces_none() {
    let (installed, address) = (Installed::new(), serve(release("9.0.0", &new_files()), false));
    installed.update(&["-Check", "-From", &address]).exits(0).prints("9.0.0 is available");
    assert_eq!(installed.new_commands(), 0);
    installed.update(&["--from", &address]).exits(0).prints("to 9.0.0");
    assert_eq!(installed.new_commands(), 5);
    assert!(!installed.project.has("share"), "a loose copy gains no other files");
}

#[test]
fn an_install_with_a_receipt_gets_the_new_one_and_keeps_what_is_not_ours() {
    let installed = Installed::new();
    installed.project.write("share/obsolete", "old");
    let old = checksums(
        &["share/a", "share/b", "share/obsolete"]
            .map(|name| (name.to_owned(), b"old".to_vec()))
            .to_vec(),
    );
    for (name, text) in
        [(RECEIPT, str::from_utf8(&old).unwrap()), ("share/a", "old"), ("share/b", "theirs")]
    {
        installed.project.write(name, text);
    }
    let files = new_files();
    installed.update(&["--from", &serve(release("9.0.0", &files), false)]).exits(0);
    assert_eq!(["share/a", "share/b"].map(|name| installed.project.read(name)), ["new", "theirs"]);
    assert!(!installed.project.has("share/obsolete"));
    assert_eq!(installed.project.read(RECEIPT).as_bytes(), files.last().unwrap().1);
}

#[test]
fn a_release_that_is_corrupt_cut_off_or_unchecked_changes_nothing() {
    let (installed, good) = (Installed::new(), release("9.0.0", &new_files()));
    let serve_damaged = |damage: fn(&mut Files)| {
        let mut files = good.clone();
        damage(&mut files);
        serve(files, false)
    };
    installed.refuses(&serve_damaged(|files| files[0].1[50] ^= 1), "does not match its checksum");
    installed
        .refuses(&serve_damaged(|files| files[0].1.truncate(99)), "does not match its checksum");
    installed.refuses(&serve(good.clone(), true), "cannot download");
    installed
        .refuses(&serve_damaged(|files| drop(files.pop())), "cannot read the release's checksums");
    installed.refuses(&serve_damaged(|files| files[1].1.clear()), "has no checksum");
}

#[test]
fn a_release_that_lacks_a_command_or_does_not_run_changes_nothing() {
    let (installed, mut files) = (Installed::new(), new_files());
    files[0].1 = b"#!/bin/sh\nexit 1".to_vec();
    installed.refuses(&serve(release("9.0.0", &files), false), "does not run on this machine");
    files.remove(4);
    installed.refuses(&serve(release("9.0.0", &files), false), "lacks ralph-monitor");
}

#[test]
fn a_failure_in_the_last_move_restores_the_five_commands() {
    let (installed, mut files) = (Installed::new(), new_files());
    installed.project.write(RECEIPT, "");
    files.retain(|(name, _)| name != "share/b");
    installed.refuses(&serve(release("9.0.0", &files), false), "cannot replace the commands");
    assert!(!installed.project.has("share/a") && installed.project.read(RECEIPT).is_empty());
}

#[test]
fn what_belongs_to_a_package_manager_or_another_tool_is_left_alone() {
    let address = serve(release("9.0.0", &new_files()), false);
    for (name, text, reason) in [
        ("share/ralph/managed-by", "a .deb package: use apt\n", "by a .deb package: use apt"),
        (".crates.toml", "[v1]\n\"ralph 0.1.0 (path)\" = []", "cargo install"),
        (&command("ralph-monitor"), "#!/bin/bash", "is another tool's"),
    ] {
        let installed = Installed::new();
        installed.project.write(name, text);
        installed.refuses(&address, reason);
    }
}

#[test]
fn with_no_address_or_nothing_newer_it_says_so() {
    let installed = Installed::new();
    if option_env!("RALPH_RELEASE_URL").is_none_or(str::is_empty) {
        installed.update(&["--check"]).exits(1).prints("has no release address");
    }
    let older = serve(release("0.0.1", &new_files()), false);
    installed.update(&["--from", &older]).exits(0).prints("is up to date");
    assert_eq!(installed.new_commands(), 0);
}

#[test]
fn completions_cover_the_five_commands_and_no_hidden_flag() {
    for shell in ["bash", "zsh", "fish", "PowerShell"] {
        let script = Project::empty().run(&format!("ralph completions {shell}")).exits(0);
        let script = SHORTCUTS.iter().fold(script, |script, name| script.prints(name));
        let script = script.prints("max-loops").omits("detached");
        let has_its_spelling =
            ["'-MaxLoops'", "'-RefreshInterval'"].map(|it| script.text.contains(it));
        assert_eq!(has_its_spelling, [shell == "PowerShell"; 2]);
    }
}
