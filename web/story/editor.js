// One Story Board node's story: its edits, their undo, and what runs bring back.
import { queueRun } from "../runs.js";
import { newPanel, panelOf } from "./edits.js";
import { merged, same } from "./merge.js";

const EMPTY = { version: 2, title: "", byline: "", style: "", cast: [], panels: [], draft: { lines: [] } };
const textOf = (line) => line.text;

// With every field, also where a headless client left some out. Undefined if the text is damaged.
export function readStory(text) {
  try {
    const { hold, only_sheets, ...story } = { ...structuredClone(EMPTY), ...JSON.parse(text.trim() || "{}") };
    return { ...story, version: Math.max(story.version, EMPTY.version), panels: story.panels.map((panel) => newPanel({ seed: 0, ...panel })) };
  } catch {
    return undefined;
  }
}

export class Editor {
  status = "";
  fault = "";
  notes = [];
  wantsOnlySheets = false;
  #steps = [];
  #last;

  constructor(input) {
    this.input = input;
  }

  get story() {
    return readStory(this.input.text);
  }

  // One run that paints the cast's sheets and no panel.
  async paintSheets() {
    this.wantsOnlySheets = true;
    await queueRun().finally(() => (this.wantsOnlySheets = false));
  }

  get canUndo() {
    return this.#steps.length > 0;
  }

  // Edits with the same `key` in a row, such as the letters of a word, are undone together.
  change(edit, key) {
    const [before, after] = [this.story, this.story];
    edit(after);
    const last = this.#steps.at(-1);
    if (key && last?.key === key) last.after = after;
    else this.#steps.push({ before, after, key });
    this.input.text = JSON.stringify(after);
  }

  undo() {
    const { before, after } = this.#steps.pop();
    const now = this.story;
    const story = merged(after, now, before);
    for (const { id, scene, written, picture, seed } of before.panels) {
      const [edited, present] = [after, now].map((each) => panelOf(each, id));
      // The seeds that its checks have tried since go with a reroll.
      if (edited && present && edited.seed !== seed) Object.assign(panelOf(story, id), { seed, picture });
      // The edit emptied this scene, so what a model has written there since goes with the edit.
      if (scene && edited?.scene === "" && present && present.scene === present.written) {
        Object.assign(panelOf(story, id), { scene, written, picture });
      }
    }
    this.input.text = JSON.stringify(story);
  }

  // A run sends the story again after each few pictures.
  receive({ sent, story: text, notes, is_held: isHeld }) {
    const [now, result] = [this.story, readStory(text)];
    if (!now) return;
    const isSameRun = this.#last?.sent === sent && !this.#last.hasEnded;
    const base = isSameRun ? this.#last.result : readStory(sent);
    this.#last = { sent, result, hasEnded: isHeld !== undefined };
    if (!same(readStory(sent), result)) this.notes = notes;
    this.status = this.fault = "";
    // Earlier states refer to the lines of the earlier text.
    if (!same(now.draft.lines.map(textOf), result.draft.lines.map(textOf))) this.#steps = [];
    const story = merged(base, now, result);
    this.input.text = same(story, result) ? text : JSON.stringify(story);
    // The story is in the workflow now, so the pages that are made from it will hold it.
    if (isHeld && same(story, result)) queueRun();
  }

  say(status, fault = "") {
    Object.assign(this, { status, fault });
    this.input.redraw();
  }
}
