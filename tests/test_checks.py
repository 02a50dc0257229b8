import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from prompt_atelier.backends.endpoints import Endpoint
from prompt_atelier.backends.server_model import ServerModel
from prompt_atelier.core.ask import asking
from prompt_atelier.core.errors import InputError
from prompt_atelier.core.pictures import Picture
from prompt_atelier.evaluators.checks.colours import colours_of
from prompt_atelier.evaluators.checks.judge import CheckJudge
from prompt_atelier.evaluators.checks.kinds import Count, Lettering, Question, Relation, Thing
from prompt_atelier.evaluators.checks.lines import read_check, read_checks
from prompt_atelier.evaluators.finder import Finder
from prompt_atelier.evaluators.retry import best_place, render_until_passed
from prompt_atelier.methods.checking.drafting import draft_checks
from prompt_atelier.methods.checking.revising import PromptReviser
from testbed.chat_server import completion
from testbed.fakes import FakeModel
from testbed.stage import captions, judges, reading, world
from testbed.world.sizes import street

LOOK = ("red", "bow", "smooth", "boots")


def stage(*figures):
    return world.picture([world.Figure(kind, LOOK, *rest) for kind, *rest in figures], "snow")


SCENE = stage(("fox", "huge", 0, 2), ("owl", "tiny", 4, 0), ("owl", "tiny", 6, 4))


def verdict(text, image=SCENE, finder=judges.FINDER, vision=None):
    return CheckJudge(read_checks(text), finder, vision).judge([image])[0]


@pytest.mark.parametrize(
    ("line", "kind", "fields"),
    [
        ("3 apples", Count, (Thing("apple"), 3, 3)),
        ("Three red Apples.", Count, (Thing("apple", "red"), 3, 3)),
        ("at least 2 birds", Count, (Thing("bird"), 2, None)),
        ("no more than two knives", Count, (Thing("knife"), 0, 2)),
        ("2-4 wine glasses", Count, (Thing("wine glass"), 2, 4)),
        ("nobody", Count, (Thing("person"), 0, 0)),
        ("2 apples max", Count, (Thing("apple"), 0, 2)),
        ("a single apple", Count, (Thing("apple"), 1, 1)),
        ("no people visible", Count, (Thing("person"), 0, 0)),
        ("cup directly above laptop", Relation, (Thing("cup"), "above", Thing("laptop"))),
        ("no people", Count, (Thing("person"), 0, 0)),
        ("an orange", Count, (Thing("orange"), 1, None)),
        ("orange oranges", Count, (Thing("orange", "orange"), 1, None)),
        ("the umbrella is gray", Count, (Thing("umbrella", "grey"), 1, None)),
        ("Number of gulls: 2", Count, (Thing("gull"), 2, 2)),
        (
            "a cup is to the left of the laptop",
            Relation,
            (Thing("cup"), "left of", Thing("laptop")),
        ),
        ("button larger than walrus", Relation, (Thing("button"), "bigger than", Thing("walrus"))),
        ("text “OPEN; 24 h”", Lettering, ("OPEN; 24 h",)),
        ("Is the woman smiling?", Question, ("Is the woman smiling?",)),
    ],
)
def test_a_line_is_read_as_it_is_meant(line, kind, fields):
    assert read_check(line) == kind(line, *fields)


@pytest.mark.parametrize(
    "line",
    [
        "soft light",
        "daytime",
        "35 mm lens",
        "text: none",
        'text "A" and "B"',
        "woman smiling",
        "no text",
        "2 cats on a mat",
        "ochre vase",
        "mood: calm",
        "猫 三",
    ],
)
def test_what_a_detector_would_misjudge_is_a_question(line):
    assert isinstance(read_check(line), Question)


def test_lists_as_people_type_them_read_the_same():
    typed = "\ufeff1. 3\u00a0apples\r\n\r\n- no people\n• ３ apples\n---\n"
    assert read_checks(typed) == read_checks("3 apples\nno people")


