// The pictures on cards: taking one further, and picking them.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { button, element, findWidget, group, saveDraft, setValue } from "./canvas.js";

const NUMBERED = { most_liked: true, least_liked: false };
// By the node: the pictures that it offers, and the element that shows them.
const offered = new WeakMap();

export function inputFileUrl(subfolder, filename) {
  return api.apiURL(`/view?${new URLSearchParams({ filename, subfolder, type: "input" })}`);
}

export function thumbnail({ file, prompt, seed }) {
  const src = inputFileUrl("atelier/shown", file);
  const title = `${prompt}\nSeed ${seed}`;
  return Object.assign(element("img", "atelier-thumbnail"), { src, title, alt: "", loading: "lazy" });
}

function rendererFor(node) {
  const slot = node.findInputSlot("renderer");
  const link = slot < 0 ? undefined : node.getInputLink(slot);
  const own = link && node.graph.getNodeById(link.origin_id);
  return own ?? node.graph.nodes.find(({ comfyClass }) => comfyClass === "AtelierRenderer");
}

// New nodes below all others, which paint just this picture.
export function takeFurtherButton(node, { prompt, seed }) {
  return button("Take further", "Add nodes that paint this picture from its prompt and seed", () => {
    const { graph } = node;
    const top = Math.max(...graph.nodes.map(({ pos, size }) => pos[1] + size[1])) + 120;
    const [render, save] = ["AtelierRender", "AtelierSave"].map((type, place) => {
      const added = graph.add(LiteGraph.createNode(type));
      added.pos = [node.pos[0] + 440 * place, top];
      added.setSize([400, 380]);
      return added;
    });
    const values = { prompt, seed: Number(seed), count: 1, control_after_generate: "fixed" };
    for (const [name, value] of Object.entries(values)) setValue(findWidget(render, name), value);
    for (const [from, to] of Object.entries({ images: "images", same_prompt: "prompts", seeds: "seeds" })) {
      render.connect(render.findOutputSlot(from), save, save.findInputSlot(to));
    }
    for (const each of [render, save]) rendererFor(node)?.connect(0, each, each.findInputSlot("renderer"));
    app.canvas.centerOnNode(render);
    saveDraft();
  });
}

function readPicks(node) {
  try {
    return [...JSON.parse(findWidget(node, "picks").value)];
  } catch {
    return []; // Empty, or damaged. A run reports damage.
  }
}

// `liked` is undefined for a picture that is no longer picked.
function pick(node, picture, liked) {
  const others = readPicks(node).filter(({ file }) => file !== picture.file);
  const picks = liked === undefined ? others : [...others, { ...picture, liked }];
  setValue(findWidget(node, "picks"), picks.length ? JSON.stringify(picks) : "");
  saveDraft();
}

// A number means a place in the set that is shown, so it becomes a pick of that very picture.
function pickByNumbers(node, choices) {
  for (const [name, liked] of Object.entries(NUMBERED)) {
    const widget = findWidget(node, name);
    const picture = choices[widget.value - 1];
    if (!picture) continue;
    setValue(widget, 0);
    pick(node, picture, liked);
  }
}

export function choicesElement(node, choices) {
  pickByNumbers(node, choices);
  const picks = readPicks(node);
  const earlier = picks.filter(({ file }) => !choices.some((each) => each.file === file));
  const cells = [...choices, ...earlier].map((picture, place) => {
    const liked = picks.find(({ file }) => file === picture.file)?.liked;
    const verdict = { true: "Liked", false: "Disliked", undefined: "" }[liked];
    const label = [place < choices.length ? place + 1 : "Earlier", verdict].join(" ");
    const cell = element("button", `atelier-choice atelier-${verdict.toLowerCase() || "unpicked"}`);
    cell.append(thumbnail(picture), element("span", "", label));
    cell.onclick = () => pick(node, picture, { undefined: true, true: false }[liked]);
    return cell;
  });
  const shown = group("atelier-choices", ...cells);
  offered.set(node, { choices, shown });
  return shown;
}

export function watchPicks(node) {
  if (!findWidget(node, "picks")) return;
  function redraw() {
    const { choices, shown } = offered.get(node) ?? {};
    if (shown?.parentElement) shown.replaceWith(choicesElement(node, choices));
  }
  // Later, since drawing the choices may itself set these widgets.
  for (const name of ["picks", ...Object.keys(NUMBERED)]) {
    findWidget(node, name).callback = () => queueMicrotask(redraw);
  }
}

export function clearFeedback(node) {
  for (const name of ["rating", ...Object.keys(NUMBERED)]) setValue(findWidget(node, name), 0);
  setValue(findWidget(node, "picks"), "");
}
