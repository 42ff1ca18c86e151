//! The only way out of the sandbox: an HTTP proxy on a Unix socket, which lets allowed hosts through.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use percent_encoding::percent_decode_str;
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::sync::{Semaphore, oneshot};

use super::hosts::{AllowList, Target, Verdict, is_public};
use super::http::{Request, answer};
use crate::host::process;
use crate::model::problem::Problem;

/// Each takes two of Ralph's file descriptors. More connections than this wait their turn.
const MAX_CONNECTIONS: usize = 100;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves on a thread of its own until it is dropped.
pub struct Proxy {
    _stop: oneshot::Sender<()>,
}

struct Gatekeeper<F> {
    hosts: AllowList,
    users_proxy: UsersProxy,
    refuse: F,
}

impl Proxy {
    /// `refuse` is told each `name:port` that is refused.
    pub fn start(
        socket: &Path,
        hosts: AllowList,
        users_proxy: UsersProxy,
        refuse: impl Fn(String) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = std::os::unix::net::UnixListener::bind(socket)?;
        listener.set_nonblocking(true)?;
        let (gatekeeper, (stop, stopped)) =
            (Arc::new(Gatekeeper { hosts, users_proxy, refuse }), oneshot::channel());
        std::thread::Builder::new().spawn(move || {
            let runtime = process::runtime()?;
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    _ = gatekeeper.accept_all(listener) => {}
                }
            });
            // A look-up of a name cannot be cut short, and nobody waits for it any more.
            runtime.shutdown_background();
            io::Result::Ok(())
        })?;
        Ok(Self { _stop: stop })
    }
}

impl<F: Fn(String) + Send + Sync + 'static> Gatekeeper<F> {
    async fn accept_all(
        self: Arc<Self>,
        listener: std::os::unix::net::UnixListener,
    ) -> io::Result<()> {
        let (listener, places) =
            (UnixListener::from_std(listener)?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            let Ok((client, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let gatekeeper = Arc::clone(&self);
            tokio::spawn(async move {
                // An error only ends this connection, and its client reports that.
                let _ = gatekeeper.serve(client).await;
                drop(place);
            });
        }
        Ok(())
    }

    async fn serve(&self, mut client: UnixStream) -> io::Result<()> {
        let Ok(request) = Request::read(&mut client).await else {
            return answer(&mut client, "400 Bad Request", "This is the proxy of Ralph's sandbox.")
                .await;
        };
        let target = request.target.clone();
        let (verdict, upstream) =
            (self.hosts.judge(&target), self.users_proxy.for_request(&request));
        // A refused name is not even looked up, since a look-up can carry data out.
        let needs_addresses =
            verdict == Verdict::IfPublic || (verdict == Verdict::Listed && upstream.is_none());
        let addresses = if needs_addresses { resolve(&target).await } else { Vec::new() };
        if !is_allowed(verdict, &addresses) {
            // The program is only waiting for a server of its own.
            if target.is_loopback() && !is_in_use(target.port) {
                return Ok(());
            }
            (self.refuse)(target.to_string());
            let message = format!(
                "Ralph's sandbox does not allow {target}. The user can add it to sandbox.hosts."
            );
            return answer(&mut client, "403 Forbidden", &message).await;
        }
        let addresses = match upstream {
            Some(upstream) => resolve(&upstream.address).await,
            None => addresses,
        };
        let connected =
            tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&addresses[..])).await;
        match (connected.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())), upstream) {
            (Ok(proxy), Some(upstream)) => {
                request.pass_on(client, proxy, upstream.login.as_deref()).await
            }
            (Ok(server), None) => request.serve(client, server).await,
            (Err(error), _) => {
                answer(
                    &mut client,
                    "502 Bad Gateway",
                    &format!("{target} cannot be reached: {error}"),
                )
                .await
            }
        }
    }
}

/// Behind the user's own proxy, a public name may not resolve here at all.
fn is_allowed(verdict: Verdict, addresses: &[SocketAddr]) -> bool {
    match verdict {
        Verdict::Listed => true,
        Verdict::IfPublic => addresses.iter().all(|address| is_public(address.ip())),
        Verdict::Refused => false,
    }
}

async fn resolve(target: &Target) -> Vec<SocketAddr> {
    tokio::net::lookup_host((&*target.host, target.port))
        .await
        .map(Iterator::collect)
        .unwrap_or_default()
}

