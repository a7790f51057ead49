"""A provider's own settings, headers and pictures reach it as it wants them."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import judgekit
from tests.support.provider import grade

ROW = {"prediction": "a", "reference": "b"}


def test_params_and_headers_are_sent_and_only_params_change_the_cache_key(
    provider, cli, jsonl, transport, tmp_path
):
    server = provider(grade(1))
    command = ["score", jsonl([ROW]), "--judge", server.model, "--transport", transport]
    params = ["--param", "reasoning_effort=low", "--param", 'chat_template_kwargs={"think": false}']

    cli(*command, *params, "--header", "X-Token: gateway-token", "--out", "o.jsonl")
    cli(*command, *params, "--header", "X-Token: another")
    cli(*command)

    first, plain = server.calls
    assert (first.body["reasoning_effort"], first.headers["X-Token"]) == ("low", "gateway-token")
    assert first.body["chat_template_kwargs"] == {"think": False}
    assert "reasoning_effort" not in plain.body
    assert not any(b"gateway-token" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_model_params_go_to_the_tested_model_alone(provider, cli):
    model, judge = provider("Yes."), provider(grade(4))
    names = ["--model", model.model, "--judge", judge.model]

    cli("bench", "mmrc", "--data", "sample", "--limit", 1, *names, "--model-param", "seed=7")

    assert {call.body.get("seed") for call in model.calls} == {7}
    assert {call.body.get("seed") for call in judge.calls} == {None}


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--param", "max_tokens=9"], "--max-tokens"),
        (["--param", "api_key=k"], "--api-key-env"),
        (["--param", "aws_secret_access_key=secret-value"], "AWS_SECRET_ACCESS_KEY"),
        (["--param", "low"], "KEY=VALUE"),
        (["--header", "secret-value"], "X-Team: evals"),
    ],
)
def test_misplaced_setting_is_refused_before_any_call(provider, cli, jsonl, flags, advice):
    server = provider(grade(1))

    result = cli("score", jsonl([ROW]), "--judge", server.model, *flags)

    assert (result.status, server.calls) == (2, [])
    assert advice in " ".join(result.stderr.split())
    assert "secret-value" not in result.stderr


def test_server_is_asked_for_its_own_name_for_a_model(provider, score):
    server = provider(grade(4))

    assert score(f"Qwen/Qwen3-8B@{server.url}").values == [4]
    assert server.calls[0].body["model"] == "Qwen/Qwen3-8B"


def test_retired_model_is_called_retired(cli, jsonl):
    result = cli("score", jsonl([ROW]), "--judge", "gpt-5", "--dry-run")

    assert "gpt-5 was retired" in " ".join(result.stderr.split())


def pictures_sent(provider, pictures):
    server = provider(grade(1))
    judgekit.score(["a"], ["b"], images=[pictures], judge=server.model)
    encoded = (url.partition(",")[2] for url in server.calls[0].images)
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in encoded]


@pytest.mark.parametrize(("count", "side"), [(20, 2048), (21, 2000)])
def test_many_pictures_keep_within_the_strictest_limit(provider, count, side):
    pictures = [Image.new("L", (2048, 8), shade) for shade in range(count)]

    assert {picture.width for picture in pictures_sent(provider, pictures)} == {side}


def test_small_photograph_is_turned_upright(provider):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save("turned.jpg", exif=exif)

    assert pictures_sent(provider, [Path("turned.jpg")])[0].size == (20, 40)


def test_sixteen_bit_grey_keeps_its_shade(provider):
    Image.fromarray(np.full((8, 8), 2**15, np.uint16)).save("scan.png")

    shade = pictures_sent(provider, [Path("scan.png")])[0].convert("L").getpixel((4, 4))

    assert shade == pytest.approx(128, abs=2)


def test_model_whose_sight_is_not_listed_is_sent_its_pictures(provider):
    server = provider(grade(1))
    judge = server.named("ft:gpt-4o-2024-11-20")

    judgekit.score(["a"], ["b"], images=[Image.new("L", (8, 8))], judge=judge)

    assert len(server.calls[0].images) == 1