PIECES = ["no", "3", "red", "a", "text", "is", "cups", "-", ":", '"', "²", "left of", "\n"]


@given(st.lists(st.sampled_from(PIECES)).map(" ".join))
def test_any_text_gives_checks_or_a_clear_error(text):
    try:
        assert all(check.line.strip() for check in read_checks(text))
    except InputError as error:
        assert str(error).endswith(".")


@given(st.integers())
def test_the_stage_is_read_back_and_judged_as_it_was_drawn(seed):
    figures, background, _ = captions.example(random.Random(seed))
    image, kind = world.picture(figures, background), figures[0].kind
    assert set(reading.read(image).figures) == set(figures)
    count = sum(each.kind == kind for each in figures)
    found = verdict(f"{count} {kind}s\n{count + 1} {kind}s\nno {kind}", image).findings
    assert [each.passed for each in found] == [True, False, False]


def test_each_finding_says_what_was_found():
    found = verdict(
        "3 owls\nowl left of fox\nowl bigger than fox\nblue fox\nfrog above fox\nred fox"
    )
    assert [each.sentence.partition(": ")[2] for each in found.findings] == [
        "found 2.",
        "the owl is right of the fox.",
        "the owl covers 0.50 times the area of the fox.",
        "the fox is red.",
        "found no frog.",
        "found 1.",
    ]
    assert (found.passed, found.score) == (False, pytest.approx(1 / 6))


def test_a_bare_name_is_an_object_where_the_detector_has_it_as_a_class():
    assert [each.passed for each in verdict("Owls\nfrog").findings] == [True, False]


def test_a_box_that_went_to_a_narrower_name_counts_for_the_wider_one():
    class Open(judges.StageDetector):
        def knows(self, name):
            return True

        def detect(self, image, names):
            return super().detect(image, [{"person": "owl", "child": "fox"}[n] for n in names])

    assert verdict("3 people\n1 child", finder=Finder(Open(), None)).passed


def test_a_picture_is_detected_once_and_outlined_only_where_needed():
    class Watched(judges.StageDetector, judges.StageSegmenter):
        def detect(self, *given):
            calls.append("detect")
            return super().detect(*given)

        def segment(self, image, boxes):
            calls.append(len(boxes))
            return super().segment(image, boxes)

    calls, finder = [], Finder(Watched(), Watched())
    verdict("2 owls\nno frog\nfox left of owl", finder=finder)
    verdict("2 owls\nred fox\nblue fox", finder=finder)
    assert calls == ["detect", "detect", 1]


@pytest.mark.parametrize("name", ["red", "orange", "yellow", "green", "blue", "purple", "pink"])
def test_a_hue_names_an_object_that_is_partly_black(name):
    image = Image.new("RGB", (40, 40))
    image.paste(name, (0, 0, 40, 16))
    assert colours_of(image, Image.new("1", image.size, 1)) == [name, "black"]


@pytest.mark.parametrize(
    ("text", "finder", "message"),
    [
        ("Is it calm?", judges.FINDER, "needs a vision model"),
        ("2 owls", None, "needs a detector"),
        ("2 walruses", judges.FINDER, "'walrus', which stage cannot find"),
        (" \n", judges.FINDER, "no checks"),
        ("4-2 owls", judges.FINDER, "No picture can meet"),
    ],
)
def test_what_cannot_be_judged_is_refused_before_any_picture(text, finder, message):
    with pytest.raises(InputError, match=message):
        CheckJudge(read_checks(text), finder)


def test_questions_go_in_one_batch_and_lettering_is_read_unprompted():
    model = FakeModel(
        lambda asked: "Yes." if asked.is_yes_or_no else '{"lettering": "We\'re\\nopen!"}'
    )
    checks = read_checks('Is it calm?\nno walrus\ntext "OPEN"\ntext "PEN"')
    verdicts = CheckJudge(checks, judges.FINDER, model).judge([SCENE, stage()])
    assert [each.passed for each in verdicts[1].findings] == [True, False, True, False]
    assert list(map(len, model.batches)) == [4, 2]
    assert "OPEN" not in model.batches[1][0].messages[0].text


