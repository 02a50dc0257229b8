// A text input that holds a document, such as a session, and is drawn as a view of it.
//
// Once the input is shown on a subgraph node, that node holds the text. The frontend draws no
// custom widget there, so a second view of the document is added to it.
import { app } from "../../scripts/app.js";
import { findWidget, saveDraft, setValue } from "./canvas.js";

const LOOK_EVERY_MS = 500;
const documents = new WeakMap();

function subgraphNodeOf(subgraph) {
  const root = app.rootGraph ?? app.graph.rootGraph;
  const nodes = [root, ...root.subgraphs.values()].flatMap((graph) => graph.nodes);
  return nodes.find((node) => node.subgraph === subgraph);
}

// The node and widget whose value is sent for an input. Undefined if another node computes it.
export function holderOf(node, name) {
  const linkId = node.inputs.find((input) => input.name === name)?.link;
  if (linkId == null) return { node, widget: findWidget(node, name) };
  const link = node.graph?.getLink(linkId);
  const isPromoted = link && node.graph.inputNode && link.origin_id == node.graph.inputNode.id;
  const outer = isPromoted && subgraphNodeOf(node.graph);
  return outer ? holderOf(outer, node.graph.inputs[link.origin_slot].name) : undefined;
}

export class DocumentInput {
  #own = "";
  #drawn = "";
  #views = [];
  #mounted = new WeakMap();

  // `makeView` gives an object with a `root` element and a `draw` method.
  constructor(node, name, height, makeView) {
    Object.assign(this, { node, name, height, makeView });
    documents.set(node, this);
  }

  addWidget() {
    return this.#mount(this.node, this.name, {
      getValue: () => this.#own,
      setValue: (text) => {
        this.#own = String(text ?? "");
        this.redraw();
      },
    });
  }

  get #outer() {
    const holder = holderOf(this.node, this.name);
    return holder?.node !== this.node && holder?.widget ? holder : undefined;
  }

  get text() {
    return this.#outer ? String(this.#outer.widget.value ?? "") : this.#own;
  }

  set text(text) {
    if (this.#outer) setValue(this.#outer.widget, text);
    setValue(findWidget(this.node, this.name), text);
    saveDraft();
  }

  redraw(options) {
    this.#drawn = this.text;
    for (const view of this.#views) view.draw(options);
  }

  // Adds the second view where the input is promoted, and takes it away once it no longer is.
  follow(outerNode) {
    const outer = this.#outer;
    const mounted = this.#mounted.get(outerNode);
    this.#views[0].root.style.display = outer ? "none" : "";
    if (outer?.node === outerNode) {
      outer.widget.hidden = outer.widget.options.hidden = true;
      if (!outerNode.widgets.includes(mounted)) {
        const widget = this.#mount(outerNode, `${this.name} view`, { serialize: false });
        widget.serialize = false;
        this.#mounted.set(outerNode, widget);
        outerNode.setSize(outerNode.computeSize().map((least, n) => Math.max(least, outerNode.size[n])));
      }
    } else if (mounted) {
      outerNode.removeWidget(mounted);
      this.#mounted.delete(outerNode);
    }
    if (this.#drawn !== this.text) this.redraw();
  }

  #mount(node, name, options) {
    const view = this.makeView();
    view.root.style.setProperty("--atelier-height", `${this.height - 20}px`);
    this.#views.push(view);
    view.draw();
    const getMinHeight = () => this.height;
    return node.addDOMWidget(name, "atelier-document", view.root, { getMinHeight, ...options });
  }
}

function* nodesInside(node) {
  for (const inner of node.subgraph?.nodes ?? []) yield* [inner, ...nodesInside(inner)];
}

// The frontends have no common event for showing an input on a subgraph node.
setInterval(() => {
  for (const outer of app.canvas?.graph?.nodes ?? []) {
    for (const inner of nodesInside(outer)) documents.get(inner)?.follow(outer);
  }
}, LOOK_EVERY_MS);
