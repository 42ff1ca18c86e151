//! Stands between Ralph and a forge's API, so that a test can see each request and make it fail.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub enum Fault {
    None,
    /// The request does not reach the forge, and gets this status and these header lines.
    Refuse(u16, String),
    /// The request takes effect, and its reply is lost.
    LoseReply,
}

/// Gets each request as `METHOD /path`.
type Rule = Box<dyn FnMut(&str) -> Fault + Send>;

pub struct Proxy {
    pub url: String,
    rule: Arc<Mutex<Rule>>,
}

pub fn client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

impl Proxy {
    pub fn to(forge: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let rule = Arc::new(Mutex::<Rule>::new(Box::new(|_| Fault::None)));
        let proxy =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), rule: rule.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                // A Ralph that was killed leaves half a request.
                let _ = serve(stream.unwrap(), &forge, &rule);
            }
        });
        proxy
    }

    pub fn set(&self, rule: impl FnMut(&str) -> Fault + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }
}

fn serve(mut stream: TcpStream, forge: &str, rule: &Mutex<Rule>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let line = head.first()?.trim_end_matches(" HTTP/1.1");
    let (method, path) = line.split_once(' ')?;
    let (mut request, mut body) =
        (ureq::http::Request::builder().method(method).uri(format!("{forge}{path}")), Vec::new());
    for (name, value) in head.iter().filter_map(|line| line.split_once(": ")) {
        match name {
            "content-length" => body.resize(value.parse().ok()?, 0),
            "authorization" | "content-type" => request = request.header(name, value),
            _ => {}
        }
    }
    reader.read_exact(&mut body).ok()?;
    let fault = rule.lock().unwrap()(line);
    let (status, headers, body) = match &fault {
        Fault::Refuse(status, headers) => (*status, headers.clone(), Vec::new()),
        _ => {
            let mut reply = client().run(request.body(body).unwrap()).unwrap();
            let header =
                |name| Some(format!("{name}: {}\r\n", reply.headers().get(name)?.to_str().ok()?));
            let headers = ["link", "x-total-count"].into_iter().filter_map(header).collect();
            (reply.status().as_u16(), headers, reply.body_mut().read_to_vec().unwrap())
        }
    };
    if matches!(fault, Fault::LoseReply) {
        return None;
    }
    let head = format!(
        "HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), &body].concat()).ok()
}
