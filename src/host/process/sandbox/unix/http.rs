//! Reads a request to a proxy, and passes it on. Each connection serves one host.

use std::fmt::Write;
use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::hosts::Target;
use crate::model::settings::is_host;

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;

pub trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub struct Request {
    pub target: Target,
    /// `None` for `CONNECT`, which asks for a tunnel.
    plain: Option<Plain>,
    /// What the client has sent after the head.
    rest: Vec<u8>,
}

struct Plain {
    method: String,
    url: http::Uri,
    /// The lines that are passed on, with the empty one that ends them.
    headers: Vec<u8>,
}

impl Request {
    pub async fn read(client: &mut impl Stream) -> io::Result<Self> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_HEAD_BYTES && client.read_buf(&mut bytes).await? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut head = httparse::Request::new(&mut headers);
            if let httparse::Status::Complete(length) =
                head.parse(&bytes).map_err(io::Error::other)?
            {
                return Self::of(&head, bytes[length..].to_vec())
                    .ok_or(io::ErrorKind::InvalidData.into());
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }

    fn of(head: &httparse::Request, rest: Vec<u8>) -> Option<Self> {
        let (method, url) = (head.method?.to_owned(), head.path?.parse::<http::Uri>().ok()?);
        let target = Target::of_url(&url)
            .filter(|target| is_host(&target.to_string()) && target.host.len() < 256)?;
        if method == "CONNECT" {
            return Some(Self { target, plain: None, rest });
        }
        if url.scheme_str() != Some("http") {
            return None;
        }
        // The host that was judged is the only one that the server is told of.
        let mut headers = format!("Host: {}\r\n", authority(&target)).into_bytes();
        let mut connection = "close";
        for header in head.headers.iter() {
            match &*header.name.to_lowercase() {
                "host"
                | "connection"
                | "keep-alive"
                | "proxy-connection"
                | "proxy-authorization" => continue,
                "upgrade" => connection = "Upgrade",
                _ => {}
            }
            headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        headers.extend(format!("Connection: {connection}\r\n\r\n").bytes());
        Some(Self { target, plain: Some(Plain { method, url, headers }), rest })
    }

    /// Connects the client with the server that it has asked for, until either is done.
    pub async fn serve(self, mut client: impl Stream, mut server: impl Stream) -> io::Result<()> {
        match &self.plain {
            Some(plain) => server.write_all(&plain.head("", None)).await?,
            None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
        }
        self.join(client, server).await
    }

    /// As [`Self::serve`], through another proxy. `login` is for that proxy, in Base64.
    pub async fn pass_on(
        self,
        client: impl Stream,
        mut proxy: impl Stream,
        login: Option<&str>,
    ) -> io::Result<()> {
        let head = match &self.plain {
            Some(plain) => plain.head(&format!("http://{}", authority(&self.target)), login),
            None => tunnel_request(&self.target, login).into_bytes(),
        };
        proxy.write_all(&head).await?;
        self.join(client, proxy).await
    }

    pub fn is_tunnel(&self) -> bool {
        self.plain.is_none()
    }

    async fn join(self, mut client: impl Stream, mut server: impl Stream) -> io::Result<()> {
        server.write_all(&self.rest).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }
}

impl Plain {
    fn head(&self, origin: &str, login: Option<&str>) -> Vec<u8> {
        let query = self.url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let line = format!(
            "{} {origin}{}{query} HTTP/1.1\r\n{}",
            self.method,
            self.url.path(),
            login_header(login)
        );
        [line.as_bytes(), &self.headers].concat()
    }
}

fn authority(target: &Target) -> String {
    let written = target.to_string();
    written.strip_suffix(":80").unwrap_or(&written).to_owned()
}

fn login_header(login: Option<&str>) -> String {
    login.map(|login| format!("Proxy-Authorization: Basic {login}\r\n")).unwrap_or_default()
}

pub fn tunnel_request(target: &Target, login: Option<&str>) -> String {
    format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", login_header(login))
}

/// Answers in the proxy's own name. `status` is a code and its reason, such as "403 Forbidden".
pub async fn answer(client: &mut impl Stream, status: &str, message: &str) -> io::Result<()> {
    let mut response =
        format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n");
    let _ = write!(response, "Content-Length: {}\r\n\r\n{message}\n", message.len() + 1);
    client.write_all(response.as_bytes()).await?;
    client.shutdown().await?;
    // Closing with a body unread would reset the connection before the client has its answer.
    tokio::io::copy(client, &mut tokio::io::sink()).await.map(drop)
}

/// The check for the fuzzer: a request that is passed on names the host that was judged, and no other.
#[cfg(any(test, feature = "fuzzing"))]
pub fn fuzz_request(bytes: &[u8]) {
    use futures_util::FutureExt;
    let mut client = io::Cursor::new(bytes.to_vec());
    let Some(Ok(request)) = Request::read(&mut client).now_or_never() else { return };
    let head = match &request.plain {
        Some(plain) => plain.head(&format!("http://{}", authority(&request.target)), None),
        None => tunnel_request(&request.target, None).into_bytes(),
    };
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS + 2];
    let mut sent = httparse::Request::new(&mut headers);
    assert_eq!(sent.parse(&head), Ok(httparse::Status::Complete(head.len())));
    let named = |name| sent.headers.iter().filter(|it| it.name.eq_ignore_ascii_case(name)).count();
    assert_eq!((named("host"), named("proxy-authorization")), (1, 0));
    let target = Request::of(&sent, Vec::new()).map(|again| again.target.to_string());
    assert_eq!(target, Some(request.target.to_string()));
}
