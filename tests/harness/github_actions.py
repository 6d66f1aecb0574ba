"""The part of GitHub that a self-hosted runner meets. With $GITHUB_OPENAPI, each exchange is checked against it."""

import base64
import dataclasses
import hashlib
import itertools
import json
import re
import secrets
import time
from urllib.parse import urlencode

import jwt

from harness import openapi
from harness.service import NOTE_START, Job, Service

TOKEN = "github_pat_longlivedsecret"
A100 = ["self-hosted", "slurm:gres=gpu:a100:1"]
# As GitHub's, it stores its credentials beside itself, says when it takes a job, and exits 0 whatever that does.
RUN_SH = """#!/bin/bash
cd "$(dirname "$0")" && [[ -e bin/Runner.Listener && -e externals/node && ! -e .credentials ]] || exit 1
base64 -d <<<"$ACTIONS_RUNNER_INPUT_JITCONFIG" >.credentials && read -r address <.credentials
unset ACTIONS_RUNNER_INPUT_JITCONFIG
echo "Listening for Jobs"
while script=$(curl -sf "$address/take") || { echo "The runner registration has been deleted"; exit 0; }; do
  [[ -z $script ]] || break
  sleep 0.3
done
echo "$(date -u '+%F %TZ'): Running job: test"
bash -c "$script" 2>&1 | curl -sf --data-binary @- "$address/done"
"""
RUNNER_FILES = {"run.sh": RUN_SH, "bin/Runner.Listener": "", "externals/node": ""}


@dataclasses.dataclass
class Runner:
    id: int
    name: str
    labels: list
    scope: str
    secret: str
    configuration: str
    job: Job | None = None

    def describe(self):
        labels = [{"name": name} for name in self.labels]
        status = "online" if self.job else "offline"
        return {"id": self.id, "name": self.name, "status": status, "busy": bool(self.job), "labels": labels}


@dataclasses.dataclass
class Run:
    id: int
    repository: str
    head: str
    actor: str
    jobs: list

    def describe(self):
        states = {job.state for job in self.jobs}
        return {
            "id": self.id,
            "status": next(state for state in ("in_progress", "queued", "completed") if state in states),
            "run_attempt": 1,
            "head_sha": f"{self.id:040x}",
            "repository": {"full_name": self.repository},
            "head_repository": {"full_name": self.head},
            "actor": {"login": self.actor},
        }


