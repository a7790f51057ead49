"""Users' rows do not stay with the provider."""

import json
import signal

import pytest

from tests.support.batches import GRADES, PRELUDE, ROWS, pending, values
from tests.support.processes import start, wait_until

only_openai = pytest.mark.parametrize("service", ["openai"], indirect=True)


def undeleted(cli):
    return cli("batches", "--json").json["undeleted"]


def test_nothing_is_left_once_the_replies_are_cached(service, cli, command, tmp_path):
    service.fates = {"row-3.": "failed"}

    assert (cli(*command).status, service.stored) == (0, [])
    assert list((tmp_path / "cache" / "batches").iterdir()) == []


@only_openai
def test_files_are_given_an_expiry(service, cli, command):
    cli(*command)

    form, fields = service.forms["file-0"], service.batches["batch_0"].fields
    assert form["expires_after[anchor]"] == fields["output_expires_after"]["anchor"] == "created_at"
    assert 86_400 < int(form["expires_after[seconds]"]) < 7 * 86_400
    assert fields["output_expires_after"]["seconds"] <= 30 * 86_400


@only_openai
def test_server_that_refuses_the_expiry_still_works(service, cli, command):
    service.takes_expiry = False

    assert (cli(*command).status, values(), len(service.bought)) == (0, GRADES, 39)
    assert service.stored == []


@only_openai
@pytest.mark.parametrize(
    "trouble",
    [{"before create": [400, 400]}, {"before create": [403]}, {"upload": ["drop"]}],
    ids=["invalid", "forbidden", "lost upload"],
)
def test_upload_that_never_becomes_a_batch_is_deleted(service, cli, command, trouble):
    service.trouble = trouble

    cli(*command)

    assert service.files
    assert (service.stored, pending(cli), undeleted(cli)) == ([], [], [])


@only_openai
@pytest.mark.parametrize("next_run", ["the same", "without --batch"])
def test_failed_deletion_is_tried_again_by_the_next_run(service, cli, command, next_run):
    service.trouble = {"delete": [500]}

    result = cli(*command)

    assert (result.status, "not yet deleted" in result.stderr) == (0, True)
    assert (len(service.stored), pending(cli), undeleted(cli)) == (1, [], ["batch_0"])
    cli(*command, "--dry-run")
    assert service.stored
    cli(*(command if next_run == "the same" else command[:-1]))
    assert (service.stored, undeleted(cli), len(service.calls)) == ([], [], 1)


@only_openai
def test_run_of_another_model_deletes_only_in_its_own_account(
    service, cli, command, jsonl, monkeypatch
):
    service.trouble = {"delete": [500]}
    cli(*command)
    monkeypatch.setenv("OTHER_KEY", "sk-other-0123456789")
    other = ["score", jsonl(ROWS[:1]), "--rubric", "mmrc", "--judge", service.named("other")]

    cli(*other, "--api-key-env", "OTHER_KEY")
    assert service.stored
    cli(*other)
    assert service.stored == []


@only_openai
def test_server_that_cannot_delete_is_named_once(service, cli, command):
    service.trouble = {"delete": [405] * 3}

    assert "no way to delete" in cli(*command).stderr
    assert (undeleted(cli), "delete" in cli(*command).stderr) == ([], False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("service", "step"),
    [("openai", "upload"), ("openai", "delete"), ("anthropic", "delete")],
    indirect=["service"],
)
def test_next_run_deletes_what_a_killed_one_left(service, cli, command, step):
    service.trouble = {step: ["hang"]}
    process = start(*command, prelude=PRELUDE)
    wait_until(lambda: step in service.reached)
    process.send_signal(signal.SIGKILL)
    process.communicate()

    assert (cli(*command).status, values(), service.stored) == (0, GRADES, [])
    assert len(service.bought) + len(service.calls) == 40


def test_cancelling_deletes_the_batch_and_keeps_its_paid_replies(
    service, cli, command, left_waiting
):
    service.holding = True

    cli("batches", "cancel", "all")

    assert service.stored == []
    assert (cli(*command[:-1]).status, values(), len(service.calls)) == (0, GRADES, 1 + 19)


@pytest.mark.parametrize("action", ["cancel", "forget"])
def test_batch_that_is_slow_to_cancel_is_deleted_by_a_later_run(
    service, cli, command, left_waiting, action
):
    service.holding = service.slow_to_cancel = True
    assert "not yet deleted" in cli("batches", action, "all").stdout
    service.batches["batch_0"].state = "cancelled"

    cli(*command[:-1], "--limit", 1)

    assert (service.stored, undeleted(cli)) == ([], [])
    assert len(pending(cli)) == (action == "cancel")


@pytest.mark.parametrize("state", ["running", "ended"])
def test_forgetting_deletes_the_batch(service, cli, left_waiting, state):
    service.holding = True
    service.batches["batch_0"].state = state

    assert cli("batches", "forget", "all").status == 0
    assert (service.stored, pending(cli), undeleted(cli)) == ([], [], [])


def test_batch_that_may_be_somebody_elses_is_never_deleted(anthropic, cli, jsonl):
    anthropic.holding = True
    anthropic.trouble = {"after create": [500], "poll": [401]}
    cli("score", jsonl(ROWS), "--rubric", "mmrc", "--judge", anthropic.model, "--batch")

    assert "provider's console" in cli("batches", "forget", "all").stdout
    assert (anthropic.stored, anthropic.batches["batch_0"].state) == (["batch_0"], "running")


@pytest.mark.parametrize("has_ended", [False, True])
def test_record_of_the_first_release_is_collected_and_deleted(
    service, cli, command, left_waiting, tmp_path, has_ended
):
    if has_ended:
        service.trouble = {"delete": [500] * 3}
        cli(*command, "--limit", 5)
    (file,) = (tmp_path / "cache" / "batches").iterdir()
    record = json.loads(file.read_text())
    del record["replacing"], record["cancelled"], record["deleted"]
    file.write_text(json.dumps(record))
    service.trouble = {}

    assert (cli(*command).status, values(), len(service.calls)) == (0, GRADES, 1)
    assert (len(service.bought), service.stored) == (39, [])
