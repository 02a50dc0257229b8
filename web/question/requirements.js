// The editable list of requirements. Its text has one "feature: value" or free note to a line.
import { button, element, group } from "../canvas.js";

const SOURCES = { prompt: "from your idea", assumed: "likely" };

const lineOf = ({ feature, value }) => (feature ? `${feature}: ${value}` : value);

// `edited` is the text of an edit that the server has not seen yet.
export function linesOf(requirements, edited) {
  return edited === undefined ? requirements.map(lineOf) : edited.split("\n").filter(Boolean);
}

// The change from `before` to `after`, made to `newer`.
export function rebased(before, after, newer) {
  const kept = newer.filter((line) => after.includes(line) || !before.includes(line));
  return [...kept, ...after.filter((line) => !before.includes(line) && !kept.includes(line))];
}

export function textBox(placeholder, value, onEnter) {
  const box = Object.assign(element("input", "atelier-input"), { placeholder, value });
  box.ariaLabel = placeholder;
  box.onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) onEnter(box);
  };
  return box;
}

export function requirementList(requirements, edited, onEdit) {
  const sources = new Map(requirements.map((each) => [lineOf(each), each.source]));
  const lines = linesOf(requirements, edited);
  const list = group("atelier-requirements");
  const boxes = () => [...list.querySelectorAll("input")];
  const commit = () => onEdit(boxes().map((box) => box.value.trim()).filter(Boolean).join("\n"));

  const addRow = (line) => {
    const box = textBox(line ? "Requirement" : "Add one, such as colour: green", line, () => {
      boxes().at(-1).focus();
    });
    const tag = element("span", "atelier-note", SOURCES[sources.get(line)] ?? "");
    const remove = button("×", "Remove: this does not matter", () => {
      row.remove();
      commit();
    });
    remove.ariaLabel = `Remove ${line}`;
    remove.style.visibility = line ? "" : "hidden";
    box.oninput = () => {
      tag.textContent = remove.style.visibility = "";
      if (box === boxes().at(-1)) addRow("");
      commit();
    };
    const row = group("atelier-row", box, tag, remove);
    list.append(row);
  };
  [...lines, ""].forEach(addRow);
  return list;
}
