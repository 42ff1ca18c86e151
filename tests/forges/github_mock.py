"""A mock of the part of GitHub Enterprise that Ralph and its tests use, with git over HTTP.

Usage: github_mock.py PORT FOLDER SCHEMAS. The token of the user NAME is `made-up-token-NAME`.
`GET /violations` lists the requests and replies that broke GitHub's schemas.
"""

import base64
import gzip
import itertools
import json
import os
import re
import subprocess
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from github_schemas import Schemas, Violation

PORT, FOLDER, SCHEMAS = int(sys.argv[1]), Path(sys.argv[2]), Schemas(Path(sys.argv[3]))
IDS, LOCK = itertools.count(100), threading.Lock()
REPOSITORIES, ROUTES, VIOLATIONS = {}, [], []
# The token of a CI job belongs to no user.
JOB = "github-actions[bot]"


class Refusal(Exception):
    pass


class Repository:
    def __init__(self, name, owner):
        self.folder, self.writers = FOLDER / f"{name}.git", {owner, JOB}
        self.json = {"id": next(IDS), "full_name": name, "default_branch": "main"}
        self.issues, self.comments, self.statuses, self.runs = {}, defaultdict(list), defaultdict(dict), []
        self.reviews, self.line_comments = defaultdict(list), defaultdict(list)
        self.folder.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")

    def git(self, *args):
        identity = ["-c", "user.name=Mock", "-c", "user.email=mock@example.invalid"]
        return subprocess.run(["git", *identity, *args], cwd=self.folder, capture_output=True, text=True).stdout.strip()

    def tip(self, branch):
        return self.git("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}")

    def add(self, call, **fields):
        number = len(self.issues) + 1
        self.issues[number] = {**call.written(), "number": number, "title": call.body["title"], "state": "open", **fields}
        return self.issues[number]

    def issue(self, number):
        if int(number) not in self.issues:
            raise Refusal(404, "Not Found")
        issue = self.issues[int(number)]
        if "head" in issue and issue["state"] == "open":
            issue["head"]["sha"] = self.tip(issue["head"]["ref"])
        return {**issue, "comments": len(self.comments[int(number)])}

    def listed(self, call):
        wanted = call.query.get("state", "open")
        return [self.issue(n) for n, it in reversed(self.issues.items()) if wanted in ("all", it["state"])]


class Call:
    def __init__(self, user, query, body):
        self.user, self.query, self.body = user, query, body

    def written(self, body=None):
        number, text = next(IDS), (body or self.body).get("body") or ""
        if len(text) > 65536:
            raise Refusal(422, "Body is too long (maximum is 65536 characters)")
        url = f"http://127.0.0.1:{PORT}/{number}"
        return {"id": number, "node_id": f"N{number}", "body": text, "user": {"login": self.user}, "html_url": url}


def route(method, rest, status=200):
    template = rest if rest.startswith("/user") else "/repos/{owner}/{repo}" + rest
    pattern = re.compile("/api/v3" + re.sub(r"\{\w+\}", "([^/]+)", template))
    return lambda handle: ROUTES.append((method, pattern, template, status, handle))


@route("GET", "/user")
def _(call):
    if call.user == JOB:
        raise Refusal(403, "Resource not accessible by integration")
    return {"login": call.user, "user_view_type": "private"}


@route("POST", "/user/repos", 201)
def _(call):
    name = f"{call.user}/{call.body['name']}"
    REPOSITORIES[name] = Repository(name, call.user)
    return REPOSITORIES[name].json


@route("GET", "")
def _(call, repo):
    return {**repo.json, "permissions": {"pull": True, "push": call.user in repo.writers - {JOB}}}


@route("PUT", "/collaborators/{username}", 204)
def _(call, repo, user):
    repo.writers.add(user)


@route("GET", "/collaborators/{username}/permission")
def _(call, repo, user):
    return {"permission": "write" if user in repo.writers - {JOB} else "read"}


@route("POST", "/labels", 201)
def _(call, repo):
    return call.body


