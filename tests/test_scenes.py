"""Scene lists and casts as people type them."""

import pytest

from prompt_atelier.methods.poemtale.scenes import read_scenes


def who(scenes, cast):
    read = read_scenes(scenes.replace(" / ", "\n"), cast.replace(" / ", "\n"))
    return [", ".join(scene.characters) for scene in read.scenes]


@pytest.mark.parametrize(
    ("scenes", "cast", "expected"),
    [
        (
            "The courier cycles out. / The herons fly.",
            "Courier: a / Heron: b",
            ["Courier", "Heron"],
        ),
        ("Anna runs. / TOM waves.", "ANNA: a / Tom: b", ["ANNA", "Tom"]),
        (
            "Mara reads. / Joe Quinn naps.",
            "Mara Quinn: a / Joe Quinn: b",
            ["Mara Quinn", "Joe Quinn"],
        ),
        ("小明在跑。 / 小红在唱。", "小明：a / 小红：b", ["小明", "小红"]),
        ("민수는 달린다. / 지우가 웃는다.", "민수: a / 지우: b", ["민수", "지우"]),
        ("**Ada** sits. / Bo stands.", "## Cast / 1. **Ada:** a / - *Bo*: b", ["Ada", "Bo"]),
        ("Tom's dog barks. / Tom's hat.", "Tom: a / Tom's dog: b", ["Tom's dog", "Tom"]),
        ("The sun rose. / Rose waves.", "Rose: a", ["", "Rose"]),
        ("A keeper naps. / The bear was born.", "the old keeper: a", ["the old keeper", ""]),
    ],
)
def test_a_name_is_found_however_it_is_written(scenes, cast, expected):
    assert who(f"{scenes} / An empty road.", cast) == [*expected, ""]


def test_a_name_that_matches_no_scene_is_reported_and_put_nowhere():
    read = read_scenes("A road.\nA hill.", "Tom: a boy")
    assert [scene.prompt for scene in read.scenes] == ["A road.", "A hill."]
    assert read.notes[0].startswith("No scene names Tom")


def test_listed_panels_add_to_the_scenes_that_name_a_character():
    scenes = "Tom runs. / A road. / A hill."
    assert who(scenes, "Tom (all): a") == ["Tom"] * 3
    assert who(scenes, "Tom (panel 3): a") == ["Tom", "", "Tom"]


def test_an_age_a_setting_and_a_panels_direction_are_no_characters():
    cast = "**Tom** (8): a boy\nPanel 2: a close-up\nSetting: a harbour"
    read = read_scenes("Tom runs.\nA gull.", cast)
    assert [scene.prompt for scene in read.scenes] == [
        "A harbour. Tom, aged 8, a boy. Tom runs.",
        "A harbour. A close-up. A gull.",
    ]
    assert "read as an age" in read.notes[0]


def test_a_pronoun_stands_for_the_latest_character_that_fits():
    cast = "Mara: a tall woman / Tom: a small boy / the heron: a grey heron"
    scenes = {
        "She wakes.": "Mara",
        "Tom knocks.": "Tom",
        "She opens the door.": "Mara",
        "They eat.": "Mara, Tom",
        "Tom waves to her.": "Mara, Tom",
        "Her bicycle rusts.": "",
        "A heron lands.": "the heron",
        "It fishes.": "the heron",
        "It is late.": "",
        "Mara yawns, and she sleeps.": "Mara",
    }
    assert who(" / ".join(scenes), cast) == list(scenes.values())


def test_numbers_and_rules_reach_neither_caption_nor_prompt():
    text = "1: A\nScene 3 - B\nShot 4: C\nScene 6\n---\n**Panel 7:** D\n3:15 at the gate\n2 foxes"
    read = read_scenes(text, "")
    assert [scene.caption for scene in read.scenes] == [*"ABCD", "3:15 at the gate", "2 foxes"]
    assert read.notes == ["Not scenes: Scene 6 (line 4), --- (line 5)"]


def test_a_tag_keeps_its_brackets_and_loses_its_backslashes():
    [scene] = read_scenes(r"kiri \(sky saga\) waves", r"kiri \(sky saga\): blue hair").scenes
    assert scene.prompt == "Kiri (sky saga), blue hair. Kiri (sky saga) waves."


@pytest.mark.parametrize(
    ("scenes", "cast", "last"),
    [
        ("Anna meets Tom. / He sits.", "Anna: a nurse / Tom: a sailor", "Tom"),
        ("Kiri meets Zed. / She sits. / He sits.", "Kiri: tall / Zed: short", "Zed"),
        ("Anna meets Tom. / Tom picks apples and eats them.", "Anna: a / Tom: b", "Tom"),
        ("Anna meets Tom. / Leaves fall; they cover the road.", "Anna: a / Tom: b", ""),
        ("Anna meets Tom. / The bell rings and they run.", "Anna: a / Tom: b", "Anna, Tom"),
        ("Anna meets Tom. / His face in close-up.", "Anna: a / Tom: b", "Tom"),
        ("A cat naps. / The robot beeps. / It rolls off.", "Cat: a tabby / Robot: tin", "Robot"),
        ("Moon waves. / The moon rises.", "Sailor Moon: a", ""),
        ("The man sits. / A young man arrives.", "Old Man: a", ""),
        ("The camera pans.", "Camera: 35mm / Color palette: amber / Setting (all): a quay", ""),
    ],
)
def test_only_those_who_are_meant_are_in_a_scene(scenes, cast, last):
    assert who(scenes, cast)[-1] == last


def test_a_pronoun_in_doubt_is_reported():
    [note] = read_scenes("Kiri meets Zed.\nShe sits.", "Kiri: tall\nZed: short").notes
    assert note.startswith("“she” in scene 2 is read as Kiri")


@pytest.mark.parametrize(
    "label",
    ["Scene 1 ", "1.", "2)", "Scene One: ", "Page 1, Panel 2: ", "Panel 3 (wide): ", "[Scene 4] "],
)
def test_any_label_and_heading_is_left_out(label):
    read = read_scenes(f"# The Courier\nAct II\n{label}A door\n3 - 2 - 1 - liftoff", "")
    assert [scene.caption for scene in read.scenes] == ["A door", "3 - 2 - 1 - liftoff"]
