// One Story Board node's story: its edits, their undo, and what runs bring back.
import { queueRun } from "../runs.js";
import { newPanel } from "./edits.js";
import { merged, same } from "./merge.js";

const EMPTY = { version: 1, title: "", byline: "", style: "", cast: [], panels: [], draft: { lines: [] } };

// With every field, also where a headless client left some out. Undefined if the text is damaged.
export function readStory(text) {
  try {
    const { hold, ...story } = { ...structuredClone(EMPTY), ...JSON.parse(text.trim() || "{}") };
    return { ...story, panels: story.panels.map((panel) => newPanel({ seed: 0, ...panel })) };
  } catch {
    return undefined;
  }
}

export class Editor {
  status = "";
  fault = "";
  notes = [];
  #steps = [];
  #last;

  constructor(input) {
    this.input = input;
  }

  get story() {
    return readStory(this.input.text);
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
    this.input.text = JSON.stringify(merged(after, this.story, before));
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
