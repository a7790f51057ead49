import json
import random
import subprocess
import sys
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest

import judgekit


class Server:
    """`judgekit review`, in a process of its own."""

    def __init__(self, *arguments):
        command = [sys.executable, "-m", "judgekit", "review", "--no-open", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        self.parts = urlsplit(self.url)

    def fetch(self, path, body=None, headers=(), query=None):
        """The status and the body."""
        url = f"http://{self.parts.netloc}{path}?{self.parts.query if query is None else query}"
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(url, data, dict(headers))) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read()

    def ask(self, route, **body):
        status, text = self.fetch(f"/api/{route}", {"rater": "ann"} | body)
        assert status == 200, text
        found = json.loads(text)
        return self.ask(route, **body) if found.get("loading") else found

    def label(self, choose, count, rater="ann"):
        """Label blind, and return the tasks. `choose` gets the texts that the page would show."""
        tasks, found = [], self.ask("label", rater=rater, more=True)
        for _ in range(count):
            tasks.append(task := found["task"] or self.ask("label", rater=rater, more=True)["task"])
            items = (item for section in task["view"]["sections"] for item in section["items"])
            texts = ["".join(part.get("text", "") for part in item["parts"]) for item in items]
            given = {"row": task["row"], "metric": task["metric"], "label": choose(texts)}
            found = self.ask("label", rater=rater, action="answer", **given)
        return tasks

    def row(self, index, **body):
        """Opens a row as someone else, so that the usual rater has still not seen its verdict."""
        key = self.ask("query", rater="viewer", **body)["rows"][index]["key"]
        return self.ask("row", **{"rater": "viewer", "row": key, **body})

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def review():
    started = []

    def start(*arguments):
        started.append(Server(*arguments))
        return started[-1]

    yield start
    for each in started:
        if each.process.returncode is None:
            each.kill()


@pytest.fixture
def results(tmp_path):
    """400 graded rows. A right answer says so, and the judge errs on a tenth of them."""
    rng, rows = random.Random(0), []
    for number in range(400):
        right = rng.random() < 0.8
        passed = right != (rng.random() < 0.1)
        answer = f"answer {number} is {'right' if right else 'off'}"
        rows.append(
            {"id": f"r{number}", "question": f"Question {number}?", "prediction": answer}
            | {"reference": answer if passed else "Something else.", "system": "xy"[number % 2]}
            | {"meta": {"topic": ["billing", "refunds"][number % 5 == 0]}, "tokens": number}
        )
    return judgekit.evaluate(rows, "exact").save(tmp_path / "results.jsonl")
