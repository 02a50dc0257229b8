// One Ask Me node's session: the text of its widget, and the moves that change it.
import { app } from "../../../scripts/app.js";
import { findWidget, isLinked, saveDraft, setValue } from "../canvas.js";

const waiting = new Set();

// The queue is empty, so a turn that has not come has failed or been cancelled.
export function settleAll() {
  for (const conversation of waiting) conversation.settle();
  waiting.clear();
}

export class Conversation {
  text = "";
  status = "";
  fault = "";
  isPainting = false;

  constructor(node, redraw) {
    this.node = node;
    this.redraw = redraw;
  }

  // Undefined if the text is damaged. A run then reports what is wrong with it.
  get session() {
    try {
      const session = { turns: [], ...JSON.parse(this.text.trim() || "{}") };
      return Array.isArray(session.turns) ? session : undefined;
    } catch {
      return undefined;
    }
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
    if ((await app.queuePrompt(0, 1)) === false) this.say("");
  }

  // Each turn holds its own question and previews, so going back needs no run.
  undo() {
    const { move, ...session } = this.session;
    if (!move) {
      const undone = session.turns.pop();
      const { prompt } = session.turns.at(-1);
      if (prompt !== undone.prompt) setValue(findWidget(this.node, "prompt"), prompt);
    }
    this.isPainting = false;
    this.#store(session);
  }

  startOver() {
    this.#write("");
  }

  // A result for other inputs is an earlier click's, or another workflow's.
  receive({ after: [prompt, before], session }, isPainting) {
    const isOurs = isLinked(this.node, "prompt") || findWidget(this.node, "prompt").value === prompt;
    if (this.text !== session && !(isOurs && this.text === before)) return;
    waiting.add(this);
    this.isPainting = isPainting;
    this.status = this.fault = "";
    this.#write(session);
  }

  say(status) {
    waiting.add(this);
    this.status = status;
    this.fault = "";
    this.redraw({ statusOnly: true });
  }

  fail(text) {
    this.fault = text.trim();
    this.redraw({ statusOnly: true });
  }

  settle() {
    if (!this.status && !this.isPainting) return;
    this.status = "";
    this.isPainting = false;
    this.redraw();
  }

  #store(session) {
    this.#write(JSON.stringify(session));
  }

  #write(text) {
    setValue(findWidget(this.node, "session"), text);
    saveDraft();
  }
}
