"""The paper's memories, on scenarios small enough to work out by hand."""

import json
import math
import re

import pytest
from PIL import Image

import judgekit
from judgekit import UsageError
from tests.support.memories import (
    between,
    embedding_reply,
    helper_reply,
    joint_embedder,
    stand_in,
    text_embedder,
)
from tests.support.provider import Status

MULTIMODAL = ["murag", "universal-rag", "ngm", "augustus"]
ASKING = ["universal-rag", "augustus", "generative-agents", "memgpt", "a-mem", "memoryos"]
EMBEDDING = sorted({*MULTIMODAL, *ASKING})


@pytest.fixture
def scenario(tmp_path):
    """Writes one scenario. A round or a question is a text, or a text and a picture."""

    def write(rounds, *questions):
        folder = tmp_path / "own"
        folder.mkdir(exist_ok=True)

        def saved(picture, name):
            drawn = Image.new("RGB", (32, 32), picture) if isinstance(picture, str) else picture
            drawn.save(folder / f"{name}.png")
            return f"{name}.png"

        dialogues, asked = [], []
        for n, (text, *picture) in enumerate([r] if isinstance(r, str) else r for r in rounds):
            dialogues.append({"round": f"R{n}", "user": text, "assistant": "Ok."})
            for each in picture:
                shown = {"image_id": f"I{n}", "image_caption": "A photo."}
                dialogues[-1] |= shown | {"input_image": saved(each, n)}
        for n, (text, *picture) in enumerate([q] if isinstance(q, str) else q for q in questions):
            asked.append({"point": "FR", "question": text, "answer": "Yes.", "clue": ["R0"]})
            for each in picture:
                asked[-1] |= {"question_image": saved(each, f"q{n}"), "image_caption": "A photo."}
        chats = [{"date": "2025-01-01", "dialogues": dialogues}]
        document = {"multi_session_dialogues": chats, "human-annotated QAs": asked}
        (folder / "Own.json").write_text(json.dumps(document))
        return folder

    return write


@pytest.fixture
def recalled(bench, provider, rows):
    """Runs a memory, and gives the numbers of the rounds that it recalled for each question.

    `at 60` in a text puts its vector at 60 degrees, so that cosines are known.
    """

    def angles(call):
        found = (re.search(r"at (-?\d+)", text) for text in call.body["input"])
        radians = [math.radians(int(match[1]) if match else 180) for match in found]
        return embedding_reply([math.cos(angle), math.sin(angle)] for angle in radians)

    def run(data, memory, helper=None, embedder=angles, **options):
        run.model = provider("Yes.")
        if helper:
            run.helper = provider(lambda call: json.dumps(helper(call.text)))
            options["memory_model"] = run.helper.model
        if embedder:
            options["embedder"] = provider(embedder).model
        run.result = bench(data=data, model=run.model.model, memory=memory, **options)
        found = rows(run.result).values()
        return [[int(name[1:]) for name in row["retrieved_ids"]] for row in found]

    return run


@pytest.mark.parametrize("memory", EMBEDDING)
def test_a_memorys_calls_are_counted_cached_and_estimated(bench, provider, cli, data, memory):
    model = provider(lambda call: stand_in(call.messages))
    embedder = provider(joint_embedder)
    options = {"model": model.model, "memory": memory, "embedder": embedder.model}
    flags = [f"--{name}={value}" for name, value in options.items()]

    estimate = cli(
        "bench", "mem-gallery", "--data", data, "--judge=none", *flags, "--dry-run", "--json"
    )
    assert not model.calls and not embedder.calls
    first, again = bench(**options, run="first"), bench(**options, run="again")

    assert (first.n, first.failed, first.to_dict()["note_failures"]) == (27, 0, 0)
    assert first.usage.calls == len(model.calls) + len(embedder.calls)
    assert estimate.json["calls"] >= 0.6 * first.usage.calls
    assert again.usage.calls == 0 and again.metrics == first.metrics
    assert first.metrics["context_recall"].value > 0.3
    spent = first.to_dict()["spent"]
    assert spent["storing"]["calls"] + spent["answering"]["calls"] == first.usage.calls
    assert spent["answering"]["input_tokens"] > 0 and spent["answering"]["seconds"] > 0
    assert bool(spent["storing"]["input_tokens"]) == (memory != "memgpt")  # Its queue holds all.