/// Whether anything outside listens on this port. It does not connect to find out.
fn is_in_use(port: u16) -> bool {
    const LISTENING: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|path| std::fs::read_to_string(path).unwrap_or_default());
    tables.concat().lines().any(|line| {
        matches!(line.split_whitespace().collect::<Vec<_>>()[..], [_, local, _, LISTENING, ..] if local.ends_with(&format!(":{port:04X}")))
    })
}

/// The proxy that the user's own variables name.
#[derive(Debug, Clone, Default)]
pub struct UsersProxy {
    for_plain: Option<Upstream>,
    for_tunnels: Option<Upstream>,
    /// The entries of `NO_PROXY`.
    exceptions: Vec<String>,
}

#[derive(Debug, Clone)]
struct Upstream {
    address: Target,
    login: Option<String>,
}

impl UsersProxy {
    pub fn from_environment() -> Result<Self, Problem> {
        let read = |name: &str| {
            let mut values = [name.to_lowercase(), name.to_owned()]
                .into_iter()
                .filter_map(|it| std::env::var(it).ok());
            values.find(|value| !value.is_empty())
        };
        let upstream = |name: &str| {
            let Some((name, url)) =
                [name, "ALL_PROXY"].into_iter().find_map(|it| Some((it, read(it)?)))
            else {
                return Ok(None);
            };
            let cause = format!(
                "the sandbox can pass only through an http:// proxy, and {name} names another kind"
            );
            Upstream::at(&url)
                .map(Some)
                .ok_or_else(|| Problem::setup(cause, "Set it to your proxy's http:// address"))
        };
        let exceptions = read("NO_PROXY").unwrap_or_default().to_lowercase();
        Ok(Self {
            for_plain: upstream("HTTP_PROXY")?,
            for_tunnels: upstream("HTTPS_PROXY")?,
            exceptions: exceptions
                .split([',', ' '])
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
                .collect(),
        })
    }

    fn for_request(&self, request: &Request) -> Option<&Upstream> {
        let upstream = if request.is_tunnel() {
            self.for_tunnels.as_ref().or(self.for_plain.as_ref())
        } else {
            self.for_plain.as_ref()
        };
        let is_direct = request.target.is_loopback()
            || self.exceptions.iter().any(|entry| is_exception(entry, &request.target));
        upstream.filter(|_| !is_direct)
    }
}

fn is_exception(entry: &str, target: &Target) -> bool {
    let in_network = || {
        let (network, length) = entry.split_once('/')?;
        let (IpAddr::V4(network), IpAddr::V4(address)) =
            (network.parse().ok()?, target.host.parse().ok()?)
        else {
            return None;
        };
        Some((network.to_bits() ^ address.to_bits()).leading_zeros() >= length.parse().ok()?)
    };
    let domain = entry
        .strip_suffix(&format!(":{}", target.port))
        .unwrap_or(entry)
        .trim_start_matches(['*', '.']);
    entry == "*"
        || target.host == domain
        || target.host.ends_with(&format!(".{domain}"))
        || in_network() == Some(true)
}

impl Upstream {
    fn at(url: &str) -> Option<Self> {
        let url: http::Uri =
            if url.contains("://") { url.parse() } else { format!("http://{url}").parse() }.ok()?;
        let login = url
            .authority()?
            .as_str()
            .rsplit_once('@')
            .map(|(login, _)| Vec::from_iter(percent_decode_str(login)));
        let login = login.map(|login| base64::engine::general_purpose::STANDARD.encode(login));
        Target::of_url(&url)
            .filter(|_| url.scheme_str() == Some("http"))
            .map(|address| Self { address, login })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_judged_by_its_addresses_unless_the_user_has_listed_it() {
        let addresses = ["192.0.2.1:443", "127.0.0.1:443"].map(|it| it.parse().unwrap());
        assert!(
            is_allowed(Verdict::IfPublic, &addresses[..1])
                && !is_allowed(Verdict::IfPublic, &addresses)
        );
        assert!(is_allowed(Verdict::Listed, &addresses));
    }

    #[test]
    fn no_proxy_takes_domains_ports_and_networks() {
        let passes_by = |entry, host| is_exception(entry, &Target::new(host, 80));
        assert!(
            passes_by(".a.example", "b.a.example")
                && passes_by("a.example:80", "a.example")
                && passes_by("10.0.0.0/8", "10.9.9.9")
        );
        assert!(
            !passes_by("a.example", "ba.example")
                && !passes_by("a.example:81", "a.example")
                && !passes_by("10.0.0.0/8", "11.0.0.1")
        );
    }
}
