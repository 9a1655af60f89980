"""Local stand-ins for GitHub and GitLab. Each serves one request, from `main` to `topic` in a real
repository, and refuses what its API's documentation says is refused."""

import json
import re
import subprocess
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import graphql

# The part of GitHub's GraphQL API that we use.
GITHUB_SCHEMA = graphql.build_schema("""
    interface Actor { login: String! }
    type User implements Actor { login: String! }
    type Bot implements Actor { login: String! }
    type Query { viewer: User!, repository(owner: String!, name: String!): Repository }
    type Repository { pullRequest(number: Int!): PullRequest }
    type PullRequest { reviewThreads(first: Int, after: String): Threads! }
    type PageInfo { hasNextPage: Boolean!, endCursor: String }
    type Threads { pageInfo: PageInfo!, nodes: [Thread] }
    type Thread { id: ID!, path: String!, isResolved: Boolean!, resolvedBy: User, comments(first: Int): Comments! }
    type Comments { nodes: [Comment] }
    enum ReactionContent { THUMBS_UP, THUMBS_DOWN }
    type Comment { id: ID!, body: String!, author: Actor, reactions(content: ReactionContent, first: Int): Reactions! }
    type Reactions { nodes: [Reaction] }
    type Reaction { user: User }
    enum Classifier { OUTDATED, RESOLVED }
    input Edit { pullRequestReviewCommentId: ID!, body: String! }
    input Resolve { threadId: ID! }
    input Minimize { subjectId: ID!, classifier: Classifier! }
    type Payload { clientMutationId: String }
    type Mutation {
        updatePullRequestReviewComment(input: Edit!): Payload
        resolveReviewThread(input: Resolve!): Payload
        minimizeComment(input: Minimize!): Payload
    }
""")

# Each person's id, role on GitHub, and access level on GitLab. A stranger has neither.
PEOPLE = {"us": (1, None, 30), "maintainer": (3, "write", 40), "triager": (4, "read", 20), "stranger": (5, None, None)}


@dataclass
class Comment:
    """One of ours, and the thread that it began."""

    body: str
    path: str | None = None
    first: int = 0
    last: int = 0
    resolver: str | None = None
    votes: dict = field(default_factory=dict)  # by person, "up" or "down"
    is_hidden: bool = False


@dataclass
class Reply:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


