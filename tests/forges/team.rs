//! A repository on a forge, and what its people do there. `owner` and `bot` can write to it, and
//! `stranger` cannot.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::proxy::{Proxy, client};
use crate::scratch::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Gitea,
    GitHub,
}

#[derive(Clone)]
pub struct Team {
    pub kind: Kind,
    name: String,
}

/// A clone of the team's repository, with a home and a state folder of its own.
pub struct Machine {
    pub project: Project,
    pub proxy: Proxy,
    pub token: String,
    kind: Kind,
}

fn variable(name: &str) -> String {
    std::env::var(name).expect("tests/forges/run starts the servers, and sets this variable")
}

impl Team {
    pub fn new(kind: Kind) -> Self {
        Self::named(kind, "shop")
    }

    pub fn named(kind: Kind, stem: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name =
            format!("{stem}-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::SeqCst));
        let team = Self { kind, name };
        team.send("owner", "POST", "/user/repos", json!({"name": team.name}));
        team.call(
            "owner",
            "PUT",
            "collaborators/bot",
            json!({"permission": team.either("write", "push")}),
        );
        team.call("owner", "POST", "labels", json!({"name": "ralph", "color": "00aabb"}));
        let first = Project::empty();
        first.write("README.md", "A shop.\n");
        first.git("init -q -b main");
        first.commit();
        first.git(&format!("push -q {} main", team.git_url("owner")));
        let pulls = format!("/repos/owner/{}/pulls", team.name);
        eventually("the forge has seen the push", || {
            team.try_send("owner", "GET", &pulls, &Value::Null).0
        });
        team
    }

    pub fn either<T>(&self, on_gitea: T, on_github: T) -> T {
        if self.kind == Kind::Gitea { on_gitea } else { on_github }
    }

    fn site(&self) -> String {
        variable(self.either("GITEA_URL", "GITHUB_MOCK_URL"))
    }

    pub fn token(&self, user: &str) -> String {
        match self.kind {
            Kind::Gitea => variable(&format!("TOKEN_OF_{user}")),
            Kind::GitHub => format!("made-up-token-{user}"),
        }
    }

    /// The address for git, with this user's token in it.
    pub fn git_url(&self, user: &str) -> String {
        let login = format!("://{user}:{}@", self.token(user));
        format!("{}/owner/{}.git", self.site().replace("://", &login), self.name)
    }

    fn try_send(&self, user: &str, method: &str, path: &str, body: &Value) -> (bool, Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/{}{path}", self.site(), self.either("v1", "v3")))
            .header("Authorization", format!("Bearer {}", self.token(user)))
            .header("Content-Type", "application/json");
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut reply = client().run(request.body(body).unwrap()).unwrap();
        (
            reply.status().is_success(),
            reply.body_mut().read_to_string().unwrap().parse().unwrap_or_default(),
        )
    }

    #[track_caller]
    fn send(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (is_success, reply) = self.try_send(user, method, path, &body);
        assert!(is_success, "{method} {path}: {reply}");
        reply
    }

    #[track_caller]
    pub fn call(&self, user: &str, method: &str, rest: &str, body: Value) -> Value {
        self.send(user, method, &format!("/repos/owner/{}/{rest}", self.name), body)
    }

    #[track_caller]
    pub fn get(&self, rest: &str) -> Value {
        self.call("owner", "GET", rest, Value::Null)
    }

    /// Opens an issue, and returns its number.
    pub fn unlabelled_issue(&self, title: &str, body: &str) -> u64 {
        self.call("stranger", "POST", "issues", json!({"title": title, "body": body}))["number"]
            .as_u64()
            .unwrap()
    }

    pub fn issue(&self, title: &str, body: &str) -> u64 {
        let number = self.unlabelled_issue(title, body);
        self.set_labels(number, &["ralph"]);
        number
    }

    pub fn set_labels(&self, number: u64, labels: &[&str]) {
        self.call("owner", "PUT", &format!("issues/{number}/labels"), json!({"labels": labels}));
    }

    pub fn comment(&self, user: &str, number: u64, body: &str) {
        self.call(user, "POST", &format!("issues/{number}/comments"), json!({"body": body}));
    }

    pub fn comments(&self, number: u64) -> Vec<String> {
        bodies(&self.get(&format!("issues/{number}/comments")))
    }

    /// Newest first.
    pub fn pulls(&self) -> Vec<Value> {
        self.get("pulls?state=all").as_array().unwrap().clone()
    }

    /// The only pull request.
    #[track_caller]
    pub fn pull(&self) -> Value {
        let mut pulls = self.pulls();
        assert_eq!(pulls.len(), 1, "{pulls:?}");
        pulls.remove(0)
    }

    pub fn body(&self) -> String {
        self.pull()["body"].as_str().unwrap().to_owned()
    }

    pub fn tip(&self, branch: &str) -> String {
        let listed = Project::empty()
            .git(&format!("ls-remote {} refs/heads/{branch}", self.git_url("owner")));
        listed.lines().find_map(|line| line.split_once('\t')).unwrap_or_default().0.to_owned()
    }

    pub fn review(&self, user: &str, file: &str, body: &str) {
        let comments =
            [json!({"path": file, self.either("new_position", "line"): 1, "body": body})];
        let review = json!({"event": "COMMENT", "body": "", "comments": comments});
        self.call(user, "POST", &format!("pulls/{}/reviews", self.pull()["number"]), review);
    }

    /// Ralph's replies to review comments.
    pub fn replies(&self) -> Vec<String> {
        let list = format!("{}/{}/comments", self.either("issues", "pulls"), self.pull()["number"]);
        bodies(&self.get(&list)).into_iter().filter(|body| body.contains("ralph:reply")).collect()
    }

    pub fn set_status(&self, commit: &str, state: &str) {
        let status =
            json!({"state": state, "context": "lint", "description": "Line 3 is too long"});
        self.call("owner", "POST", &format!("statuses/{commit}"), status);
    }

    /// Squashes the pull request into main. Gitea first needs a moment to see that it can.
    pub fn merge(&self) {
        let path = format!("/repos/owner/{}/pulls/{}/merge", self.name, self.pull()["number"]);
        let (method, body) = self.either(
            ("POST", json!({"Do": "squash", "delete_branch_after_merge": true})),
            ("PUT", json!({"merge_method": "squash"})),
        );
        eventually("the pull request is merged", || self.try_send("owner", method, &path, &body).0);
    }

    pub fn machine(&self, calls: &[Value]) -> Machine {
        let (project, proxy) = (Project::empty(), Proxy::to(self.site()));
        project.git(&format!("clone -q {} .", self.git_url("owner")));
        project.git(&format!("remote set-url origin {}/owner/{}.git", self.site(), self.name));
        let api = format!("{}/api/{}", proxy.url, self.either("v1", "v3"));
        let gate = "test ! -e broken";
        project.configure(json!({"forge": {"kind": self.either("gitea", "github"), "api_url": api}, "gates": [gate]}));
        project.script(calls);
        Machine { project, proxy, token: self.token("bot"), kind: self.kind }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        if self.kind == Kind::GitHub && !std::thread::panicking() {
            let mut reply = client().get(format!("{}/violations", self.site())).call().unwrap();
            assert_eq!(
                reply.body_mut().read_to_string().unwrap(),
                "[]",
                "GitHub's schemas were broken"
            );
        }
    }
}

fn bodies(comments: &Value) -> Vec<String> {
    comments.as_array().unwrap().iter().map(|it| it["body"].as_str().unwrap().to_owned()).collect()
}

impl Machine {
    pub fn prepare(&self, line: &str) -> Command {
        let mut command = self.project.prepare(line);
        command.env(
            if self.kind == Kind::Gitea { "GITEA_TOKEN" } else { "GITHUB_TOKEN" },
            &self.token,
        );
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.project.run_command(&mut self.prepare(line))
    }

    pub fn start(&self, line: &str) -> Running {
        self.project.spawn(&mut self.prepare(line))
    }
}
