"""Asks a language model for what a story lacks, and for nothing else."""

from dataclasses import dataclass, field, replace

from ....core.ask import Usage, asking
from ....core.errors import InputError
from ....core.protocols import Embedder, LanguageModel, Progress
from .. import refine
from ..cast import Cast
from ..settings import RefineSettings
from .document import Story
from .drafting import members_of


@dataclass(frozen=True)
class Written:
    story: Story
    described: dict[str, refine.Panel] = field(default_factory=dict)
    """The rounds of each newly written scene, by the panel's id."""
    usage: Usage = field(default_factory=Usage)


def unwritten(story: Story) -> list[int]:
    """The places of the panels that have no scene."""
    if not story.panels:
        raise InputError("The story has no panels. Connect a draft, or insert one on the board.")
    places = [place for place, panel in enumerate(story.panels) if not panel.scene.strip()]
    for place in (place for place in places if not story.panels[place].caption.strip()):
        raise InputError(f"Panel {place + 1} is empty. Give it a caption or a scene, or delete it.")
    return places


def written(
    story: Story,
    model: LanguageModel,
    embedder: Embedder,
    settings: RefineSettings,
    seed: int = 0,
    progress: Progress = lambda task, done, total: None,
) -> Written:
    wanted = unwritten(story)
    verses = [panel.caption.strip() or panel.scene for panel in story.panels]
    moods = [story.draft.lines[p.lines[0]].mood if p.lines else "" for p in story.panels]
    told = refine.Story(verses, moods, title=story.title)
    with asking(model) as asker:
        drafted = [panel for panel in story.panels if panel.lines] or story.panels
        is_new = not any(panel.scene.strip() or panel.written for panel in drafted)
        if is_new and not (story.cast or story.draft.style):
            story = _with_cast(story, refine.written_cast(told, asker, settings, seed))
        panels = refine.describe_panels(
            told, cast_of(story), wanted, asker, embedder, settings, seed, progress
        )
    described = {story.panels[place].id: new for place, new in zip(wanted, panels, strict=True)}
    scenes = {key: new.rounds[new.best_round - 1].description for key, new in described.items()}
    filled = [
        panel.but(scene=scenes[panel.id], written=scenes[panel.id]) if panel.id in scenes else panel
        for panel in story.panels
    ]
    return Written(story.but(panels=filled), described, asker.usage)


def cast_of(story: Story) -> Cast:
    """With each member's panels by their present numbers."""
    numbered = list(enumerate(story.panels, 1))
    characters = (
        replace(m.character, panels=frozenset(n for n, panel in numbered if m.id in panel.members))
        for m in story.cast
    )
    return Cast(story.style, tuple(characters))


def _with_cast(story: Story, cast: Cast) -> Story:
    members = members_of(cast)
    panels = []
    for number, panel in enumerate(story.panels, 1):
        present = {character.name for character in cast.present(number)}
        panels.append(panel.but(members=[each.id for each in members if each.name in present]))
    return story.but(style=story.style or cast.style, cast=members, panels=panels)
