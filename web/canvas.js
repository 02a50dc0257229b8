// What the pack's scripts share. All text goes in as text, never as HTML.
import { app } from "../../scripts/app.js";

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

export function group(className, ...children) {
  const box = element("div", className);
  box.append(...children.filter(Boolean));
  return box;
}

export function button(label, title, onclick) {
  return Object.assign(element("button", "atelier-button", label), { title, onclick });
}

export function addStyles(file) {
  const href = new URL(file, import.meta.url);
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
}

export function findWidget(node, name) {
  return node?.widgets?.find((widget) => widget.name === name);
}

export const isLoader = (node) => node.constructor.nodeData.category.endsWith("loaders");

export function isLinked(node, name) {
  return node.inputs.some((input) => input.name === name && input.link != null);
}

export function setValue(widget, value) {
  widget.value = value;
  widget.callback?.(value);
}

// The frontend saves its draft after a click or a key, and a result comes with neither.
export function saveDraft() {
  const tracker = app.extensionManager.workflow.activeWorkflow?.changeTracker;
  (tracker?.captureCanvasState ?? tracker?.checkState)?.call(tracker);
}

// Over a list that scrolls, the wheel scrolls it and does not zoom the canvas.
export function keepWheel(box) {
  box.classList.add("atelier-keeps-wheel");
}

// Nodes 2.0 takes the wheel on its way down to the node, so this listens further out.
window.addEventListener(
  "wheel",
  (event) => {
    if (event.ctrlKey || !event.target.closest?.(".atelier-keeps-wheel")) return;
    const scrolls = (box) => box.scrollHeight > box.clientHeight && /auto/.test(getComputedStyle(box).overflowY);
    if (event.composedPath().some((box) => box.closest?.(".atelier-keeps-wheel") && scrolls(box))) {
      event.stopPropagation();
    }
  },
  { capture: true },
);

// The subgraph nodes that a node is folded into, the outermost first.
export function enclosingNodes(executionId) {
  const path = String(executionId).split(":");
  return path.slice(1).map((_, depth) => findNode(path.slice(0, depth + 1).join(":")));
}

// Inside a subgraph, an id is the path of node ids down to the node, such as "12:3".
export function findNode(executionId) {
  let node;
  for (const id of String(executionId).split(":")) {
    node = (node ? node.subgraph : (app.rootGraph ?? app.graph))?.getNodeById(id);
    if (!node) return undefined;
  }
  return node;
}