class Server:
    """Serves `answer` on a free port of the loopback interface, within a `with` block."""

    def __enter__(self):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url = urlsplit(self.path)
                request = SimpleNamespace(
                    method=self.command, path=url.path, query=dict(parse_qsl(url.query)), headers=self.headers
                )
                request.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
                if not (reply := outer.answer(request)):
                    return
                body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                self.send_response(reply.status)
                for name, value in (reply.headers | {"Content-Length": len(body), "Connection": "close"}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = serve

            def log_message(self, *_):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.http.shutdown()
        self.http.server_close()


class Host(Server):
    def __init__(self, repository):
        self.repository = repository
        self.reviews = []  # each a summary and its comments, which have a path, a first and last line, and a body
        self.others = []  # the bodies of other people's comments
        self.without_patch = set()
        self.limited = None  # the headers with which the next write is refused for a second
        self.limited_until = 0
        self.refuses_positions = False
        self.requests = []
        self.drops = 0  # how many of the next connections are closed without a word

    def answer(self, request):
        self.requests.append(request.path)
        if self.drops:
            self.drops -= 1
            return None
        if time.time() < self.limited_until:
            return Reply(400, {"message": "banned for not waiting"})
        if request.token not in ("writer", "fork") or not request.headers.get("User-Agent"):
            return Reply(401, {"message": "Bad credentials"})
        if request.method != "GET" and request.path != "/graphql" and request.token == "fork":
            return Reply(403, {"message": "Resource not accessible by integration"})
        if request.method == "POST" and self.limited:
            self.limited_until, headers, self.limited = time.time() + 0.9, self.limited(), None
            return Reply(self.LIMIT_STATUS, {"message": "slow down"}, headers)
        for (method, pattern), route in self.routes().items():
            if method == request.method and (match := re.fullmatch(pattern, request.path)):
                reply = route(request, *map(unquote, match.groups()))
                return reply if isinstance(reply, Reply) else Reply(200, reply)
        return Reply(404, {"message": "Not Found"})

    def page(self, request, items):
        size, number = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        link = f'<{self.url}{request.path}?per_page={size}&page={number + 1}>; rel="next"'
        return Reply(
            200, items[(number - 1) * size : number * size], {"Link": link} if number * size < len(items) else {}
        )

    def sha(self, revision):
        return self.repository.git("rev-parse", revision).strip()

    def merge_base(self):
        return self.repository.git("merge-base", "main", "topic").strip()

    def content(self, request, path):
        command = ["git", "cat-file", "blob", f"{request.query['ref']}:{path}"]
        done = subprocess.run(command, cwd=self.repository.path, capture_output=True, check=False)
        return Reply(404, {"message": "Not Found"}) if done.returncode else done.stdout

    def changes(self):
        """Each changed file's status letter, old path, new path and hunks."""
        fields = iter(self.repository.git("diff", "--name-status", "-z", "-M", "main...topic").split("\0")[:-1])
        patches = re.split("^diff --git ", self.repository.git("diff", "-M", "main...topic"), flags=re.MULTILINE)[1:]
        for status, patch in zip(fields, patches, strict=True):
            old = next(fields)
            new = next(fields) if status[0] == "R" else old
            yield status[0], old, new, "" if new in self.without_patch else "".join(patch.partition("@@")[1:])

    def hunks(self, path):
        """For each hunk, its new lines' numbers in the old version: None for an added line."""
        patch = next((patch for _, _, new, patch in self.changes() if new == path), "")
        for old, new, body in re.findall(r"^@@ -(\d+)\S* \+(\d+).*\n((?:[-+ \\].*\n)*)", patch, re.MULTILINE):
            old, new, lines = int(old), int(new), {}
            for sign in re.findall("^[-+ ]", body, re.MULTILINE):
                if sign != "-":
                    lines[new] = old if sign == " " else None
                old, new = old + (sign != "+"), new + (sign != "-")
            yield {} if self.refuses_positions else lines

    def comments(self):
        return [comment for review in self.reviews for comment in review.comments]

    def written(self, field, ours):
        """Comments with their authors: other people's, and then `ours`."""
        return [{"body": body, field: self.SOMEONE} for body in self.others] + [
            {"body": body, field: self.US} for body in ours
        ]

    def apply_suggestions(self):
        """Does what the button does: replaces the comment's whole lines."""
        for comment in sorted(self.comments(), key=lambda comment: -comment.first):
            fence, rest = re.search(r"^(`{3,})suggestion\S*\n(.*)", comment.body, re.MULTILINE | re.DOTALL).groups()
            suggested = re.split(f"^ {{0,3}}{fence}`*$", rest, flags=re.MULTILINE)[0]
            lines = self.repository.read(comment.path).decode().splitlines(True)
            lines[comment.first - 1 : comment.last] = [suggested]
            self.repository.write({comment.path: "".join(lines)})


class GitHub(Host):
    NAME, LIMIT_STATUS, RATE_PREFIX = "github", 403, "X-RateLimit"
    US, SOMEONE = {"login": "reviewer[bot]", "type": "Bot"}, {"login": "reviewer", "type": "User"}
    may_write_contents = True

    def environment(self, token):
        event = self.repository.path.parent / "event.json"
        event.write_text(json.dumps({"pull_request": {"number": 7}}))
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_TOKEN": token,
        }

    def routes(self):
        pull = "/repos/o/r/pulls/7"
        return {
            ("GET", pull): lambda _: {
                "head": {"sha": self.sha("topic")},
                "base": {"sha": self.sha("main")},
                "changed_files": len(list(self.changes())),
            },
            ("GET", f"{pull}/files"): lambda request: self.page(
                request, [self.file(*change) for change in self.changes()][:3000]
            ),
            ("GET", f"{pull}/comments"): lambda request: self.page(
                request, self.written("user", [comment.body for comment in self.comments()])
            ),
            ("GET", f"{pull}/reviews"): lambda request: self.page(
                request, self.written("user", [review.summary for review in self.reviews])
            ),
            ("POST", f"{pull}/reviews"): self.review,
            # The token is an app's, as a workflow's is.
            ("GET", "/user"): lambda _: Reply(403, {"message": "Resource not accessible by integration"}),
            ("POST", "/graphql"): self.graphql,
            ("GET", "/repos/o/r/pulls"): lambda request: self.page(
                request, [{"number": 7}] * (request.query.get("state") == "all")
            ),
            ("GET", r"/repos/o/r/collaborators/(\w+)/permission"): lambda _, name: {
                "permission": PEOPLE[name][1] or "none"
            },
            ("GET", r"/repos/o/r/compare/\w+\.\.\.\w+"): lambda _: {"merge_base_commit": {"sha": self.merge_base()}},
            ("GET", "/repos/o/r/contents/(.+)"): lambda request, path: (
                self.content(request, path) if "raw" in request.headers["Accept"] else {}
            ),
        }

    def graphql(self, request):
        ours = dict(enumerate(self.comments()))

        def node(id, comment, author):
            def reactions(_, content, first):
                voters = [name for name, vote in comment.votes.items() if content == f"THUMBS_{vote.upper()}"]
                return {"nodes": [{"user": {"login": name}} for name in voters[:first]]}

            # Here an app's name lacks its `[bot]`, so only its type tells it from a person of that name.
            begun = {"id": f"comment-{id}", "body": comment.body, "reactions": reactions}
            return {
                "id": f"thread-{id}",
                "path": comment.path,
                "isResolved": bool(comment.resolver),
                "resolvedBy": comment.resolver and {"login": comment.resolver},
                "comments": {"nodes": [begun | {"author": {"__typename": author, "login": "reviewer"}}]},
            }

        def threads(_, first, after=None):
            assert first <= 100
            nodes = [node("other", Comment(body, "z.py", resolver="maintainer"), "User") for body in self.others]
            nodes += [node(id, comment, "Bot") for id, comment in ours.items()]
            end = int(after or 0) + first
            more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
            return {"nodes": nodes[end - first : end], "pageInfo": more}

        def change(kind, id, is_allowed=True, **fields):
            if request.token != "writer" or not is_allowed:
                raise PermissionError("Resource not accessible by integration")
            vars(ours[int(id.removeprefix(f"{kind}-"))]).update(fields)
            return {}

        root = {
            "viewer": {"login": self.US["login"]},
            "repository": {"pullRequest": {"reviewThreads": threads}},
            "updatePullRequestReviewComment": lambda _, input: change(
                "comment", input["pullRequestReviewCommentId"], body=input["body"]
            ),
            "resolveReviewThread": lambda _, input: change(
                "thread", input["threadId"], self.may_write_contents, resolver="us"
            ),
            "minimizeComment": lambda _, input: change("comment", input["subjectId"], is_hidden=True),
        }
        asked = json.loads(request.body)
        result = graphql.graphql_sync(GITHUB_SCHEMA, asked["query"], root, variable_values=asked.get("variables"))
        errors = [
            {"message": error.message} | ({"type": "FORBIDDEN"} if isinstance(error.original_error, OSError) else {})
            for error in result.errors or []
        ]
        return {"data": result.data} | ({"errors": errors} if errors else {})

    def file(self, status, old, new, patch):
        status = {"A": "added", "D": "removed", "R": "renamed", "M": "modified"}[status]
        blobs = [
            self.repository.git("ls-tree", "--object-only", *at).strip()
            for at in [("topic", new), (self.merge_base(), old)]
        ]
        return (
            {"filename": new, "status": status, "sha": blobs[0], "changes": int(blobs[0] != blobs[1])}
            | ({"patch": patch} if patch else {})
            | ({"previous_filename": old} if old != new else {})
        )

    def review(self, request):
        review, comments = json.loads(request.body), []
        if review["event"] != "COMMENT" or not review["body"] or review["commit_id"] != self.sha("topic"):
            return Reply(422, {"message": "Unprocessable Entity"})
        for comment in review["comments"]:
            first, last = comment.get("start_line", comment["line"]), comment["line"]
            is_shown = any(first in hunk and last in hunk for hunk in self.hunks(comment["path"]))
            if (
                not is_shown
                or comment["side"] != "RIGHT"
                or comment.get("start_line", 0) >= last
                or len(comment["body"]) > 65536
            ):
                return Reply(422, {"message": "Line could not be resolved"})
            comments.append(Comment(comment["body"], comment["path"], first, last))
        self.reviews.append(SimpleNamespace(summary=review["body"], comments=comments))
        return {}


