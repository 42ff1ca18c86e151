//! The first process in a sandbox. It starts the program, and joins its loopback to the proxy outside.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::process::Command;

use rustix::process::{Pid, WaitOptions};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

use super::bubblewrap::SOCKET;
use super::hosts::Target;
use super::http::{Request, tunnel_request};
use crate::host::process::runtime;

/// `args` are the listed ports of the user's machine, with commas between them, and then the
/// command. Returns the program's exit code.
pub fn run_inside(args: &[OsString]) -> u8 {
    let [ports, program, args @ ..] = args else { return 2 };
    let ports: Vec<u16> =
        ports.to_string_lossy().split(',').filter_map(|it| it.parse().ok()).collect();
    let mut command = Command::new(program);
    command.args(args);
    runtime().and_then(|runtime| runtime.block_on(supervise(command, &ports))).unwrap_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "cannot start {}: {error}", program.display());
            127
        },
    )
}

async fn supervise(mut command: Command, ports: &[u16]) -> io::Result<u8> {
    // Interrupts were ignored on the way in. A handler here gives the program their usual meaning.
    let (_interrupts, mut child_ended) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::child())?);
    for &port in ports {
        // A program that cannot have its port can still use the proxy.
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            tokio::spawn(accept_all(listener, move |client| tunnel(client, port)));
        }
    }
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    announce_proxy(&mut command, proxy.local_addr()?.port());
    tokio::spawn(accept_all(proxy, forward));
    let program = Pid::from_child(&command.spawn()?);
    loop {
        // Every orphan in the sandbox becomes this process's child.
        while let Some((pid, status)) = rustix::process::wait(WaitOptions::NOHANG)? {
            if pid == program {
                let signalled = status.terminating_signal().map(|signal| 128 + signal);
                return Ok(status.exit_status().or(signalled).unwrap_or(1) as u8);
            }
        }
        child_ended.recv().await;
    }
}

fn announce_proxy(command: &mut Command, port: u16) {
    let url = format!("http://127.0.0.1:{port}");
    for name in [
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "http_proxy",
        "https_proxy",
        "npm_config_proxy",
        "npm_config_https_proxy",
        "CARGO_HTTP_PROXY",
        "YARN_HTTPS_PROXY",
    ] {
        command.env(name, &url);
    }
    // Java reads none of those.
    let for_java = ["http", "https"]
        .map(|it| format!(" -D{it}.proxyHost=127.0.0.1 -D{it}.proxyPort={port}"))
        .concat();
    for name in ["MAVEN_OPTS", "GRADLE_OPTS"] {
        let inherited = std::env::var(name).unwrap_or_default();
        command.env(
            name,
            format!("{inherited}{for_java} -Daether.connector.http.useSystemProperties=true")
                .trim(),
        );
    }
}

async fn accept_all<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(tokio::spawn(serve(client))),
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
        }
    }
}

/// A request for a server of the program's own stays inside, and any other goes to the proxy.
async fn forward(mut client: TcpStream) -> io::Result<()> {
    let request = Request::read(&mut client).await?;
    let Target { host, port } = request.target.clone();
    if (request.target.is_loopback() || host == "0.0.0.0")
        && let Ok(server) = TcpStream::connect((host, port)).await
    {
        return request.serve(client, server).await;
    }
    request.pass_on(client, UnixStream::connect(SOCKET).await?, None).await
}

/// Serves a client that knows nothing of proxies, such as a database's.
async fn tunnel(mut client: TcpStream, port: u16) -> io::Result<()> {
    let mut proxy = BufReader::new(UnixStream::connect(SOCKET).await?);
    proxy.write_all(tunnel_request(&Target::new("localhost", port), None).as_bytes()).await?;
    let mut head = String::new();
    while proxy.read_line(&mut head).await? > 2 {}
    if head.split(' ').nth(1) == Some("200") {
        tokio::io::copy_bidirectional(&mut client, &mut proxy).await?;
    }
    Ok(())
}