@pytest.mark.parametrize("memory", ASKING)
def test_a_memory_whose_model_gives_nothing_usable_is_never_scored(bench, provider, memory):
    options = {"memory": memory, "embedder": provider(text_embedder).model, "limit": 2}

    with pytest.warns(UserWarning, match="stopped.*could not be used"):
        rambling = bench(model=lambda _: "?", memory_model=lambda _: '{"other": 1}', **options)
    with pytest.warns(UserWarning, match="stopped.*ZeroDivisionError"):
        down = bench(model=lambda _: "?", memory_model=lambda _: 1 / 0, **options)

    assert rambling.failed == 2 and rambling.metrics["f1"].value is None
    assert down.failed == 2 and down.metrics["f1"].value is None


def test_the_cap_on_spending_holds_a_memorys_own_calls(bench, provider):
    model = provider(lambda call: helper_reply(call.text))
    options = {"memory": "a-mem", "embedder": provider(text_embedder).model}

    with pytest.warns(UserWarning, match="stopped"):
        result = bench(model=model.model, prices={"*": (100, 100)}, max_cost=0.3, **options)

    assert result.failed == 27 and 0 < result.cost <= 0.3


COLOURED = ["Hello there.", ("Look.", "blue"), ("Look.", "red"), ("Look.", "green")]


@pytest.mark.parametrize("memory", MULTIMODAL)
def test_a_picture_is_found_by_its_pixels(scenario, recalled, memory):
    data = scenario(COLOURED, ("Which?", "darkred"), ("Which?", "navy"))
    helper = (lambda _: {"route": " Image", "keywords": []}) if memory in ASKING else None

    assert recalled(data, memory, helper, joint_embedder, top_k=1) == [[2], [1]]

    assert [len(call.images) for call in recalled.model.calls] == [2, 2]
    assert "A photo" not in recalled.model.calls[0].text
    assert "departure" not in repr(recalled.result)


@pytest.mark.slow
def test_pictures_reach_an_embedder_through_litellm_too(scenario, recalled):
    data = scenario(COLOURED, ("Which?", "darkred"))

    assert recalled(data, "murag", None, joint_embedder, top_k=1, transport="litellm") == [[2]]


@pytest.mark.parametrize("lacking", ["eyes", "files", "consent"])
def test_a_search_by_captions_is_reported(scenario, recalled, lacking):
    data = scenario(COLOURED, ("Which?", "darkred"))
    for file in data.glob("*.png") if lacking == "files" else ():
        file.unlink()
    embedder = text_embedder if lacking == "eyes" else joint_embedder

    found = recalled(
        data, "murag", None, embedder, images="captions" if lacking == "consent" else "auto"
    )

    assert found == [[1, 2, 3, 0]]
    assert "searched by captions" in " ".join(repr(recalled.result).split())