def test_a_servers_probability_of_yes_is_used_where_it_gives_one(server, runtime):
    def script(body):
        if refuses and "logprobs" in body:
            return 400, {"error": {"message": "logprobs is not supported"}}
        status, reply = completion('{"answer": "yes"}')
        listed = [{"token": "yes", "logprob": -0.5}, {"token": " No", "logprob": -1.5986}]
        tokens = [{"token": '{"', "logprob": 0}, listed[0] | {"top_logprobs": listed}]
        reply["choices"][0]["logprobs"] = None if refuses else {"content": tokens}
        return status, reply

    server.script = script
    for refuses, ending in ((False, "yes (75% for yes)."), (True, "says yes.")):  # noqa: B007
        model = ServerModel("open", Endpoint(base_url=server.url), "any", runtime, False)
        assert verdict("Is it calm?", vision=model).text.endswith(ending)


def test_a_draft_keeps_only_what_the_prompt_says():
    written = ["a photo of two owls", "three owls", "a red fox", "a blue fox", "fox above owl"]
    written += ["a frog", "at least 9 owls"]
    model = FakeModel(lambda _: json.dumps({"checks": [*written, "no frogs", 'text "HI"']}))
    with asking(model) as asker:
        [drafted] = draft_checks(["a photo of two owls and a red fox, no frogs"], asker)
    assert drafted.lines == ["two owls", "a red fox", "no frogs"] and len(drafted.left_out) == 6


class Stubborn:
    """It puts the owl on the left only when the prompt says just that."""

    name = "stubborn"

    def render(self, jobs):
        [job] = jobs
        owl, fox = (0, 4) if "owl on the left" in job.prompt else (5, 0)
        return [Picture(stage(("owl", "tiny", owl, 2), ("fox", "huge", fox, 2)), job)]


@pytest.mark.parametrize(
    ("rewrite", "attempts"), [("an owl on the left, a fox, in snow", 2), ("owl on the left", 5)]
)
def test_a_failure_informs_the_rewrite_and_one_that_drops_the_brief_is_not_used(rewrite, attempts):
    checks, model = (
        read_checks("owl left of fox"),
        FakeModel(lambda _: json.dumps({"prompt": rewrite})),
    )
    with asking(model) as asker:
        judge, revise = CheckJudge(checks, judges.FINDER), PromptReviser(checks, asker)
        tried = list(
            render_until_passed(["owl left of fox in snow"], Stubborn(), judge, 5, 7, revise)
        )
    assert [each.picture.job.seed for each in tried] == list(range(7, 7 + attempts))
    assert tried[best_place(tried)].verdict.passed == (attempts == 2)
    assert "the owl is right of the fox" in model.batches[0][0].messages[-1].text


def test_the_command_checks_each_row_with_real_detr(command, tmp_path):
    street(140, 70).save(tmp_path / "street.png")
    rows = [
        'street.png,"1 stop sign\nstop sign left of clock"',
        "street.png,no dog; 2 clocks",
        "gone.png,a cat",
    ]
    (tmp_path / "rows.csv").write_text(
        "\n".join(["image,checks", *rows, "street.png,Is it day?; no women"])
    )
    status, out, _ = command("check", "--table=rows.csv", "--json", "--out=found")
    good, bad, gone, unknown = map(json.loads, out.splitlines())
    assert (status, good["passed"], bad["passed"], bad["score"]) == (1, True, False, 0.5)
    assert "gone.png" in gone["error"] and "'woman'" in unknown["error"]
    [clock] = bad["findings"][1]["objects"]
    assert Image.open(clock["mask"]).getbbox() == pytest.approx((400, 130, 540, 270), abs=12)