@route("POST", "/issues", 201)
def _(call, repo):
    return repo.add(call, labels=[{"name": name} for name in call.body.get("labels", [])])


@route("GET", "/issues")
def _(call, repo):
    return [it for it in repo.listed(call) if {"name": call.query["labels"]} in it["labels"]]


@route("GET", "/issues/{issue_number}")
def _(call, repo, number):
    return repo.issue(number)


@route("PATCH", "/issues/{issue_number}")
def _(call, repo, number):
    repo.issues[int(number)].update(call.body)
    return repo.issue(number)


@route("PUT", "/issues/{issue_number}/labels")
def _(call, repo, number):
    repo.issues[int(number)]["labels"] = [{"name": name} for name in call.body["labels"]]
    return repo.issue(number)["labels"]


@route("GET", "/issues/{issue_number}/comments")
def _(call, repo, number):
    return repo.comments[int(number)]


@route("POST", "/issues/{issue_number}/comments", 201)
def _(call, repo, number):
    repo.comments[int(number)].append(call.written())
    return repo.comments[int(number)][-1]


@route("GET", "/pulls")
def _(call, repo):
    pulls = [it for it in repo.listed(call) if "head" in it]
    return [it for it in pulls if call.query.get("head") in (None, it["head"]["label"])]


@route("POST", "/pulls", 201)
def _(call, repo):
    owner = repo.json["full_name"].split("/")[0]
    head, base = (
        {"ref": name, "label": f"{owner}:{name}", "sha": repo.tip(name), "repo": repo.json}
        for name in (call.body["head"], call.body["base"])
    )
    if any(it.get("head", {}).get("ref") == head["ref"] for it in repo.listed(call)):
        raise Refusal(422, "A pull request already exists")
    if not head["sha"] or not repo.git("rev-list", f"{base['sha']}..{head['sha']}"):
        raise Refusal(422, "No commits between the branches")
    if call.body.get("draft") and "no-drafts" in repo.json["full_name"]:
        raise Refusal(422, "Draft pull requests are not supported in this repository.")
    return repo.add(call, head=head, base=base, draft=call.body.get("draft", False), labels=[], pull_request={})


@route("PATCH", "/pulls/{pull_number}")
def _(call, repo, number):
    call.written()
    repo.issues[int(number)].update(call.body)
    return repo.issue(number)