@pytest.mark.model
def test_the_local_embedder_finds_a_photographs_like_and_its_description(scenario, recalled):
    from skimage import data as photos

    names = ["astronaut", "coffee", "chelsea", "rocket", "coins"]
    pictures = [Image.fromarray(getattr(photos, name)()) for name in names]
    left, right, _ = photos.stereo_motorcycle()

    def altered(picture):
        width, height = picture.size
        cropped = picture.crop((width // 6, 0, width, height * 5 // 6))
        return cropped.transpose(Image.Transpose.FLIP_LEFT_RIGHT).convert("L")

    likes = [*map(altered, pictures), Image.fromarray(right)]
    words = ["an astronaut", "a cup of coffee", "a cat", "a rocket", "old coins", "a motorcycle"]
    data = scenario(
        [("Look at this.", each) for each in (*pictures, Image.fromarray(left))],
        *(("Which picture is like this one?", each) for each in likes),
        *(f"Which picture shows {each}?" for each in words),
    )

    found = recalled(data, "murag", embedder=None, top_k=2)

    # The astronaut sits beside a model of a space shuttle, which SigLIP also takes for a rocket.
    assert sorted(found.pop(9)) == [0, 3]
    assert [first for first, _ in found] == [0, 1, 2, 3, 4, 5, 0, 1, 2, 4, 5]


def test_universal_rag_looks_where_its_router_says(scenario, recalled):
    data = scenario(
        ["at 0", ("at 80", "red"), "at 20"],
        *(f"{r} at 0" for r in ("none", "document", "image", "video")),
    )

    found = recalled(
        data,
        "universal-rag",
        lambda p: {"route": between("question", p)[0].split()[0]},
        images="captions",
    )

    assert found == [[], [0, 2, 1], [1], [0, 2, 1]]
    assert recalled.result.to_dict()["note_failures"] == 1


def test_a_memory_that_recalls_nothing_for_any_question_has_missed_every_clue(scenario, recalled):
    data = scenario(["at 0", "at 20"], "at 0", "at 20")

    found = recalled(data, "universal-rag", lambda p: {"route": "none"}, images="captions")

    assert found == [[], []]
    for name in ("recall", "hit", "context_recall"):
        assert (recalled.result.metrics[name].value, recalled.result.metrics[name].n) == (0, 2)


def test_ngm_walks_forward_two_hops_and_favours_the_well_connected(scenario, recalled):
    data = scenario([f"at {each}" for each in (-60, 0, 10, 20, 180, -65)], "at 0")

    # Round 0 is close enough, but no edge leads back to it. Round 5 is three hops from round 1.
    # Round 3 has three edges, so it passes round 2, which is nearer and has two.
    assert recalled(data, "ngm") == [[1, 3, 2]]


def test_ngm_keeps_what_it_reaches_only_if_it_is_close(scenario, recalled):
    # Only the chain and 3-5 are edges among the later rounds: 2 -> 3 -> {4, 5} -> 6.
    data = scenario([f"at {each}" for each in (-8, -4, -1, 60, 180, 65, -62)], "at 0")

    (found,) = recalled(data, "ngm")

    # Cosines 0.990, 0.998, 1.000, 0.5 and 0.42, with degrees 2, 2, 3, 3 and 3.
    assert found == [2, 1, 0, 3, 5]


def test_augustus_seeds_by_shared_tags_and_scores_what_it_walks_to(scenario, recalled):
    rounds = ["at 0", "at 5", "at 10", "at 180 #cat #dog", "at 170 #cat", "at 30 #fish #cat #a #b"]
    data = scenario([*rounds, "at 90"], "at 0 #cat #dog")

    def tags(prompt):
        return {"keywords": [tag.upper() for tag in re.findall(r"#(\w+)", prompt)]}

    (found,) = recalled(data, "augustus", tags)

    # Three nearest and one with both tags score 1. Round 5 has (0.866 + 1/4) / 2, over its 0.5.
    assert found == [0, 1, 2, 3, 5, 4]
    assert len(recalled.helper.calls) == 8


def test_generative_agents_add_relevance_recency_and_importance(scenario, recalled):
    data = scenario(
        ["at 0 rated 1", "at 60 rated 10", "at 0 rated 1", "at 0 rated 99"], "at 0", "at 0"
    )

    def rating(prompt):
        return {"importance": re.search(r"rated (\d+)", prompt)[1]}

    # 1 + 0.1, 0.5 + 1, 1 + 0.1 and newer, and 1 + 0.55 for the rating that is off the scale.
    assert recalled(data, "generative-agents", rating) == [[3, 1, 2, 0]] * 2


def test_memgpt_flushes_its_queue_and_follows_each_questions_orders(scenario, recalled):
    long = "word " * 1000
    data = scenario([f"at {n * 20} {long}" for n in range(6)], "search", "nothing")

    def manager(prompt):
        if between("question", prompt) == ["search"]:
            return {"search": ["at 21"], "keep": [2, 9], "drop": [1]}
        return {"summary": "SUMMED UP", "search": []}

    assert recalled(data, "memgpt", manager, top_k=2) == [[4, 1, 2, 5], [5, 4, 3]]
    assert len(recalled.helper.calls) == 3
    assert all("SUMMED UP" in call.text for call in recalled.model.calls)


def test_a_mem_follows_links_and_shows_revised_notes(scenario, recalled):
    data = scenario(["at 0", "at 90", "at 80 LINKED"], "Which?")

    def writer(prompt):
        if not (new := between("new_note", prompt)):
            return {"keywords": ["at 80"] if "Which" in prompt else [], "context": "First."}
        revisions = [{"note": 2, "context": "REVISED"}, {"note": 7, "context": "LOST"}]
        return {"links": [2, 7], "revisions": revisions} if "LINKED" in new[0] else {"links": []}

    assert recalled(data, "a-mem", writer, top_k=1) == [[2, 0]]
    assert "at 0\nassistant: Ok.\ncontext: REVISED" in recalled.model.calls[0].text
    assert len(recalled.helper.calls) == 3 + 2 + 1


def test_memoryos_mines_a_busy_segment_and_recalls_its_pages(scenario, recalled):
    data = scenario([*(f"at {n}" for n in range(7)), "at 170"], "at 6")

    def writer(prompt):
        text = "".join(between("(?:chat|new_part|later)", prompt))
        topics = [{"summary": text, "keywords": []}]
        mined = {"profile": "PROFILE", "facts": ["NEAR at 10", "FAR at 120"]}
        return {
            "continues": "170" not in text,
            "summary": text[-30:],
            "topics": topics,
            "keywords": [],
            **mined,
        }

    assert recalled(data, "memoryos", writer, top_k=3) == [[6, 5, 4]]

    shown = recalled.model.calls[0].text
    assert "PROFILE" in shown and "NEAR" in shown and "FAR" not in shown
    assert shown.count("at 6\nassistant: Ok.") == 4  # Each page has its chain's summary.
    assert len(recalled.helper.calls) == 7 + 8 + 8 + 1 + 1


def test_reflexion_is_the_full_memory(bench, provider):
    model = provider("?")

    bench(model=model.model, memory="full")

    assert bench(model=model.model, memory="reflexion").usage.calls == 0


def test_a_sweep_stores_once_and_equals_its_single_runs(bench, cli, provider, data, rows):
    stored, model = [], provider(lambda call: str(len(between(r"memory_\d+", call.text))))

    class Oldest:
        def __init__(self):
            self.rounds = []

        def store(self, round):
            stored.append(round)
            self.rounds.append(round)

        def recall(self, question, k, image):
            return self.rounds[:k]

    swept = bench(model=model.model, memory=Oldest, top_k="5, 2,12", run="run")

    assert (len(stored), swept.n, swept.metrics["f1"].n) == (36, 81, 27)
    assert [rows(swept)[f"Pottery/0{end}"]["prediction"] for end in ("", "+k2", "+k12")] == [
        "5",
        "2",
        "12",
    ]
    for k in (2, 5, 12):
        single = bench(model=model.model, memory=Oldest, top_k=k)
        assert single.metrics["recall"] == swept.metrics[f"recall@{k}"] and not single.usage.calls
    assert swept.metrics["recall"] == swept.metrics["recall@5"]
    again = cli("bench", "mem-gallery", "--run=run", "--judge=lexical", "--json").json
    assert again["metrics"]["judge@12"]["n"] == 27 and again["options"]["top_k"] == [5, 2, 12]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "bm25", "top_k": "5,x"}, "top_k must be a whole number"),
        ({"memory": "bm25", "top_k": [5, 0]}, "top_k must be 1 or more"),
        ({"top_k": "5,10"}, "recalls the same whatever k is"),
        ({"memory": "murag", "memory_model": "gpt-4o"}, "does not apply to the memory murag"),
        ({"memory": "amem"}, "Did you mean 'a-mem'"),
    ],
)
def test_settings_that_cannot_work_are_refused(bench, options, message):
    with pytest.raises(UsageError, match=message):
        bench(model=pytest.fail, **options)


