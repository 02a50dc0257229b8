// Draws one card of a node's result. All text goes in as text, never as HTML.
import { api } from "../../scripts/api.js";
import { button, element, findWidget, group, isLinked, setValue } from "./canvas.js";
import { choicesElement, clearFeedback, takeFurtherButton, thumbnail } from "./pictures.js";
import { queueRun } from "./runs.js";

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
  const { input, expected } = card.hand_back;
  return button("Use next round", "Put this profile into Expand Prompt, and run it", ({ target }) => {
    let source = node.getInputNode(node.findInputSlot(input));
    if (source?.comfyClass === "AtelierChoose") source = source.getInputNode(source.findInputSlot("proposal"));
    const widget = findWidget(source, "profile");
    let outcome = "Now in Expand Prompt. The next round is running.";
    if (!widget || isLinked(source, "profile")) {
      outcome = "Copy this text to where Expand Prompt gets its profile.";
    } else if (widget.value !== expected) {
      outcome = "The profile was edited after this run. Run again, so that the edit is kept.";
    } else {
      setValue(widget, card.text);
      clearFeedback(node); // The profile holds it now.
      const seed = findWidget(source, "seed");
      // With its old seed, Expand Prompt would give much the same pictures again.
      if (!isLinked(source, "seed")) setValue(seed, (seed.value + 1) % Number.MAX_SAFE_INTEGER);
      node.graph.change();
      queueRun();
    }
    target.closest(".atelier-card").append(element("div", "atelier-note", outcome));
    target.remove();
  });
}

function openButton(file) {
  return button("Open", "In a new tab", () => window.open(api.apiURL(`/view?${new URLSearchParams(file)}`)));
}

function barsElement(bars) {
  const table = element("div", "atelier-bars");
  const longest = Math.max(...bars.map(([, value]) => value), 1e-6);
  for (const [label, value] of bars) {
    const bar = element("div", "atelier-bar");
    bar.style.width = `${(100 * Math.max(value, 0)) / longest}%`;
    table.append(element("div", "", label), bar, element("div", "atelier-note", `${Math.round(100 * value)}%`));
  }
  return table;
}

export function cardElement(node, card) {
  const header = element("div", "atelier-heading", card.heading);
  if (card.edit) header.append(editButton(node, card));
  if (card.link) header.append(openButton(card.link));
  if (card.hand_back) header.append(handBackButton(node, card));
  const box = element("div", "atelier-card");
  box.append(header);
  if (card.text) box.append(element("div", "atelier-text", card.text));
  if (card.bars) box.append(barsElement(card.bars));
  if (card.choices) box.append(choicesElement(node, card.choices));
  if (card.note) box.append(element("div", "atelier-note", card.note));
  if (!card.picture) return box;
  header.append(takeFurtherButton(node, card.picture));
  return group("atelier-card atelier-with-picture", thumbnail(card.picture), group("", ...box.children));
}

