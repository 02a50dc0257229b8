// Shows each Prompt Atelier node's result inside the node. All text goes in as text, never as HTML.
import { app } from "../../scripts/app.js";
import { addStyles, button, element, findWidget, isLinked, keepWheel, saveDraft, setValue } from "./canvas.js";
import { onRun } from "./runs.js";

// Cards are a property of the node, so they are saved with the workflow and outlast a reload.
const CARDS = "atelier_cards";
const FAULT_HEIGHT = 110;
const heights = new Map();
const views = new WeakMap();

function editButton(node, card) {
  const widget = findWidget(node, card.edit);
  return button("Edit", `Copy this into the ${card.edit} box, where you can change it`, () => {
    // What the artist has typed since the last run is never overwritten.
    if (!widget.value.trim()) setValue(widget, card.text);
    widget.element?.focus();
  });
}

// A link cannot lead back upstream, so a click carries the new profile there.
function handBackButton(node, card) {
  const { input, expected, reset } = card.hand_back;
  return button("Use next round", "Put this profile into Expand Prompt", ({ target }) => {
    const source = node.getInputNode(node.findInputSlot(input));
    const widget = findWidget(source, "profile");
    let outcome = "Now in Expand Prompt. Run again for the next round.";
    if (!widget || isLinked(source, "profile")) {
      outcome = "Copy this text to where Expand Prompt gets its profile.";
    } else if (widget.value !== expected) {
      outcome = "The profile was edited after this run. Run again, so that the edit is kept.";
    } else {
      setValue(widget, card.text);
      // These ratings were for the pictures that the next run replaces.
      for (const name of reset) setValue(findWidget(node, name), 0);
      node.graph.change();
    }
    target.closest(".atelier-card").append(element("div", "atelier-note", outcome));
    target.remove();
  });
}

function barsElement(bars) {
  const table = element("div", "atelier-bars");
  const longest = Math.max(...bars.map(([, value]) => value), 1e-6);
  for (const [label, value] of bars) {
    const bar = element("div", "atelier-bar");
    bar.style.width = `${(100 * Math.max(value, 0)) / longest}%`;
    table.append(element("div", "", label), bar, element("div", "atelier-note", value.toFixed(3)));
  }
  return table;
}

function cardElement(node, card) {
  const header = element("div", "atelier-heading", card.heading);
  if (card.edit) header.append(editButton(node, card));
  if (card.hand_back) header.append(handBackButton(node, card));
  const box = element("div", "atelier-card");
  box.append(header);
  if (card.text) box.append(element("div", "atelier-text", card.text));
  if (card.bars) box.append(barsElement(card.bars));
  if (card.note) box.append(element("div", "atelier-note", card.note));
  return box;
}

class View {
  #notice;

  constructor(node, height) {
    this.node = node;
    this.height = height;
    this.list = element("div", "atelier-cards");
    const frame = element("div", "atelier-result");
    frame.style.setProperty("--atelier-height", `${height - 20}px`);
    frame.dataset.nodeType = node.comfyClass;
    frame.append(this.list);
    keepWheel(frame);
    const widget = node.addDOMWidget("result", "atelier-result", frame, {
      serialize: false,
      getMinHeight: () => (this.#hasFault ? Math.max(height, FAULT_HEIGHT) : height),
    });
    widget.serialize = false;
    this.draw();
  }

  get #hasFault() {
    return this.#notice?.role === "alert";
  }

  // A status or a fault stands above the last result, which stays.
  notice(text, isFault = false) {
    this.#notice = element("div", isFault ? "atelier-card atelier-fault" : "atelier-note", text.trim());
    this.#notice.role = isFault ? "alert" : "status";
    this.draw();
  }

  clearNotice() {
    this.#notice = undefined;
    this.draw();
  }

  draw() {
    const { node, list } = this;
    const cards = (node.properties[CARDS] ?? []).map((card) => cardElement(node, card));
    if (!cards.length && !this.#notice && this.height > 100) {
      cards.push(element("div", "atelier-note", "The result shows here."));
    }
    // "Ready" is no result, and would contradict the fault.
    const isLoader = node.constructor.nodeData.category.endsWith("loaders");
    list.replaceChildren(...[this.#notice, ...(isLoader && this.#notice ? [] : cards)].filter(Boolean));
    list.parentElement.classList.toggle("atelier-failed", this.#hasFault);
    if (this.#hasFault) node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
  }
}

function keep(node, cards) {
  if (!views.has(node) || !cards) return;
  node.properties[CARDS] = cards;
  views.get(node).draw();
  saveDraft();
}

onRun("cached", keep);
onRun("output", (node, output) => {
  views.get(node)?.clearNotice();
  keep(node, output.atelier_cards);
});
onRun("start", (node) => views.get(node)?.clearNotice());
onRun("status", (node, { text }) => views.get(node)?.notice(text));
onRun("fault", (node, { text }) => views.get(node)?.notice(text, true));
onRun("cancel", (node) => views.get(node)?.notice("Cancelled."));

app.registerExtension({
  name: "PromptAtelier.results",

  setup() {
    addStyles("results.css");
  },

  beforeRegisterNodeDef(nodeType, { name, input }) {
    const specs = Object.values({ ...input?.required, ...input?.optional });
    const height = specs.find(([, options]) => options?.atelier_result_height)?.[1].atelier_result_height;
    if (height) heights.set(name, height);
  },

  nodeCreated(node) {
    if (!heights.has(node.comfyClass)) return;
    const view = new View(node, heights.get(node.comfyClass));
    views.set(node, view);
    const onConfigure = node.onConfigure;
    node.onConfigure = function (...parameters) {
      onConfigure?.apply(this, parameters);
      view.draw();
    };
  },
});