def test_two_memories_are_paired_by_their_recall(bench, cli):
    runs = {m: bench(model=lambda _: "?", memory=m, top_k=3, run=m) for m in ("fifo", "bm25")}
    gap = runs["bm25"].metrics["recall"].value - runs["fifo"].metrics["recall"].value

    result = cli("diff", "fifo", "bm25", "--column", "value=recall", "--json")

    assert (result.status, result.json["n"]) == (0, 24)
    assert result.json["difference"] == pytest.approx(gap)
    assert result.json["not_applicable"] == 3


@pytest.mark.parametrize(
    ("model", "flags", "tokens", "per_picture"),
    [
        ("gpt", {"memory": "fifo"}, 4096, None),
        ("gpt", {"memory": "murag"}, None, None),
        ("gpt", {"memory": "murag", "context_tokens": 900}, 900, None),
        ("gpt", {"memory": "dense", "images": "pixels"}, None, None),
        ("gpt", {"images": "pixels"}, 4096, None),
        ("Qwen2.5-VL", {"images": "pixels"}, 4096, 256),
    ],
)
def test_the_paper_recipe_caps_only_what_the_authors_cap(
    bench, provider, model, flags, tokens, per_picture
):
    if flags.get("memory") in ("murag", "dense"):
        flags = flags | {"embedder": provider(joint_embedder).model}

    result = bench(model=provider("?").named(model), recipe="paper", limit=1, **flags)

    options = result.to_dict()["options"]
    assert (options["context_tokens"], options.get("image_tokens")) == (tokens, per_picture)


@pytest.mark.parametrize(("per_picture", "pictures"), [(256, 2), (576, 1)])
def test_the_full_memory_skips_a_picture_that_does_not_fit(
    bench, scenario, provider, per_picture, pictures
):
    model, data = provider("?"), scenario(COLOURED, "Which?")

    bench(
        data=data, model=model.model, images="pixels", context_tokens=700, image_tokens=per_picture
    )

    assert len(model.calls[0].images) == pictures and "Hello there" in model.calls[0].text


def test_an_embedder_that_is_down_leaves_the_questions_unscored(provider):
    embedder = provider(Status(400, "no such input"))

    result = judgekit.bench(
        "mem-gallery",
        data="sample",
        model=pytest.fail,
        judge="none",
        memory="ngm",
        embedder=embedder.model,
        limit=1,
    )

    assert result.failed == 1 and "embedding" in next(iter(result.to_dict()["errors"]))
