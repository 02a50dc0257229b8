"""Simulated artists drawn from a known distribution, and a language model that knows it.

A world has groups of features that follow one lead feature, with some slips, and single features.
Of those, some are wide open and the others have a usual value.
"""

import json
import random
import re
from dataclasses import dataclass

from prompt_atelier.methods.ape.session import Query, Session
from prompt_atelier.methods.ape.settings import QuerySettings
from prompt_atelier.methods.ape.turn import Brief, take_turn
from testbed.chat_server import completion
from testbed.fakes import FakeModel

NAMES = """style, palette, outline, texture, motif, season, sky, foreground, mood, light, contrast,
shadow, shape, lettering, border, viewpoint, crop, grain, symmetry, backdrop"""
LABELS = ["amber", "bold", "crisp", "dusky", "earthy"]


@dataclass(frozen=True)
class Trait:
    name: str
    importance: int
    size: int
    lead: str | None
    table: list[list[float]]
    """The chance of each option, for each of the lead's options."""

    @property
    def options(self):
        return [f"{label} {self.name}" for label in LABELS[: self.size]]


def leaning(size, favourite, slip):
    return [1 - slip if n == favourite else slip / (size - 1) for n in range(size)]


class World:
    def __init__(self, seed, groups=3, followers=3, wide_open=2, slip=0.05):
        draw, traits = random.Random(seed), []
        names = re.split(r",\s", NAMES)

        def add(size, lead, table):
            traits.append(Trait(names[len(traits)], draw.randint(1, 5), size, lead, table))
            return traits[-1]

        for _ in range(groups):
            size = draw.randint(3, 5)
            lead = add(size, None, [[1 / size] * size])
            for own in (draw.randint(2, size) for _ in range(followers)):
                favourites = draw.sample([n % own for n in range(size)], size)
                add(own, lead.name, [leaning(own, n, slip) for n in favourites])
        for single in range(len(names) - len(traits)):
            size = draw.randint(2, 5)
            add(size, None, [[1 / size] * size if single < wide_open else leaning(size, 0, slip)])
        self.traits = traits
        self.listed = draw.sample(traits, len(traits))

    def person(self, draw, known=()):
        """An exact draw of a complete intent, given the `known` values."""
        picks = {t.name: t.options.index(v) for t in self.traits for v in known if v in t.options}
        for trait in (each for each in self.traits if each.name not in picks):
            chances = list(trait.table[picks[trait.lead] if trait.lead else 0])
            for other in (t for t in self.traits if t.lead == trait.name and t.name in picks):
                chances = [p * other.table[n][picks[other.name]] for n, p in enumerate(chances)]
            picks[trait.name] = draw.choices(range(trait.size), chances)[0]
        return {trait.name: trait.options[picks[trait.name]] for trait in self.traits}

    def share(self, wanted, requirements):
        """The share of the weighted intent that the requirements have right."""
        values = {each.value for each in requirements}
        right = sum(t.importance for t in self.traits if wanted[t.name] in values)
        return right / sum(t.importance for t in self.traits)

    def reply(self, text, seed):
        *lines, task = text.partition("\n\nYour last reply")[0].splitlines()
        fields = {k: json.loads(v) for k, _, v in (line.partition(": ") for line in lines)}
        count = int(re.search(r"\d+|$", task)[0] or 0)
        if "Features" in fields:
            draw = random.Random(seed)
            known = [line.partition(": ")[2] for line in fields.get("Decisions", [])]
            people = [self.person(draw, known) for _ in range(count)]
            return {"people": [{k: one.get(k) for k in fields["Features"]} for one in people]}
        if count:
            new = [t for t in self.listed if t.name not in fields.get("Already listed", [])]
            return {
                "features": [
                    {"feature": t.name, "importance": t.importance, "options": t.options}
                    for t in sorted(new, key=lambda t: -t.importance)[:count]
                ]
            }
        if "Model" in fields:
            return {"guidelines": [f"Write short phrases for {fields['Model']}."]}
        if "Guidelines" in fields:
            values = [line.rpartition(": ")[2] for line in fields.get("Requirements", [])]
            return {"prompt": f"A picture of {', '.join([fields['Idea'], *values])}."}
        return {"stated": [{"feature": "theme", "value": fields["Idea"].split()[-1]}]}

    def model(self):
        return FakeModel(lambda ask: json.dumps(self.reply(ask.messages[-1].text, ask.seed)))

    def server_script(self, body):
        reply = self.reply(body["messages"][-1]["content"], body.get("seed"))
        return completion(json.dumps(reply))


def questions_needed(world, seed, shuffled=False, goal=0.9, **settings):
    """How many questions it takes until the requirements hold `goal` of one artist's intent."""
    draw = random.Random(f"artist {seed}")
    wanted, model, session = world.person(draw), world.model(), Session()
    order = draw.sample(world.traits, len(world.traits))
    endless = QuerySettings(**{"max_questions": 50, "min_gain": 0} | settings)
    while True:
        result = take_turn(session, Brief("an app icon", seed=seed), model, endless)
        turn, session = result.turn, result.session
        # As if the talk ended here by its limit. Only then can the open feature be assumed too.
        limited = endless.model_copy(update={"max_questions": turn.asked})
        ended = take_turn(session, Brief("an app icon", seed=seed), model, limited)
        if world.share(wanted, ended.turn.requirements) >= goal:
            return turn.asked
        feature = order[turn.asked].name if shuffled else turn.question.feature
        asked = Query(feature=feature, text="", gain=0, options=[])
        session = session.with_last(turn.model_copy(update={"question": asked}))
        session = session.then(answer=wanted[feature])
