"""The three approaches of Table 2, painted and measured."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from ...core.ask import Question, asking, task_messages
from ...core.images import as_jpeg
from ...core.pictures import Picture, RenderJob, images_of
from ...core.prose import prose
from ...core.protocols import Embedder, LanguageModel, Renderer
from ...core.replies import Form
from ...evaluators.story import ShownPanel, measure_story
from .story.document import Story

_CAPTIONING = """\
You caption pictures. Say in one plain English sentence what can be seen, with no guesses about \
its meaning. Reply with one JSON object alone, whose only key is caption."""


class _Caption(Form):
    caption: Annotated[str, prose(2, 200, "The picture shows")]


def compare_approaches(
    story: Story,
    painted: Sequence[Picture],
    renderer: Renderer,
    captioner: LanguageModel,
    embedder: Embedder,
) -> Iterator[tuple[str, Sequence[Picture], dict[str, Any]]]:
    """Each approach's name, pictures and measures. All are held to the same emotions and cast.

    `painted` are the story's own pictures, which are PoemTale's.
    """
    panels = story.panels
    poem, moods = (
        "\n".join(p.caption for p in panels),
        [story.draft.lines[p.lines[0]].mood for p in panels],
    )
    looks = [[member.character.described for member in story.members_of(p)] for p in panels]
    plain = renderer.render(
        [RenderJob(poem, panels[0].seed), *(RenderJob(p.caption, p.seed) for p in panels)]
    )
    approaches: dict[str, tuple[Sequence[Picture], Sequence[str], list[list[str]]]] = {
        "Single image": (plain[:1], [max(moods, key=moods.count)], [[]]),
        "Segments only": (plain[1:], moods, looks),
        "PoemTale": (painted, moods, looks),
    }
    for name, (pictures, emotions, casts) in approaches.items():
        images, prompts = images_of(pictures), [each.job.prompt for each in pictures]
        questions = [
            Question(task_messages(_CAPTIONING, {}, "Caption this.", [as_jpeg(image)]), 0, 0.2)
            for image in images
        ]
        with asking(captioner) as asker:
            captions = [reply.caption for reply in asker.ask(questions, _Caption)]
        shown = list(map(ShownPanel, images, prompts, captions, emotions, casts))
        yield name, pictures, measure_story(poem, shown, embedder)
