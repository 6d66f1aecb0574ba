"""GitHub's issue comments and commit statuses, on loopback: pages, rate limits, size limits and permissions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

BOT = {"login": "github-actions[bot]", "type": "Bot"}


class GitHub:
    """Pull request 7 of org/repo. `faults` are (status, headers) answers to the next writes."""

    def __init__(self):
        self.comments, self.faults, self.requests = [], [], []
        self.statuses = []
        self.read_only = self.loses_answer = False
        api = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, document = api.handle(self.command, urlparse(self.path), self.headers, sent)
                body = json.dumps(document).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PATCH = answer

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.env = {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "org/repo",
            "GITHUB_REF": "refs/pull/7/merge",
            "GITHUB_TOKEN": "ghs_token",
        }
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def add(self, body, user):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": user})

    def handle(self, method, url, headers, sent):
        self.requests.append(method)
        if headers["Authorization"] != "Bearer ghs_token" or not headers["User-Agent"]:
            return 401, {}, {"message": "Bad credentials"}
        if url.path == "/user" or (self.read_only and method != "GET"):
            return 403, {}, {"message": "Resource not accessible by integration"}
        is_thread = url.path == "/repos/org/repo/issues/7/comments"
        if method == "GET" and is_thread:
            query = parse_qs(url.query)
            size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
            link = {"Link": f'<{self.url}{url.path}?per_page={size}&page={page + 1}>; rel="next"'}
            return 200, link if page * size < len(self.comments) else {}, self.comments[(page - 1) * size :][:size]
        if self.faults:
            return *self.faults.pop(0), {"message": "API rate limit exceeded"}
        if url.path.startswith("/repos/org/repo/statuses/"):
            status = json.loads(sent) | {"commit": url.path.rsplit("/", 1)[1]}
            if status["state"] not in ("error", "failure", "pending", "success") or len(status["description"]) > 140:
                return 422, {}, {"message": "Validation Failed"}
            self.statuses.append(status)
            return 201, {}, status
        body = json.loads(sent)["body"]
        if len(body) > 65536:
            return 422, {}, {"message": "Body is too long (maximum is 65536 characters)"}
        if method == "POST" and is_thread:
            self.add(body, BOT)
            return (502, {}, {"message": "Bad Gateway"}) if self.loses_answer else (201, {}, self.comments[-1])
        for comment in self.comments:
            if method == "PATCH" and url.path == f"/repos/org/repo/issues/comments/{comment['id']}":
                comment["body"] = body
                return 200, {}, comment
        return 404, {}, {"message": "Not Found"}
