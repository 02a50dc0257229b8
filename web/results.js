// Shows each Prompt Atelier node's result inside the node. All text goes in as text, never as HTML.
import { app } from "../../scripts/app.js";
import { addStyles, element, isLoader, keepWheel, saveDraft, setValue } from "./canvas.js";
import { cardElement } from "./cards.js";
import { holderOf } from "./documents.js";
import { watchPicks } from "./pictures.js";
import { onRun } from "./runs.js";

// Cards are a property of the node, so they are saved with the workflow and outlast a reload.
const CARDS = "atelier_cards";
const FAULT_HEIGHT = 110;
const heights = new Map();
const views = new WeakMap();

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
    const { scrollTop } = list;
    const cards = (node.properties[CARDS] ?? []).map((card) => cardElement(node, card));
    if (!cards.length && !this.#notice && this.height > 100) {
      cards.push(element("div", "atelier-note", "The result shows here."));
    }
    // "Ready" is no result, and would contradict the fault.
    list.replaceChildren(...[this.#notice, ...(isLoader(node) && this.#notice ? [] : cards)].filter(Boolean));
    list.scrollTop = this.#notice ? 0 : scrollTop;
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
  // What a model has written once stays in the workflow, unless the artist has typed there since.
  for (const [name, text] of Object.entries(output.atelier_fill?.[0] ?? {})) {
    const widget = holderOf(node, name)?.widget;
    if (widget && !widget.value.trim()) setValue(widget, text);
  }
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
    watchPicks(node);
    const onConfigure = node.onConfigure;
    node.onConfigure = function (...parameters) {
      onConfigure?.apply(this, parameters);
      view.draw();
    };
  },
});
