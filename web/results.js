// Shows each Prompt Atelier node's result inside the node. All text goes in as text, never as HTML.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

// The nodes that show a result, with the least height in pixels that it needs.
const HEIGHTS = {
  AtelierLanguageModel: 50,
  AtelierEmbedder: 50,
  AtelierLineTagger: 50,
  EPESegment: 260,
  MSPRRefine: 340,
  ConsistentSelfAttentionPatch: 50,
  AtelierEncodePanels: 50,
  AtelierStoryboard: 66,
};
const views = new WeakMap();

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function editButton(node, card) {
  const button = element("button", "atelier-edit", "Edit");
  button.title = `Copy this into the ${card.edit} box, where you can change it`;
  const widget = node.widgets.find(({ name }) => name === card.edit);
  button.addEventListener("click", () => {
    // What the artist has typed since the last run is never overwritten.
    if (!widget.value.trim()) {
      widget.value = card.text;
      widget.callback?.(card.text);
    }
    widget.element?.focus();
  });
  return button;
}

function cardElement(node, card) {
  const header = element("div", "atelier-heading", card.heading);
  if (card.edit) header.append(editButton(node, card));
  const box = element("div", "atelier-card");
  box.append(header);
  if (card.text) box.append(element("div", "atelier-text", card.text));
  if (card.note) box.append(element("div", "atelier-note", card.note));
  return box;
}

// Inside a subgraph, an id is the path of node ids down to the node, such as "12:3".
function findNode(executionId) {
  let node;
  for (const id of String(executionId).split(":")) {
    node = (node ? node.subgraph : (app.rootGraph ?? app.graph))?.getNodeById(id);
    if (!node) return undefined;
  }
  return node;
}

function show(executionId, output) {
  const node = findNode(executionId);
  if (views.has(node) && output?.atelier_cards) {
    views.get(node).replaceChildren(...output.atelier_cards.map((card) => cardElement(node, card)));
  }
}

function showNote(executionId, text) {
  views.get(findNode(executionId))?.replaceChildren(element("div", "atelier-note", text));
}

app.registerExtension({
  name: "PromptAtelier.results",

  setup() {
    const href = new URL("results.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    api.addEventListener("executed", ({ detail }) => {
      show(detail.display_node ?? detail.node, detail.output);
    });
    api.addEventListener("atelier.status", ({ detail }) => showNote(detail.node, detail.text));
    api.addEventListener("execution_error", ({ detail }) => showNote(detail.node_id, "Failed."));
    api.addEventListener("execution_interrupted", ({ detail }) => {
      showNote(detail.node_id, "Cancelled.");
    });
  },

  // Outputs come back this way when a run is opened from the history.
  onNodeOutputsUpdated(outputs) {
    for (const [id, output] of Object.entries(outputs)) show(id, output);
  },

  nodeCreated(node) {
    const height = HEIGHTS[node.comfyClass];
    if (!height) return;
    const list = element("div", "atelier-cards");
    if (height > 100) list.append(element("div", "atelier-note", "The result shows here."));
    const frame = element("div", "atelier-result");
    frame.style.setProperty("--atelier-height", `${height - 20}px`);
    frame.append(list);
    const widget = node.addDOMWidget("result", "atelier-result", frame, {
      serialize: false,
      getMinHeight: () => height,
    });
    widget.serialize = false;
    views.set(node, list);
  },
});
