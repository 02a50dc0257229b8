// Makes the Story Board node's story input a board, and passes the host's events to it.
import { app } from "../../../scripts/app.js";
import { addStyles } from "../canvas.js";
import { DocumentInput } from "../documents.js";
import { beforeQueueing, onRun } from "../runs.js";
import { Board } from "./board.js";
import { Editor, readStory } from "./editor.js";

const HEIGHT = 520;
const editors = new WeakMap();

onRun("start", (node) => editors.get(node)?.say(""));
onRun("status", (node, { text }) => editors.get(node)?.say(text));
onRun("cancel", (node) => editors.get(node)?.say("Cancelled. What was finished is on the board."));
onRun("fault", (node, { text }) => editors.get(node)?.say("", text.trim()));
onRun("story", (node, step) => editors.get(node)?.receive(step));
onRun("output", (node, { atelier_story }) => {
  if (atelier_story) editors.get(node)?.receive(atelier_story.at(-1));
});

// `hold` goes with the second run too, or the next run would differ from it and save again.
beforeQueueing(({ class_type, inputs }, node) => {
  if (class_type !== "AtelierStory" || Array.isArray(inputs.story) || !readStory(inputs.story)) return;
  const only_sheets = editors.get(node)?.wantsOnlySheets ?? false;
  inputs.story = JSON.stringify({ ...JSON.parse(inputs.story.trim() || "{}"), hold: true, only_sheets });
});

function storyWidget(node, name) {
  const input = new DocumentInput(node, name, HEIGHT, () => new Board(editor));
  const editor = new Editor(input);
  editors.set(node, editor);
  return { widget: input.addWidget(), minWidth: 600 };
}

app.registerExtension({
  name: "PromptAtelier.story",
  getCustomWidgets: () => ({ ATELIER_STORY: storyWidget }),
  setup: () => addStyles("story/board.css"),
});
