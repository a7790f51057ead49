"""The judges as objects: what they accept, decline and promise."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import judgekit
from judgekit.core.errors import RubricError, UsageError
from judgekit.core.types import Case, Cause
from judgekit.judges.local import LexicalJudge, LocalJudge
from judgekit.rubrics import load_rubric

SEMANTIC = load_rubric("semantic")


def grade(judge, prediction, reference, **fields):
    case = Case(prediction=prediction, references=(reference,), **fields)
    return asyncio.run(judge.grade(SEMANTIC, case))


def run_python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def dead_hub():
    """Settings that point the hub at a port of our own, on which nothing listens."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{port.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}


@pytest.mark.parametrize("judge", [LocalJudge(), LexicalJudge()])
def test_a_rubric_that_needs_a_prompt_is_refused(judge):
    with pytest.raises(RubricError, match="Name an LLM with --judge"):
        judge.check(load_rubric("conveval-direct"))


def test_a_users_rubric_is_refused_even_under_a_built_in_name(tmp_path):
    path = tmp_path / "semantic.j2"
    path.write_text(
        '{#\nversion = 1\nsummary = "Mine."\nrequires = ["prediction"]\n'
        'scale = { kind = "numbers", min = 0, max = 1 }\n#}\nIs {{ prediction }} a poem?'
    )

    with pytest.raises(RubricError, match="reads no prompt"):
        judgekit.score(["Roses."], rubric=path, judge="lexical")


def test_an_unknown_version_is_an_error():
    with pytest.raises(UsageError, match=r"no revision 7 .* Use --judge local:"):
        LocalJudge(7)


def test_fingerprints_tell_the_judges_apart_and_survive_pickling():
    assert pickle.loads(pickle.dumps(LocalJudge(1))).fingerprint == LocalJudge().fingerprint
    assert LexicalJudge().fingerprint != LocalJudge().fingerprint


def test_nothing_heavy_loads_before_the_model_is_needed():
    code = (
        "import sys; from judgekit.judges.local import LocalJudge; LocalJudge().fingerprint;"
        "print({'numpy', 'onnxruntime', 'huggingface_hub', 'tokenizers'} & set(sys.modules))"
    )

    assert run_python("-c", code).stdout.strip() == "set()"


@pytest.mark.parametrize(
    ("prediction", "fields", "obstacle"),
    [
        ("Столица Франции — Париж.", {}, "language (ru)"),
        ("首都はパリです。", {}, "language (ja)"),
        ("La capital de Francia es París.", {}, "language (es)"),
        ("Die Hauptstadt ist Paris und nicht Lyon.", {}, "language (de)"),
        ("Het is de stad Parijs en niet Lyon.", {}, "language (nl)"),
        ("```python\nprint('Paris')\n```", {}, "code"),
        ("The other one.", {"context": "A map of Lyon and Paris."}, "points back"),
        ("Paris", {"focus_points": ("Names the city.",)}, "focus points"),
    ],
)
def test_it_declines_what_it_cannot_use(prediction, fields, obstacle):
    verdict = grade(LexicalJudge(), prediction, "Paris", **fields)

    assert (verdict.value, verdict.cause, verdict.warnings) == (None, Cause.UNSUPPORTED, ())
    assert obstacle in verdict.error
    assert "Name an LLM with --judge" in verdict.error


@pytest.mark.parametrize(
    ("prediction", "reference", "fields"),
    [
        ("It is in Los Angeles, by the Café de la Paix.", "Los Angeles", {}),
        ("Leonardo da Vinci.", "da Vinci", {}),
        ("La dolce vita", "La Dolce Vita (1960)", {"question": "Which film won?"}),
        ("It is Paris.", "Paris", {"context": "A map."}),
        ("It is the root of two.", "sqrt(2)", {}),
        ("They are tariffs.", "import duties", {}),
        ("return on assets = 5%", "5%", {}),
        ("北京。", "北京", {}),
    ],
)
def test_foreign_names_background_and_the_reference_itself_are_graded(
    prediction, reference, fields
):
    assert not grade(LexicalJudge(), prediction, reference, **fields).failed


def test_a_declined_row_downloads_nothing(dead_hub, jsonl, tmp_path):
    rows = jsonl([{"prediction": "ร้านปิด", "reference": "ร้านเปิด"}])

    done = run_python("-m", "judgekit", "score", rows, HF_HUB_CACHE=str(tmp_path), **dead_hub)

    assert "language (th)" in " ".join((done.stdout + done.stderr).split())
    assert "download" not in done.stderr


def test_a_partial_match_is_less_sure_than_an_exact_one():
    exact, partial = (grade(LexicalJudge(), p, "Mary Shelley") for p in ("Mary Shelley", "Mary"))

    assert 0 < partial.confidence < exact.confidence < 1


@pytest.mark.slow
def test_with_no_network_it_names_the_lexical_judge(dead_hub, jsonl, tmp_path):
    rows = jsonl([{"prediction": "Oslo", "reference": "Oslo"}])

    done = run_python("-m", "judgekit", "score", rows, HF_HUB_CACHE=str(tmp_path), **dead_hub)

    assert (done.returncode, done.stdout) == (2, "")
    assert "could not be downloaded" in done.stderr
    assert "--judge lexical" in " ".join(done.stderr.split())


@pytest.mark.model
def test_a_model_on_disk_needs_no_network(dead_hub, jsonl):
    grade(LocalJudge(), "A couch", "A sofa")
    rows = jsonl([{"prediction": "A couch", "reference": "A sofa"}])

    assert run_python("-m", "judgekit", "score", rows, **dead_hub).returncode == 0


@pytest.mark.model
def test_a_verdict_is_the_same_alone_in_a_crowd_and_from_any_thread():
    answers = [f"{word} is what you ordered." for word in ("A couch", "A bed", "A settee", "Tea")]
    crowd = judgekit.score(answers, ["A sofa"] * 4, judge="local", cache=False)

    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(lambda answer: grade(LocalJudge(), answer, "A sofa"), answers))

    assert [(v.value, v.confidence) for v in alone] == [(v.value, v.confidence) for v in crowd]
