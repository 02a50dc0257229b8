// One Ask Me node's session: the text of its widget, and the moves that change it.
import { setValue } from "../canvas.js";
import { holderOf } from "../documents.js";
import { cancelRun, queueRun } from "../runs.js";
import { linesOf, rebased } from "./requirements.js";

const waiting = new Set();

// The queue is empty, so a turn that has not come has failed or been cancelled.
export function settleAll() {
  for (const conversation of waiting) conversation.settle();
  waiting.clear();
}

// Undefined if the text is damaged. A run then reports what is wrong with it.
export function readSession(text) {
  try {
    const session = { turns: [], ...JSON.parse(text.trim() || "{}") };
    return Array.isArray(session.turns) ? session : undefined;
  } catch {
    return undefined;
  }
}

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const click = ({ move: { requirements, ...rest } = {} }) => rest;
const shownLines = ({ move, turns }) => linesOf(turns.at(-1)?.requirements ?? [], move?.requirements);

export class Conversation {
  status = "";
  fault = "";
  isPainting = false;
  #run;

  constructor(input) {
    this.input = input;
  }

  get #promptWidget() {
    return holderOf(this.input.node, "prompt")?.widget;
  }

  get session() {
    return readSession(this.input.text);
  }

  // An edit waits in the session, and goes to the server with the next move.
  edit(requirements) {
    this.#store({ ...this.session, move: { ...this.session.move, requirements } });
  }

  async make(move = this.session?.move) {
    const session = this.session;
    // Generate now adds to an answer that is still on its way. Any other move replaces it.
    const kept = move?.generate ? session.move : { requirements: session?.move?.requirements };
    if (move) this.#store({ ...session, move: { ...kept, ...move } });
    this.say("Waiting in the queue…");
    this.#run = queueRun();
    if (!(await this.#run)) this.say("");
  }

  // Takes back one step: a click, or else an edit. Each turn holds its own question and previews,
  // so going back needs no run.
  undo() {
    const { move, ...session } = this.session;
    let edit;
    if (move) {
      if (Object.keys(click({ move })).length) edit = move.requirements;
    } else {
      const { prompt } = session.turns.at(-1);
      // A click that came with a new idea has left a turn that shows nothing.
      do edit = session.turns.pop().edit;
      while (session.turns.length > 1 && !(session.turns.at(-1).question || session.turns.at(-1).outcome));
      const earlier = session.turns.at(-1).prompt;
      if (earlier !== prompt && this.#promptWidget) setValue(this.#promptWidget, earlier);
    }
    this.#run?.then(cancelRun);
    this.isPainting = false;
    this.status = "";
    this.#store(edit === undefined ? session : { ...session, move: { requirements: edit } });
  }

  startOver() {
    this.input.text = "";
  }

  receive({ after: [prompt, before], session: text, is_held: isHeld }, isPainting) {
    const [now, sent, result] = [this.session, readSession(before), readSession(text)];
    if (!now) return;
    const hasResult = same(now.turns, result.turns) && !Object.keys(click(now)).length;
    // A result for other inputs is an earlier click's, or another workflow's.
    const isOurs = (this.#promptWidget?.value ?? prompt) === prompt;
    const isAwaited = isOurs && same(now.turns, sent.turns) && same(click(now), click(sent));
    if (!hasResult && !isAwaited) return;
    waiting.add(this);
    this.isPainting = isPainting;
    this.status = this.fault = "";
    if (!isAwaited) return this.input.redraw();

    // What the artist typed during the run is carried over to the new list.
    const wasEdited = !same(shownLines(now), shownLines(sent));
    if (wasEdited) {
      const requirements = rebased(shownLines(sent), shownLines(now), shownLines(result)).join("\n");
      this.#store({ ...result, move: { requirements } });
    } else {
      this.input.text = text;
    }
    // The prompt is in the workflow now, so the picture that is painted from it will hold it.
    if (isHeld && !wasEdited) this.make();
  }

  say(status) {
    waiting.add(this);
    this.status = status;
    this.fault = "";
    this.input.redraw({ statusOnly: true });
  }

  fail(text) {
    this.fault = text.trim();
    this.status = "";
    this.input.redraw({ statusOnly: true });
  }

  settle() {
    if (!this.status && !this.isPainting) return;
    this.status = "";
    this.isPainting = false;
    this.input.redraw();
  }

  #store(session) {
    this.input.text = JSON.stringify(session);
  }
}
