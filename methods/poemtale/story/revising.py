"""Carries the changes between two drafts of one text over to the story's panels."""

from itertools import count, groupby, pairwise
from typing import TypeVar

from ....core import limits
from ....core.matching import key_of
from ....core.seeds import derive_seed
from ..presence import named_in
from .document import Draft, Member, Panel, Story
from .lineage import are_alike, earlier_lines

T = TypeVar("T")


def _followed(own: T, old: T, new: T) -> T:
    """The draft's new value, unless the artist has changed the old one."""
    return new if own == old else own


def _followed_member(own: Member, old: Member | None, new: Member | None) -> Member | None:
    """A draft has no sheets. One that the artist gave or approved outlasts its member's entry."""
    has_returned = new and not old and own.sheet
    followed = new if has_returned else _followed(own.without_sheets, old, new)
    if followed is None:
        return own if own.sheet and (own.sheet.file or own.sheet.kept) else None
    return followed.with_sheets_of(own)


class Revision:
    def __init__(self, story: Story, draft: Draft, seed: int) -> None:
        self.notes: list[str] = []
        self._story, self._old, self._new, self._seed = story, story.draft, draft, seed
        self._earlier = earlier_lines(story.draft.texts, draft.texts)
        self._owners = {n: panel for panel in story.panels for n in panel.lines}
        self._ids = {panel.id for panel in story.panels + story.set_aside}
        self._cast = self._merged_cast()

    def result(self) -> Story:
        story, old, new = self._story, self._old, self._new
        own_lines, new_groups = self._dealt_lines()
        panels = [self._revised(panel, own_lines[panel.id]) for panel in story.panels]
        staying = [each for each in panels if each]
        waiting = [each for each in staying if each.lost] + story.set_aside
        added = [self._returned(lines, waiting) or self._new_panel(lines) for lines in new_groups]
        returned = {panel.id for panel in added}
        ordered = self._ordered([each for each in staying if each.id not in returned], added)
        leaving = [
            self._without_lines(was)
            for was, now in zip(story.panels, panels, strict=True)
            if not now and was.scene
        ]
        set_aside = [each for each in leaving + story.set_aside if each.id not in returned]
        limits.check_limit(len(ordered), limits.PANELS, "panels", "Split the story.")
        known = {member.id for member in self._cast}
        is_first_style = new.style and not old.style
        return story.but(
            title=_followed(story.title, old.title, new.title),
            byline=_followed(story.byline, old.byline, new.byline),
            style=new.style if is_first_style else _followed(story.style, old.style, new.style),
            set_aside=set_aside[: limits.PANELS],
            cast=self._cast,
            panels=[p.but(members=[m for m in p.members if m in known]) for p in ordered],
            draft=new,
        )

    def _merged_cast(self) -> list[Member]:
        old, new = ({m.id: m for m in draft.cast} for draft in (self._old, self._new))
        if new and not old:  # It replaces the cast that a model wrote, whose ids are its names.
            written = (m for m in self._story.cast if m.id in (key_of(m.name), *new))
            old = {m.id: m.without_sheets for m in written}
        own = {m.id: _followed_member(m, old.get(m.id), new.get(m.id)) for m in self._story.cast}
        added = [member for key, member in new.items() if key not in old and key not in own]
        for was in (m for m in self._story.cast if m.sheet and m.id in old and m.id not in new):
            renamed = [n for n, each in enumerate(added) if each.look == old[was.id].look]
            if renamed:  # Only its name has changed, so it keeps its sheet.
                added[renamed[0]], own[was.id] = added[renamed[0]].with_sheets_of(was), None
            elif own[was.id]:
                self.notes.append(f"{was.name} has left the cast's text, and stays for the sheet.")
        return [*filter(None, own.values()), *added]

    def _dealt_lines(self) -> tuple[dict[str, list[int]], list[list[int]]]:
        """The new lines of each panel by its id, and the lines of each panel that is to be made."""
        owners = self._new_owners()
        own_lines: dict[str, list[int]] = {panel.id: [] for panel in self._story.panels}
        groups = []
        for segment in self._new.segments():
            for owner, run in groupby(segment, lambda n: owners.get(n, "")):
                if owner == "":
                    groups.append(list(run))
                elif owner is not None:
                    own_lines[owner] += run
        for key, lines in own_lines.items():
            cuts = [place for place, n in enumerate(lines) if place and self._is_new_cut(n)]
            own_lines[key], *rest = (lines[a:b] for a, b in pairwise([0, *cuts, len(lines)]))
            groups += rest
        return own_lines, groups

    def _new_owners(self) -> dict[int, str | None]:
        """Each new line's panel. None if the artist deleted that, and no entry if it needs one."""
        old, new = self._old, self._new
        was = {n: self._owners.get(at) for n, at in enumerate(self._earlier) if at is not None}
        is_recut = old.texts == new.texts and not any(map(self._is_new_cut, was))
        if is_recut:  # The same text, so any other cuts come from the settings.
            proposed, earlier = new.segments(), old.segments()
            return {
                n: panel.id if panel else None
                for n, panel in was.items()
                if not panel
                or panel.lines in proposed
                or panel.lines not in earlier
                or self._is_the_artists(panel)
            }
        owners = {
            n: panel.id if panel else None
            for n, panel in was.items()
            if panel or are_alike(old.lines[self._earlier[n] or 0].text, new.lines[n].text)
        }
        for segment in new.segments():  # An added line joins the nearest one of its stanza.
            placed = [n for n in segment if owners.get(n)]
            for n in (n for n in segment if n not in owners and placed):
                owners[n] = owners[min(placed, key=lambda other: abs(other - n))]
        return owners

    def _is_new_cut(self, n: int) -> bool:
        earlier = self._earlier[n]
        return self._new.lines[n].is_cut and (
            earlier is None or not self._old.lines[earlier].is_cut
        )

    def _is_the_artists(self, panel: Panel) -> bool:
        drafted_scenes = "", panel.written, self._old.scene_of(panel.lines)
        has_own_caption = panel.caption != self._old.caption_of(panel.lines)
        is_approved = panel.kept or bool(panel.checks.strip())
        return is_approved or has_own_caption or panel.scene not in drafted_scenes

    def _revised(self, panel: Panel, lines: list[int]) -> Panel | None:
        old, new, was = self._old, self._new, panel.lines
        name = f"The panel “{(panel.caption or panel.scene)[:30].strip()}…”"
        if not was:
            return panel
        if not lines:
            if not self._is_the_artists(panel):
                return None
            self.notes.append(f"{name} has lost its lines. It stays, since you kept or edited it.")
            return self._without_lines(panel)

        before, after = old.caption_of(was), new.caption_of(lines)
        if before != after and panel.caption not in (before, after):
            self.notes.append(f"{name} has new lines, and keeps the caption that you wrote.")
        scene, members = panel.scene, panel.members
        if old.scene_of(was) or new.scene_of(lines):
            scene = _followed(scene, old.scene_of(was), new.scene_of(lines))
        elif key_of(before) != key_of(after) and not panel.kept:  # Not for a comma or a spelling.
            scene = _followed(scene, panel.written, "")
            members = members + [m for m in self._named(after) if m not in self._named(before)]
        drafted = old.members_of(was) if old.cast else [member.id for member in new.cast]
        left = set(drafted) - set(new.members_of(lines))
        came = [each for each in new.members_of(lines) if each not in old.members_of(was)]
        members = list(dict.fromkeys(each for each in members + came if each not in left))
        caption = _followed(panel.caption, before, after)
        return panel.but(caption=caption, scene=scene, members=members, lines=lines)

    def _without_lines(self, panel: Panel) -> Panel:
        return panel.but(lines=[], lost=self._old.caption_of(panel.lines))

    def _returned(self, lines: list[int], waiting: list[Panel]) -> Panel | None:
        """The panel that had these lines before. It is taken out of `waiting`."""
        caption = self._new.caption_of(lines)
        for panel in waiting:
            if panel.lost == caption:
                waiting.remove(panel)
                if self._new.scene_of(lines) and panel not in self._story.panels:
                    scene, members = self._new.scene_of(lines), self._new.members_of(lines)
                    panel = panel.but(scene=scene, members=members)
                return panel.but(lines=lines, lost="")
        return None

    def _new_panel(self, lines: list[int]) -> Panel:
        caption, members = self._new.caption_of(lines), self._new.members_of(lines)
        if not self._new.cast:  # Then the story's own cast is placed by the lines and their names.
            earlier = (self._owners.get(at) for n in lines if (at := self._earlier[n]) is not None)
            members = [m for panel in earlier if panel for m in panel.members] + self._named(
                caption
            )
        ids = (f"{derive_seed(caption, attempt):08x}" for attempt in count())
        key = next(each for each in ids if each not in self._ids)
        self._ids.add(key)
        return Panel(
            id=key,
            caption=caption,
            scene=self._new.scene_of(lines),
            members=list(dict.fromkeys(members)),
            seed=derive_seed(self._seed, key),
            lines=lines,
        )

    def _named(self, text: str) -> list[str]:
        named = named_in(text, [member.character for member in self._cast])
        return [member.id for member in self._cast if member.character in named]

    def _ordered(self, panels: list[Panel], new_panels: list[Panel]) -> list[Panel]:
        """In the text's order, unless the artist has chosen another."""
        firsts = [panel.lines[0] for panel in self._story.panels if panel.lines]
        if firsts == sorted(firsts):
            places, place = {}, -1
            for panel in panels:  # An inserted panel stays behind the one before it.
                place = places[panel.id] = panel.lines[0] if panel.lines else place
            return sorted(
                panels + new_panels, key=lambda p: places.get(p.id, min(p.lines, default=0))
            )
        for new in sorted(new_panels, key=lambda panel: panel.lines):
            before = {p.lines[0]: at for at, p in enumerate(panels) if [] < p.lines < new.lines}
            panels.insert(before[max(before)] + 1 if before else 0, new)
        return panels