class GitHubActions(Service):
    """The organization "lab". A runner gets the oldest job that fits, or `choose`'s choice among those."""

    def __init__(self):
        self.runs, self.runners, self.statuses, self.configurations = {}, {}, [], []
        self.tokens, self.app_key, self.page_size, self.quota_used = {TOKEN}, None, 100, 0
        self.choose = lambda jobs: jobs[0] if jobs else None
        self._ids = itertools.count(1000)
        super().__init__()
        self.env = {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN}

    def queue(self, labels=A100, script="", repository="lab/kernels", head=None, actor="ada", beside=None):
        with self.lock:
            job = Job(next(self._ids), labels, f"{NOTE_START}\n{script}", "queued")
            run = self.run_of(beside) if beside else Run(next(self._ids), repository, head or repository, actor, [])
            run.jobs.append(job)
            self.runs[run.id], self.jobs[job.id] = run, job
            return job

    def run_of(self, job):
        return next(run for run in self.runs.values() if job in run.jobs)

    def cancel(self, job):
        with self.lock:
            job.state = "completed" if job.state == "queued" else job.state

    def answer_runner(self, request, secret, action):
        runner = next((runner for runner in self.runners.values() if runner.secret == secret), None)
        if runner is None:
            return 404, {}, None
        if action == "done":
            runner.job.state, runner.job.output = "completed", request.body.decode()
            del self.runners[runner.id]
            return 204, {}, None
        labels = {name.lower() for name in runner.labels}
        fitting = [
            job
            for run in self.runs.values()
            for job in run.jobs
            if job.state == "queued" and {name.lower() for name in job.labels} <= labels
            if f"/repos/{run.repository}" == runner.scope or runner.scope == "/orgs/lab"
        ]
        if not (job := self.choose(fitting)):
            return 204, {}, None
        runner.job, job.state, job.runner = job, "in_progress", runner.name
        return 200, {}, f"export JOB={job.id}\n{job.script}".encode()

    def answer_api(self, request):
        status, headers, body = self._route(request)
        openapi.check(request, status, body)
        if request.method == "GET" and status == 200:
            headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(body).encode()).hexdigest()}"'
            if request.headers["If-None-Match"] == headers["ETag"]:
                return 304, {}, None
        self.quota_used += 1
        return status, headers, body

    def _page(self, request, key, items):
        size, page = min(int(request.query.get("per_page", 30)), self.page_size), int(request.query.get("page", 1))
        link = f'<{self.url}{request.path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
        shown = items[(page - 1) * size :][:size]
        body = {"total_count": len(items), key: shown} if key else shown
        return 200, {"Link": link} if page * size < len(items) else {}, body

    def _describe_job(self, job):
        return {
            "id": job.id,
            "name": f"test {job.id}",
            "status": job.state,
            "labels": job.labels,
            "runner_name": job.runner,
            "created_at": "2031-05-06T07:08:09Z",
            "html_url": f"{self.url}/job/{job.id}",
        } | job.overrides

    def _route_app(self, request, token):
        claims = jwt.decode(token, self.app_key, algorithms=["RS256"], issuer="4242")
        assert claims["exp"] <= time.time() + 600
        if request.method == "GET":
            return 200, {}, {"id": 7}
        self.tokens.add(token := "ghs_" + secrets.token_hex(8))
        return 201, {}, {"token": token, "expires_at": "2099-01-01T00:00:00Z"}

    def _route(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if re.search(r"/installation$|^/app/installations/7/access_tokens$", request.path):
            return self._route_app(request, token)
        if token not in self.tokens or not request.headers["User-Agent"]:
            return 401, {}, {"message": "Bad credentials"}
        scope, rest = re.fullmatch(r"(/orgs/[^/]+|/repos/[^/]+/[^/]+)/(.*)", request.path).groups()
        runs = {run.id: run for run in self.runs.values() if f"/repos/{run.repository}" == scope}
        if not re.fullmatch("/orgs/lab|/repos/lab/(kernels|solver)", scope):
            return 404, {}, {"message": "Not Found"}
        match request.method, *rest.split("/"):
            case "GET", "repos":
                names = ["kernels", "solver"]
                return self._page(
                    request, None, [{"name": n, "full_name": f"lab/{n}", "archived": False} for n in names]
                )
            case "GET", "actions", "runs":
                shown = [run.describe() for run in reversed(runs.values())]
                return self._page(
                    request, "workflow_runs", [r for r in shown if r["status"] == request.query.get("status")]
                )
            case "GET", "actions", "runs", run, "jobs":
                return self._page(request, "jobs", [self._describe_job(job) for job in runs[int(run)].jobs])
            case "GET", "actions", "jobs", job:
                return 200, {}, self._describe_job(self.jobs[int(job)])
            case "POST", "actions", "runs", run, "cancel" | "force-cancel":
                for job in runs[int(run)].jobs:
                    self.cancel(job)
                return 202, {}, {}
            case "POST", "statuses", commit:
                assert len(request.json()["description"]) <= 140
                self.statuses.append(request.json() | {"commit": commit})
                return 201, {}, {"id": len(self.statuses)}
            case method, "actions", "runners", *rest:
                return self._route_runners(request, method, scope, *rest)
        raise AssertionError(request)

    def _route_runners(self, request, method, scope, name=None):
        runners = {runner.id: runner for runner in self.runners.values() if runner.scope == scope}
        if name is None:
            return self._page(request, "runners", [runner.describe() for runner in runners.values()])
        if name == "generate-jitconfig":
            wish, secret = request.json(), secrets.token_hex(16)
            assert len(wish["name"]) <= 64 and wish["name"] not in [runner.name for runner in runners.values()]
            if any(len(label) > 256 for label in wish["labels"]):
                return 422, {}, {"message": "Validation Failed"}
            self.configurations.append(base64.b64encode(f"{self.url}/runner/{secret}\n".encode()).decode())
            runner = Runner(next(self._ids), wish["name"], wish["labels"], scope, secret, self.configurations[-1])
            self.runners[runner.id] = runner
            return 201, {}, {"runner": runner.describe(), "encoded_jit_config": runner.configuration}
        if not (runner := runners.get(int(name))):
            return 404, {}, {"message": "Not Found"}
        if method == "GET":
            return 200, {}, runner.describe()
        if runner.job:
            return 422, {}, {"message": "Bad request - Runner is still running a job"}
        del self.runners[runner.id]
        return 204, {}, None


def install_runner(sandbox):
    for name, text in RUNNER_FILES.items():
        sandbox.write(f"actions-runner/{name}", text)


def configure(runner, lines='repositories = ["lab/kernels"]\nrunner = "~/actions-runner"'):
    runner.write("slurm-bridge.toml", f'[serve.github]\npoll = "1s"\n{lines}\n')
