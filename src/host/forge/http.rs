//! Requests to a forge's API, with paging, rate limits and retries.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::token::Token;
use crate::host::clock;
use crate::model::forge::Address;
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::ForgeKind;
use crate::model::text;
use crate::model::units::Timestamp;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TRIES: u32 = 5;
const MAX_REPLY_BYTES: u64 = 64 << 20;
const MAX_PAGES: u32 = 1000;
/// A longer wait for a rate limit is left to the caller, who can tell the user of it.
const MAX_SILENT_WAIT: Duration = Duration::from_secs(10);

/// How a request waits.
#[derive(Clone)]
pub struct Patience {
    /// The longest wait before another try.
    pub retry_delay: Duration,
    pub should_cancel: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Patience {
    pub fn sleep(&self, length: Duration) -> Result<(), Problem> {
        let began = Instant::now();
        while !(self.should_cancel)() {
            let Some(left) = length.checked_sub(began.elapsed()) else { return Ok(()) };
            std::thread::sleep(left.min(Duration::from_millis(200)));
        }
        Err(Problem::new(FailureKind::Cancelled, "stopped while waiting for the forge"))
    }
}

pub struct Http {
    agent: ureq::Agent,
    api: String,
    kind: ForgeKind,
    pub token: Token,
    pub patience: Patience,
    /// No request is sent before this time.
    limited_until: Cell<Timestamp>,
    /// A request has had all its tries, so the work around it gets no more either.
    has_given_up: Cell<bool>,
}

pub(super) struct Reply {
    pub status: u16,
    headers: HeaderMap,
    pub body: Value,
}

impl Reply {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The forge's own words for what is wrong.
    pub fn complaint(&self) -> String {
        let details = self.body["errors"].as_array().into_iter().flatten().map(|it| &it["message"]);
        let all = [&self.body["message"]].into_iter().chain(details).filter_map(Value::as_str);
        text::one_line(&all.collect::<Vec<_>>().join(": "), 300)
    }

