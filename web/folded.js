// Repeats a node's fault, or a loader's status, on the subgraph nodes that it is folded into.
import { element, enclosingNodes, group, isLoader, keepWheel } from "./canvas.js";
import { onRun } from "./runs.js";

// The templates leave this much room in their Models node.
const FAULT_HEIGHT = 80;
const STATUS_HEIGHT = 40;
const notices = new WeakMap();

function clear(outer) {
  const { widget, size, grownTo } = notices.get(outer) ?? {};
  if (!widget) return;
  notices.delete(outer);
  if (outer.widgets.includes(widget)) outer.removeWidget(widget);
  // A size that the artist has given it since stays.
  if (outer.size[1] === grownTo) outer.setSize([outer.size[0], size]);
}

function show(outer, text, isFault) {
  clear(outer);
  const line = element("div", isFault ? "atelier-card atelier-fault" : "atelier-note", text.trim());
  line.role = isFault ? "alert" : "status";
  const frame = group("atelier-result", group("atelier-cards", line));
  const height = isFault ? FAULT_HEIGHT : STATUS_HEIGHT;
  frame.style.setProperty("--atelier-height", `${height - 20}px`);
  keepWheel(frame);
  const size = outer.size[1];
  const options = { serialize: false, getMinHeight: () => height };
  const widget = outer.addDOMWidget("notice", "atelier-notice", frame, options);
  widget.serialize = false;
  outer.setSize([outer.size[0], Math.max(size, outer.computeSize()[1])]);
  notices.set(outer, { widget, size, grownTo: outer.size[1] });
}

onRun("fault", (node, { text }, id) => {
  const isOurs = node.constructor.nodeData?.category.startsWith("Prompt Atelier");
  if (isOurs) for (const outer of enclosingNodes(id)) show(outer, `${node.title}: ${text}`, true);
});

// A first run downloads for minutes. Other nodes' statuses would only make the node jump.
onRun("status", (node, { text }, id) => {
  if (isLoader(node)) for (const outer of enclosingNodes(id)) show(outer, text, false);
});

for (const kind of ["start", "output", "cancel"]) {
  onRun(kind, (node, details, id) => enclosingNodes(id).forEach(clear));
}