@route("PUT", "/pulls/{pull_number}/merge")
def _(call, repo, number):
    """Squashes, after which the branch cannot be used again."""
    pull = repo.issue(number)
    tree = repo.git("merge-tree", "--write-tree", "main", pull["head"]["sha"])
    repo.git("update-ref", "refs/heads/main", repo.git("commit-tree", tree, "-p", "main", "-m", pull["title"]))
    for closed in [number, *re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", pull["body"])]:
        repo.issues[int(closed)]["state"] = "closed"
    return {"merged": True}


@route("GET", "/pulls/{pull_number}/reviews")
def _(call, repo, number):
    return repo.reviews[number]


@route("POST", "/pulls/{pull_number}/reviews")
def _(call, repo, number):
    state = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED", "APPROVE": "APPROVED"}[call.body["event"]]
    review = {**call.written(), "state": state}
    repo.reviews[number].append(review)
    for comment in call.body.get("comments", []):
        repo.line_comments[number].append({**comment, **call.written(comment), "pull_request_review_id": review["id"]})
    return review


@route("GET", "/pulls/{pull_number}/comments")
def _(call, repo, number):
    return repo.line_comments[number]


@route("POST", "/pulls/{pull_number}/comments/{comment_id}/replies", 201)
def _(call, repo, number, first):
    review = {**call.written(), "body": "", "state": "COMMENTED"}
    repo.reviews[number].append(review)
    [first] = [it for it in repo.line_comments[number] if it["id"] == int(first) and "in_reply_to_id" not in it]
    reply = {**first, **call.written(), "in_reply_to_id": first["id"], "pull_request_review_id": review["id"]}
    repo.line_comments[number].append(reply)
    return reply


@route("POST", "/statuses/{sha}", 201)
def _(call, repo, commit):
    repo.statuses[commit][call.body["context"]] = call.body
    return call.body


@route("GET", "/commits/{ref}/status")
def _(call, repo, commit):
    return {"state": "pending", "statuses": list(repo.statuses[commit].values())}


@route("POST", "/check-runs", 201)
def _(call, repo):
    output = {**call.body["output"], "annotations_count": len(call.body["output"]["annotations"])}
    repo.runs.append({**call.body, "id": len(repo.runs), "status": "completed", "output": output})
    return repo.runs[-1]


@route("GET", "/commits/{ref}/check-runs")
def _(call, repo, commit):
    return {"check_runs": [run for run in repo.runs if run["head_sha"] == commit]}


@route("GET", "/check-runs/{check_run_id}/annotations")
def _(call, repo, run):
    return repo.runs[int(run)]["output"]["annotations"]


def set_draft(call):
    mutation = SCHEMAS.check_mutation(call.body["query"])
    for repo in REPOSITORIES.values():
        for pull in repo.issues.values():
            if pull["node_id"] == call.body["variables"]["id"]:
                pull["draft"] = mutation == "convertPullRequestToDraft"
    return {"data": {mutation: {"clientMutationId": None}}}


def rest(method, path, call):
    """Returns the status, the reply and its headers."""
    for wanted, pattern, template, status, handle in ROUTES:
        if wanted != method or not (found := pattern.fullmatch(path)):
            continue
        SCHEMAS.check_request(method, template, call.query, call.body)
        arguments, headers = list(found.groups()), {}
        if arguments:
            if not (repo := REPOSITORIES.get("/".join(arguments[:2]))):
                raise Refusal(404, "Not Found")
            arguments[:2] = [repo]
        reply = handle(call, *arguments)
        if isinstance(reply, list):
            page, size = int(call.query.get("page", 1)), min(int(call.query.get("per_page", 30)), 100)
            if page * size < len(reply):
                headers["Link"] = f'<http://127.0.0.1:{PORT}{path}?page={page + 1}>; rel="next"'
            reply = reply[(page - 1) * size : page * size]
        return status, SCHEMAS.complete_reply(method, template, status, reply), headers
    raise Violation(f"the mock has no {method} {path}")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def user(self):
        [(scheme, _, token)] = [it.partition(" ") for it in self.headers.get_all("Authorization", [""])]
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if not token.startswith("made-up-token-"):
            raise Refusal(401, "Bad credentials")
        return token.removeprefix("made-up-token-").replace("job", JOB)

    def git(self, url, data):
        repo = REPOSITORIES[url.path[1:].partition(".git/")[0]]
        if "receive-pack" in self.path and self.user() not in repo.writers:
            raise Refusal(403, "Write access to repository not granted.")
        variables = {
            "GIT_PROJECT_ROOT": str(FOLDER),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": self.user(),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        data = gzip.decompress(data) if self.headers.get("Content-Encoding") == "gzip" else data
        output = subprocess.run(["git", "http-backend"], input=data, env=os.environ | variables, capture_output=True)
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        self.send(200, body, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    def serve(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers = 200, {}
        try:
            if ".git/" in url.path:
                return self.git(url, data)
            if url.path == "/violations":
                reply = VIOLATIONS
            else:
                call = Call(self.user(), dict(parse_qsl(url.query)), json.loads(data) if data else None)
                with LOCK:
                    if url.path == "/api/graphql":
                        reply = set_draft(call)
                    else:
                        status, reply, headers = rest(self.command, url.path, call)
        except Refusal as refusal:
            status, reply = refusal.args[0], {"message": refusal.args[1]}
            headers = {"WWW-Authenticate": 'Basic realm="mock"'}
        except Violation as violation:
            VIOLATIONS.append(str(violation))
            status, reply = 400, {"message": str(violation)}
        self.send(status, b"" if reply is None else json.dumps(reply).encode(), headers)

    do_GET = do_POST = do_PUT = do_PATCH = serve


ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
