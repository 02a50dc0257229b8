// What the artist can do to a story. Each function changes the story that it is given.
const randomSeed = () => Math.floor(Math.random() * 2 ** 31);
const newId = () => randomSeed().toString(16).padStart(8, "0");
const placeOf = (story, id) => story.panels.findIndex((panel) => panel.id === id);

export const panelOf = (story, id) => story.panels[placeOf(story, id)];

export function newPanel(fields = {}) {
  const empty = { caption: "", scene: "", members: [], kept: false, picture: "", takes: [] };
  return { id: newId(), ...empty, seed: randomSeed(), lines: [], written: "", checks: "", ...fields };
}

function captionOf({ draft }, lines) {
  return lines.map((n) => draft.lines[n].before + draft.lines[n].text).join("").trim();
}

export function insertAfter(story, id) {
  story.panels.splice(placeOf(story, id) + 1, 0, newPanel());
}

export function remove(story, id) {
  story.panels.splice(placeOf(story, id), 1);
}

export function move(story, id, step) {
  const place = placeOf(story, id);
  story.panels.splice(place + step, 0, ...story.panels.splice(place, 1));
}

export function reroll(story, id) {
  Object.assign(panelOf(story, id), { seed: randomSeed(), kept: false });
}

// An earlier take may be of an earlier scene, so it is kept, or the next run would replace it.
export function showTake(story, id, step) {
  const panel = panelOf(story, id);
  const take = panel.takes[panel.takes.findIndex(({ picture }) => picture === panel.picture) + step];
  Object.assign(panel, { picture: take.picture, seed: take.jobs.at(-1).seed, kept: true });
}

// At the line break that is nearest to `at`, a place in the caption. The first half keeps the
// scene and the pictures.
export function split(story, id, at) {
  const panel = panelOf(story, id);
  const { caption, lines } = panel;
  const wanted = at > 0 && at < caption.length ? at : caption.length / 2;
  const nearest = (places) => places.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a));
  const second = newPanel({ members: [...panel.members] });
  if (lines.length > 1 && caption === captionOf(story, lines)) {
    const ends = lines.slice(1).map((_, n) => captionOf(story, lines.slice(0, n + 1)).length);
    second.lines = lines.splice(ends.indexOf(nearest(ends)) + 1);
    [panel.caption, second.caption] = [lines, second.lines].map((own) => captionOf(story, own));
  } else {
    // Between lines, else words, else the characters of a script without spaces.
    const gaps = [/\n/g, /\s/g, /(?<=.)./gu].map((gap) => [...caption.matchAll(gap)]).find(({ length }) => length);
    const cut = gaps ? nearest(gaps.map(({ index }) => index)) : caption.length;
    [panel.caption, second.caption] = [caption.slice(0, cut).trim(), caption.slice(cut).trim()];
  }
  // No model wrote this scene, and there may be none to write the second half's.
  if (!panel.written) second.scene = second.caption || panel.scene;
  story.panels.splice(placeOf(story, id) + 1, 0, second);
}

// No text of the artist's is lost, and the takes of both stay.
export function mergeWithNext(story, id) {
  const panel = panelOf(story, id);
  const [next] = story.panels.splice(placeOf(story, id) + 1, 1);
  const lines = [...panel.lines, ...next.lines].sort((a, b) => a - b);
  const isDrafted = [panel, next].every((each) => each.caption === captionOf(story, each.lines));
  const ownScenes = [panel, next].filter(({ scene, written }) => scene && scene !== written);
  const shown = next.kept && !panel.kept ? next : panel;
  Object.assign(panel, {
    caption: isDrafted ? captionOf(story, lines) : `${panel.caption}\n${next.caption}`.trim(),
    scene: ownScenes.map(({ scene }) => scene).join(" "),
    checks: `${panel.checks}\n${next.checks}`.trim(),
    members: [...new Set([...panel.members, ...next.members])],
    takes: [...next.takes, ...panel.takes],
    picture: shown.picture,
    kept: shown.kept,
    lines,
  });
}

export function toggleMember(story, id, member) {
  const { members } = panelOf(story, id);
  if (members.includes(member)) members.splice(members.indexOf(member), 1);
  else members.push(member);
}

export function addMember(story) {
  story.cast.push({ id: newId(), name: "New character", look: "", other_names: [], sheet: null, earlier_sheets: [] });
}

export const memberOf = (story, id) => story.cast.find((member) => member.id === id);

const newSheet = (fields) => ({ file: "", picture: "", seed: 0, kept: false, take: null, ...fields });

// One that was asked for and never painted is not worth going back to.
const ifShown = (sheet) => (sheet?.picture || sheet?.file ? [sheet] : []);

function replaceSheet(member, sheet) {
  Object.assign(member, { sheet, earlier_sheets: [...(member.earlier_sheets ?? []), ...ifShown(member.sheet)] });
}

export function rerollSheet(story, id) {
  replaceSheet(memberOf(story, id), newSheet({ seed: randomSeed() }));
}

export function giveSheet(story, id, file) {
  replaceSheet(memberOf(story, id), newSheet({ file }));
}

export function removeSheet(story, id) {
  replaceSheet(memberOf(story, id), null);
}

// Goes round all of a member's sheets. A painted one is approved, as an earlier take is kept.
export function showEarlierSheet(story, id) {
  const member = memberOf(story, id);
  const shown = member.earlier_sheets.pop();
  member.earlier_sheets.unshift(...ifShown(member.sheet));
  member.sheet = { ...shown, kept: Boolean(shown.take) };
}

export function removeMember(story, id) {
  story.cast = story.cast.filter((member) => member.id !== id);
  for (const panel of story.panels) panel.members = panel.members.filter((each) => each !== id);
}