    /// How long the reply asks us to send nothing.
    fn pause(&self) -> Option<Duration> {
        let seconds = |name| self.header(name)?.trim().parse::<u32>().ok();
        let is_refused = matches!(self.status, 403 | 429 | 503);
        let second = Duration::from_secs(1);
        if let Some(after) = seconds("retry-after").filter(|_| is_refused) {
            Some(second * after)
        } else if let (Some(0), Some(reset)) =
            (seconds("x-ratelimit-remaining"), seconds("x-ratelimit-reset"))
        {
            Some(Timestamp::from_seconds(reset.into()).since(clock::now()) + second)
        } else if self.status == 429
            || (self.status == 403 && self.complaint().contains("rate limit"))
        {
            // GitHub asks for a minute where it names no time.
            Some(second * 60)
        } else {
            None
        }
    }
}

impl Http {
    pub fn new(address: &Address, token: Token, patience: Patience) -> Result<Self, Problem> {
        let config = crate::host::http::client()?
            .http_status_as_error(false)
            // The token is for this address alone.
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT));
        Ok(Self {
            agent: config.build().into(),
            api: address.api.clone(),
            kind: address.kind,
            token,
            patience,
            limited_until: Cell::default(),
            has_given_up: Cell::default(),
        })
    }

    /// How long the forge's rate limit still holds.
    pub fn limited_for(&self) -> Duration {
        self.limited_until.get().since(clock::now())
    }

    /// Does `work`, and again after a transient failure. A reply may be lost after its request took
    /// effect, so work that creates something must first look whether it is there.
    pub fn retrying<T>(&self, mut work: impl FnMut() -> Result<T, Problem>) -> Result<T, Problem> {
        let mut tries = 0;
        loop {
            self.has_given_up.set(false);
            tries += 1;
            match work() {
                Err(problem) if problem.kind == FailureKind::Transient => {
                    if tries == MAX_TRIES
                        || self.has_given_up.get()
                        || self.limited_for() > MAX_SILENT_WAIT
                    {
                        self.has_given_up.set(true);
                        return Err(problem);
                    }
                }
                other => return other,
            }
            self.patience.sleep(Duration::from_secs(1 << tries).min(self.patience.retry_delay))?;
        }
    }

    /// Sends one request. A failure that may pass is an error, and any other reply is returned.
    pub(super) fn send(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply, Problem> {
        let transient =
            |why: String| Problem::new(FailureKind::Transient, format!("{} {why}", self.api));
        let limited = || {
            transient(format!("has a rate limit until {}", clock::moment(self.limited_until.get())))
        };
        if self.limited_for() > MAX_SILENT_WAIT {
            return Err(limited());
        }
        self.patience.sleep(self.limited_for())?;
        let reply = self
            .exchange(method, path, body)
            .map_err(|error| transient(format!("cannot be reached: {error}")))?;
        let pause = reply.pause();
        if let Some(pause) = pause {
            self.limited_until.set(clock::now() + pause);
        }
        match reply.status {
            403 | 429 if pause.is_some() => Err(limited()),
            408 | 500.. => Err(transient(format!("answered with error {}", reply.status))),
            _ => Ok(reply),
        }
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply, ureq::Error> {
        // On GitHub Enterprise, GraphQL lies beside the REST API and not under it.
        let api = if path == "/graphql" { self.api.trim_end_matches("/v3") } else { &self.api };
        let request = Request::builder()
            .method(method)
            .uri(format!("{api}{path}"))
            .header("Accept", "application/vnd.github+json, application/json")
            .header("Authorization", format!("Bearer {}", self.token.secret));
        let response = match body {
            Some(json) => self
                .agent
                .run(request.header("Content-Type", "application/json").body(json.to_string())?),
            None => self.agent.run(request.body(())?),
        };
        let (head, mut body) = response?.into_parts();
        let bytes = body.with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        // An error page need not be JSON. `accept` refuses a success that is not.
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }

    /// Returns the JSON of a successful reply, or else what is wrong with the set-up.
    pub(super) fn accept(&self, path: &str, reply: Reply) -> Result<Value, Problem> {
        let (status, source) = (reply.status, self.token.source);
        let hint = match status {
            200..300 if reply.body.is_object() || reply.body.is_array() => return Ok(reply.body),
            200..300 => "That is not the forge's JSON. Check forge.api_url".to_owned(),
            300..=399 => {
                "If the repository has moved, give its new address to `git remote set-url origin`"
                    .to_owned()
            }
            401 => format!("The token from {source} is wrong or has expired. Give a new one"),
            403 | 404 => format!(
                "Let the token from {source} write contents, issues and pull requests, and read checks"
            ),
            _ => "Mend that on the forge, and start again".to_owned(),
        };
        let path = path.split('?').next().unwrap_or(path);
        let complaint = Some(self.token.masked_in(&reply.complaint())).filter(|it| !it.is_empty());
        let complaint = complaint.map(|it| format!(" ({it})")).unwrap_or_default();
        Err(Problem::setup(format!("{}{path} answered {status}{complaint}", self.api), hint))
    }

    /// Sends a request once, and returns its JSON.
    pub(super) fn write(&self, method: &str, path: &str, body: &Value) -> Result<Value, Problem> {
        self.accept(path, self.send(method, path, Some(body))?)
    }

    fn get(&self, path: &str) -> Result<Reply, Problem> {
        self.retrying(|| self.send("GET", path, None))
    }

    /// Returns `None` if the thing is not there, or not for this token to see.
    pub(super) fn get_if_visible(&self, path: &str) -> Result<Option<Value>, Problem> {
        let reply = self.get(path)?;
        if matches!(reply.status, 403 | 404 | 410) {
            Ok(None)
        } else {
            self.accept(path, reply).map(Some)
        }
    }

    /// Whether the thing is known not to be there, and is not just hidden.
    pub(super) fn is_missing(&self, path: &str) -> Result<bool, Problem> {
        Ok(self.get(path)?.status == 404)
    }

    pub(super) fn list(&self, path: &str) -> Result<Vec<Value>, Problem> {
        self.pages(path, "", |_| false)
    }

    /// Reads every page, or those up to the first with an item that `is_enough`. The list is at
    /// the JSON pointer `place`. Pages are counted, since a link could lead to another host.
    pub(super) fn pages(
        &self,
        path: &str,
        place: &str,
        is_enough: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, Problem> {
        let size = if self.kind == ForgeKind::GitHub { "per_page=100" } else { "limit=50" };
        let (joiner, mut items) = (if path.contains('?') { '&' } else { '?' }, Vec::new());
        for page in 1..=MAX_PAGES {
            let reply = self.get(&format!("{path}{joiner}{size}&page={page}"))?;
            let has_next = reply.header("link").is_some_and(|link| link.contains("rel=\"next\""));
            // Some of Gitea's lists give only their length.
            let total = reply.header("x-total-count").and_then(|it| it.parse().ok()).unwrap_or(0);
            let found = match self.accept(path, reply)?.pointer_mut(place).map(Value::take) {
                Some(Value::Array(found)) => found,
                Some(Value::Null) => Vec::new(),
                _ => {
                    return Err(Problem::setup(
                        format!("{}{path} answered with no list", self.api),
                        "Check forge.kind and forge.api_url",
                    ));
                }
            };
            let is_last = found.is_empty() || found.iter().any(&is_enough);
            items.extend(found);
            if is_last || (!has_next && items.len() >= total) {
                return Ok(items);
            }
        }
        Err(Problem::setup(
            format!("{}{path} has more than {MAX_PAGES} pages", self.api),
            "Use a label that fewer issues have",
        ))
    }
}

/// Makes text safe as a part of a path or a query.
pub(super) fn encode(text: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, UNSAFE).to_string()
}
