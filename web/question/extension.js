// Makes the Ask Me node's session input a panel, and passes the host's events to it.
import { app } from "../../../scripts/app.js";
import { addStyles, findWidget } from "../canvas.js";
import { DocumentInput } from "../documents.js";
import { beforeQueueing, onIdle, onRun } from "../runs.js";
import { Conversation, readSession, settleAll } from "./conversation.js";
import { Panel } from "./panel.js";

const HEIGHT = 500;
const PROMPT_HEIGHT = 64;
const panels = new WeakMap();

const conversationOf = (node) => panels.get(node)?.conversation;

onRun("status", (node, { text }) => conversationOf(node)?.say(text));
onRun("fault", (node, { text }) => conversationOf(node)?.fail(text));
onRun("turn", (node, turn) => conversationOf(node)?.receive(turn, true));
onRun("output", (node, { atelier_turn }) => {
  if (atelier_turn) conversationOf(node)?.receive(atelier_turn.at(-1), false);
});

// An input that comes through a link may change with each run, and the node would never finish.
beforeQueueing(({ class_type, inputs }) => {
  if (class_type !== "EntropyQuery") return;
  const isTyped = ["prompt", "session", "seed", "target_model"].every((name) => !Array.isArray(inputs[name]));
  const session = isTyped && readSession(inputs.session);
  if (session) inputs.session = JSON.stringify({ ...session, hold: true });
});

function sessionWidget(node, name) {
  const input = new DocumentInput(node, name, HEIGHT, () => {
    const panel = new Panel(conversation);
    if (!panels.has(node)) panels.set(node, panel);
    return panel;
  });
  const conversation = new Conversation(input);
  return { widget: input.addWidget(), minWidth: 560 };
}

app.registerExtension({
  name: "PromptAtelier.question",

  getCustomWidgets: () => ({ ATELIER_SESSION: sessionWidget }),

  nodeCreated(node) {
    if (panels.has(node)) findWidget(node, "prompt").options.getMaxHeight = () => PROMPT_HEIGHT;
  },

  setup() {
    addStyles("question/panel.css");
    onIdle(settleAll);
    // Number keys also answer a node that is merely selected.
    document.addEventListener("keydown", (event) => {
      const selected = [...(app.canvas?.selectedItems ?? [])];
      if (selected.length === 1) panels.get(selected[0])?.press(event);
    });
  },
});