class GitLab(Host):
    NAME, LIMIT_STATUS, RATE_PREFIX = "gitlab", 429, "RateLimit"
    US, SOMEONE = {"id": 1}, {"id": 2}

    def __init__(self, repository):
        super().__init__(repository)
        self.drafts = {}
        self.changes_count = "1"

    def environment(self, token):
        return {
            "CI_API_V4_URL": self.url,
            "CI_MERGE_REQUEST_PROJECT_ID": "o/r",
            "CI_MERGE_REQUEST_IID": "7",
            "GITLAB_TOKEN": token,
        }

    def refs(self):
        return {"base_sha": self.merge_base(), "start_sha": self.sha("main"), "head_sha": self.sha("topic")}

    def routes(self):
        merge = "/projects/o%2Fr/merge_requests/7"
        bodies = [review.summary for review in self.reviews] + [comment.body for comment in self.comments()]
        return {
            ("GET", merge): lambda _: {"diff_refs": self.refs(), "changes_count": self.changes_count},
            ("GET", "/user"): lambda _: self.US,
            ("GET", f"{merge}/diffs"): lambda request: (
                self.page(request, [self.file(*change) for change in self.changes()])
                if int(request.query["per_page"]) <= 30
                else Reply(500, {"message": "500 Internal Server Error"})
            ),
            ("GET", f"{merge}/notes"): lambda request: self.page(request, self.written("author", bodies)),
            ("GET", "/projects/o%2Fr/merge_requests"): lambda request: self.page(request, [{"iid": 7}]),
            ("GET", f"{merge}/discussions"): lambda request: self.page(request, self.discussions()),
            ("PUT", rf"{merge}/discussions/thread-(\d+)"): lambda request, id: self.change(
                id, resolver="us" if json.loads(request.body)["resolved"] else None
            ),
            ("PUT", rf"{merge}/discussions/thread-(\d+)/notes/\1"): lambda request, id: self.change(
                id, body=json.loads(request.body)["body"]
            ),
            ("GET", rf"{merge}/notes/(\d+)/award_emoji"): lambda _, id: [
                {"name": f"thumbs{vote}", "user": {"id": PEOPLE[name][0]}}
                for name, vote in self.comments()[int(id)].votes.items()
            ],
            ("GET", r"/projects/o%2Fr/members/all/(\d+)"): lambda _, id: next(
                ({"access_level": level} for own, _, level in PEOPLE.values() if own == int(id) and level),
                Reply(404, {"message": "404 Not found"}),
            ),
            ("GET", f"{merge}/draft_notes"): lambda request: self.page(
                request, [{"id": id, "note": draft.body} for id, draft in self.drafts.items()]
            ),
            ("POST", f"{merge}/draft_notes"): self.draft,
            ("DELETE", rf"{merge}/draft_notes/(\d+)"): lambda _, id: self.drafts.pop(int(id)) and {},
            ("PUT", rf"{merge}/draft_notes/(\d+)/publish"): self.publish_one,
            ("POST", f"{merge}/draft_notes/bulk_publish"): self.publish,
            ("GET", "/projects/o%2Fr/repository/files/([^/]+)/raw"): self.content,
        }

    def file(self, status, old, new, patch):
        return {
            "old_path": old,
            "new_path": new,
            "new_file": status == "A",
            "deleted_file": status == "D",
            "diff": patch,
        }

    def discussions(self):
        def discussion(id, comment, author):
            resolver = comment.resolver and {"id": PEOPLE[comment.resolver][0]}
            note = {"id": id, "body": comment.body, "author": author, "position": {"new_path": comment.path}}
            return {"id": f"thread-{id}", "notes": [note | {"resolved": bool(resolver), "resolved_by": resolver}]}

        summaries = [{"id": "s", "notes": [{"body": review.summary, "author": self.US}]} for review in self.reviews]
        others = [discussion(999, Comment(body, "z.py", resolver="maintainer"), self.SOMEONE) for body in self.others]
        return summaries + others + [discussion(id, comment, self.US) for id, comment in enumerate(self.comments())]

    def change(self, id, **fields):
        vars(self.comments()[int(id)]).update(fields)
        return {}

    def draft(self, request):
        draft = json.loads(request.body)
        note = Comment(draft["note"])
        if at := draft.get("position"):
            # An added line has only `new_line`, and an unchanged one needs both.
            is_shown = any((at["new_line"], at.get("old_line")) in hunk.items() for hunk in self.hunks(at["new_path"]))
            is_renamed_right = any((old, new) == (at["old_path"], at["new_path"]) for _, old, new, _ in self.changes())
            if not (
                is_shown and is_renamed_right and self.refs().items() <= at.items() and at["position_type"] == "text"
            ):
                return Reply(400, {"message": "line_code can't be blank"})
            below = re.search(r"suggestion:-0\+(\d+)|$", note.body)[1]
            note.path, note.first, note.last = at["new_path"], at["new_line"], at["new_line"] + int(below or 0)
        self.drafts[id := max(self.drafts, default=0) + 1] = note
        return Reply(201, {"id": id, "note": note.body})

    def publish_one(self, _, id):
        draft = self.drafts.pop(int(id))
        if draft.path:
            self.reviews[-1].comments.append(draft)
        else:
            self.reviews.append(SimpleNamespace(summary=draft.body, comments=[]))
        return Reply(204, b"")

    def publish(self, _):
        [summary] = [draft.body for draft in self.drafts.values() if not draft.path]
        self.reviews.append(
            SimpleNamespace(summary=summary, comments=[draft for draft in self.drafts.values() if draft.path])
        )
        self.drafts = {}
        return Reply(204, b"")
