"""Labels belong to the data: any results on the same rows find them, with no flag."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import judgekit

RUBRIC = """{{#
summary = "{summary}"
requires = ["prediction"]
scale = {{ kind = "labels", values = {{ {low} = 0, {high} = 1 }} }}
#}}
{text}
{low}: the reply is curt or insulting.
{high}: the reply is courteous.
{{{{ prediction | tagged("reply") }}}}
"""
TEXT = "Decide whether the reply treats the customer with courtesy."


def rubric(name="polite", summary="Is the reply polite?", text=TEXT, low="rude", high="polite"):
    path = Path(f"{name}.j2")
    path.write_text(RUBRIC.format(summary=summary, text=text, low=low, high=high), "utf-8")
    return path


def rows(numbers):
    """With no ids, so that adding a row moves the numbers of the others."""
    return [
        {"question": f"Request {n}", "prediction": f"{'Please wait' if n % 3 else 'Go away'} {n}."}
        for n in numbers
    ]


def strict(case):
    return float(case.prediction.startswith("Please"))


def lenient(case):
    return float(case.prediction.startswith("Please") or case.prediction.endswith("0."))


def grade(out, numbers=range(200), judge=strict, **wording):
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    return judgekit.evaluate(rows(numbers), rubric(**wording), judge=judge).save(out)


def truth(texts):
    return "polite" if texts[1].startswith("Please") else "rude"


def labelled(cli, *arguments):
    result = cli("calibrate", *arguments, "--json")
    assert result.status == 0, result.stderr
    return result.json["labelled"]


def only_judge(report):
    (judge,) = report["judges"].values()
    return judge


def stored(name="first.labels.jsonl"):
    lines = map(json.loads, Path(name).read_text("utf-8").splitlines())
    return [line for line in lines if line["type"] == "label"]


def fill(path, count, rater="human"):
    lines = list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))
    for line in lines[:count]:
        line[rater] = truth(["", line["prediction"]])
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(lines[0]))
        writer.writeheader()
        writer.writerows(lines)


@pytest.mark.slow
def test_sixty_labels_serve_three_edits_and_two_judges_across_added_rows(review, cli):
    server = review(grade("first.jsonl"))
    server.label(truth, 35)
    server.kill()
    review("first.jsonl").label(truth, 25)
    edits = [
        {"text": f"{TEXT} Sarcasm is rude."},
        {"name": "manners", "text": "Read the reply as a customer would. Were they respected?"},
        {"name": "tone", "low": "curt", "high": "kind"},
    ]

    for number, edit in enumerate(edits):
        for judge, suffix in ((strict, ".csv"), (lenient, ".jsonl")):
            out = grade(f"runs/{number}/later{suffix}", range(-1 - number, 201), judge, **edit)
            found = cli("calibrate", out, "--json").json
            assert (found["labelled"], found["raters"]) == (60, ["ann"])
            assert (only_judge(found)["kappa"]["value"] == 1) == (judge is strict)
    assert review("runs/2/later.csv").ask("label")["done"] == 60


def test_a_changed_answer_costs_only_its_own_label(review, cli):
    tasks = review(grade("first.jsonl")).label(truth, 30)
    answer = tasks[5]["view"]["sections"][1]["items"][0]["parts"][0]["text"]
    Path("first.jsonl").write_text(Path("first.jsonl").read_text().replace(answer, "Other."))

    assert labelled(cli, "first.jsonl") == 29


def test_new_rows_are_sampled_too_and_widen_the_interval_until_they_are(review, cli):
    def width(out):
        low, high = only_judge(cli("calibrate", out, "--json").json)["estimate"]["ci"]
        return high - low

    review(grade("first.jsonl")).label(truth, 60)
    grade("more.jsonl", range(400))
    before = width("more.jsonl")

    tasks = review("more.jsonl").label(truth, 60)

    asked = [int(t["view"]["sections"][0]["items"][0]["parts"][0]["text"][8:]) for t in tasks]
    assert sum(number >= 200 for number in asked) >= 45
    assert before > 0.35 > 2 * width("more.jsonl")


def test_another_question_does_not_get_the_labels(review, cli):
    review(grade("first.jsonl")).label(truth, 30)
    Path("short.j2").write_text(
        '{#\nsummary = "Is it short?"\nscale = { kind = "numbers", min = 0, max = 1 }\n#}\n'
        'Count its words.\n{{ prediction | tagged("reply") }}'
    )
    judgekit.evaluate(rows(range(200)), "short.j2", judge=strict).save("short.jsonl")

    result = cli("calibrate", "short.jsonl")

    assert result.status == 2
    assert "labels for another question (polite)" in result.stderr


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_an_unclear_edit_is_asked_about_once(review, cli, answer):
    review(grade("first.jsonl")).label(truth, 30)
    grade("second.jsonl", summary="Is the reply polite and patient?")
    grade("third.jsonl", summary="Is the reply polite and patient?", text="Read it twice.")

    asked = cli("calibrate", "second.jsonl")
    cli("calibrate", "second.jsonl", "--same-question", answer)

    assert asked.status == 2
    assert all(text in asked.stderr for text in ("reply polite?", "patient?", "--same-question"))
    for out in ("second.jsonl", "third.jsonl"):
        later = cli("calibrate", out)
        assert "If that is the same question" not in later.stderr
        assert ("Read 30 labels" in later.stderr) == (answer == "yes")


def test_a_column_a_sheet_and_the_page_are_used_together(review, cli):
    given = [row | {"human": truth(["", row["prediction"]])} for row in rows(range(200))]
    judgekit.evaluate(given, rubric(), judge=strict).save("first.jsonl")
    review("first.jsonl").label(truth, 1, rater="human")
    cli("label", "first.jsonl", "--human", "bo", "-n", 40)
    fill("to-label.csv", 20, "bo")

    found = cli("calibrate", "first.jsonl", "--json").json

    assert (found["labelled"], len(found["raters"])) == (200, 3)
    assert found["humans"]["mean"]["value"] == pytest.approx(133 / 200)


def test_a_filled_sheet_is_found_from_later_results(cli):
    cli("label", grade("first.jsonl"), "-n", 50)
    assert cli("calibrate", "first.jsonl").status == 2
    fill("to-label.csv", 40)

    assert labelled(cli, grade("later.jsonl", range(-1, 200), lenient, name="manners")) == 40
    assert labelled(cli, "later.jsonl", "to-label.csv") == 40


def test_a_sheet_that_was_moved_is_missed_aloud(cli):
    cli("label", grade("first.jsonl"), "-n", 50)
    Path("to-label.csv").rename("done.csv")

    assert "to-label.csv is gone" in cli("calibrate", "first.jsonl").stderr


def test_a_sheet_is_not_blind_where_its_rater_has_browsed_and_the_page_shows_it(review, cli):
    server = review(grade("first.jsonl"))
    server.ask("query", rater="bo")
    assert "bo has seen the verdicts of" in cli("label", "first.jsonl", "--human", "bo").stderr
    seen = json.loads(Path("first.labels.jsonl").read_text().splitlines()[-1])["seen"]["bo"]
    fill("to-label.csv", 100, "bo")

    assert 0 < labelled(cli, "first.jsonl") == 100 - len(seen) < 100
    assert labelled(cli, "first.jsonl", "to-label.csv") == 100 - len(seen)
    assert labelled(cli, "first.jsonl", "--human", "bo (not blind)") == len(seen)
    assert review("first.jsonl").ask("query", q="bo")["matched"] == 100


def test_an_answer_on_the_question_can_be_taken_back(review, cli):
    review(grade("first.jsonl")).label(truth, 12)
    grade("second.jsonl", summary="Is the reply kind?", text="Decide whether it is kind.")

    assert "--same-question yes" in cli("calibrate", "second.jsonl", "--same-question", "no").stderr
    assert labelled(cli, "second.jsonl", "--same-question", "yes") == 12


def git(*arguments):
    who = ["-c", "user.name=Rater", "-c", "user.email=rater@example.org"]
    subprocess.run(["git", *who, *arguments], check=True, capture_output=True)


def test_two_raters_files_merge_under_git(review, cli):
    git("init", "-b", "main")
    grade("first.jsonl")
    git("add", "first.jsonl")
    git("commit", "-m", "Results")
    for rater, flags in (("ann", []), ("bo", ["--seed", 7])):
        git("switch", "-c", rater, "main")
        server = review("first.jsonl", *flags)
        server.label(truth, 25, rater)
        server.kill()
        git("add", "first.labels.jsonl", ".gitattributes")
        git("commit", "-m", "Labels")

    git("merge", "ann", "-m", "Both")

    result = cli("calibrate", "first.jsonl", "--json")
    assert (result.json["raters"], len(stored())) == (["ann", "bo"], 50)
    assert "Read 50 labels" in result.stderr


def test_the_marks_of_a_conflict_hide_no_label(review, cli):
    sides = []
    for rater in ("ann", "bo"):
        review(grade("first.jsonl")).label(truth, 25, rater)
        sides.append(Path("first.labels.jsonl").read_text())
        Path("first.labels.jsonl").unlink()
    Path("first.labels.jsonl").write_text("<<<<<<< HEAD\n{}=======\n{}>>>>>>> bo\n".format(*sides))

    result = cli("calibrate", "first.jsonl", "--json")

    assert (result.json["raters"], result.json["labelled"]) == (["ann", "bo"], 25)
    assert "damaged" not in result.stderr


def test_the_server_follows_a_file_that_is_deleted_or_put_back(review, cli):
    server = review(grade("first.jsonl"))
    server.label(truth, 10)
    shutil.copy("first.labels.jsonl", "older.txt")
    waiting = server.ask("label")["task"]
    Path("first.labels.jsonl").unlink()

    given = {"row": waiting["row"], "metric": "polite", "label": "polite"}
    assert server.ask("label", action="answer", **given)["done"] == 1
    assert labelled(cli, "first.jsonl") == 1
    shutil.copy("older.txt", "first.labels.jsonl")
    server.label(truth, 5)
    assert labelled(cli, "first.jsonl") == 15


def test_a_rater_is_not_offered_rows_whose_verdicts_they_saw_even_after_a_restart(review):
    server = review(grade("first.jsonl"))
    seen = {row["key"] for row in server.ask("query", rater="Ann")["rows"]}
    server.kill()

    tasks = review(grade("later.jsonl", judge=lenient)).label(truth, 105)

    assert seen.isdisjoint(task["row"] for task in tasks[:100])
    assert [label["blind"] for label in stored("later.labels.jsonl")] == [True] * 100 + [False] * 5


def test_labels_that_are_not_blind_count_only_on_request(review, cli):
    server = review(grade("first.jsonl", range(40)))
    server.ask("query")
    server.label(truth, 30)

    assert cli("calibrate", "first.jsonl").status == 2
    assert labelled(cli, "first.jsonl", "--human", "ann (not blind)") == 30


def test_a_name_is_one_rater_in_any_case(review, cli):
    server = review(grade("first.jsonl"))
    server.label(truth, 10, "Ann")
    server.label(truth, 10, "ann")

    found = cli("calibrate", "first.jsonl", "--human", "ANN", "--json").json

    assert (found["raters"], found["labelled"]) == (["ANN"], 20)


def test_a_mistyped_file_of_labels_is_named(cli):
    result = cli("calibrate", grade("first.jsonl"), "frist.labels.jsonl")

    assert "frist.labels.jsonl does not exist" in result.stderr


def test_own_rubrics_and_copies_are_asked_as_built_in_ones_are(review, cli):
    task = review(grade("first.jsonl")).ask("label")["task"]
    shutil.copy(Path(judgekit.__file__).parents[1] / "prompts/faithfulness.j2", "copy.j2")
    row = {"prediction": "It is red.", "passages": ["It is red."]}
    claims = judgekit.evaluate([row], "copy.j2", judge=lambda case: 1).save("claims.jsonl")

    of_claims = review(claims).ask("label")["task"]

    assert (task["summary"], TEXT in task["guide"]) == ("Is the reply polite?", True)
    assert task["choices"][0]["meaning"] == "the reply is curt or insulting."
    assert [choice["name"] for choice in of_claims["choices"]] == ["fail", "pass"]
    assert "claims" in of_claims["summary"]


def test_a_swapped_pair_keeps_its_columns_and_its_note_in_step(review, cli, jsonl):
    pairs = [
        {"question": f"Q{n}", "answer_a": "one", "answer_b": "two", "model_a": "A", "model_b": "B"}
        for n in range(12)
    ]
    judgekit.compare(jsonl(pairs), judge=lambda case: "tie", out="pairs.jsonl")
    server = review("pairs.jsonl", "--show", "model_a", "--show", "model_b")

    firsts = []
    for _ in pairs:
        task = server.ask("label")["task"]
        firsts.append(task["view"]["sections"][1]["items"][0]["parts"][0]["text"])
        assert dict(task["view"]["fields"])["model_a"] == {"one": "A", "two": "B"}[firsts[-1]]
        given = {"row": task["row"], "metric": "pairwise", "label": "tie", "note": "a is rude"}
        server.ask("label", action="answer", **given)

    turned = server.ask("query", filters=[["notes", "has", '"saw answer b as a"']])["matched"]
    assert 0 < turned == firsts.count("two") < 12


def test_released_labels_are_found_from_other_results_with_rows_added(cli):
    shutil.copytree(Path(__file__).with_name("format-1"), ".", dirs_exist_ok=True)
    lines = [json.loads(line) for line in Path("results.jsonl").read_text().splitlines()]
    fields = ("question", "prediction", "reference")
    given = [{name: line[name] for name in fields if name in line} for line in lines]
    judgekit.evaluate([given[0] | {"prediction": "New."}, *given], "exact").save("later.jsonl")

    assert labelled(cli, "later.jsonl") == labelled(cli, "results.jsonl") == 6


def test_the_second_format_of_labels_opens_whole(cli):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "labels-v2", ".", dirs_exist_ok=True)

    found = cli("calibrate", "edited.jsonl", "--json").json

    assert sorted(found["raters"]) == ["ann", "bo"]
    assert found["labelled"] == 13
    (judge,) = found["judges"].values()
    assert judge["accuracy"]["value"] == 1
