// Draws a story as a board of cards. A card is drawn again only when its panel has changed, so
// that a long story stays quick and typing is not disturbed.
import { button, element, group, keepWheel } from "../canvas.js";
import { inputFileUrl } from "../pictures.js";
import { queueRun } from "../runs.js";
import * as edits from "./edits.js";
import { sheetButtons, sheetPicture } from "./sheet.js";

export class Board {
  root = element("div", "atelier-result atelier-story");
  #list = group("atelier-cards");
  #grid = group("atelier-panels");
  #status = element("div", "atelier-note atelier-grow");
  #fault = element("div", "atelier-card atelier-fault");
  #notes = element("div", "atelier-card atelier-text");
  #undo = button("Undo", "Take back your last change", () => this.editor.undo());
  #parts = new Map();
  #isTyping = false;

  constructor(editor) {
    this.editor = editor;
    const paint = button("Paint changes", "Run: write and paint what has changed", () => queueRun());
    paint.classList.add("atelier-primary");
    const sheets = button("Sheets first", "Paint the characters alone, to approve them", () => editor.paintSheets());
    this.bar = group("atelier-row atelier-bar-top", this.#undo, this.#status, sheets, paint);
    this.#status.role = "status";
    this.#fault.role = "alert";
    this.root.append(this.#list);
    // The canvas would take Delete, or a letter, as a command.
    this.root.onkeydown = (event) => event.ctrlKey || event.metaKey || event.stopPropagation();
    keepWheel(this.root);
  }

  draw() {
    const { story, status, fault, notes, canUndo } = this.editor;
    this.#undo.disabled = !canUndo;
    this.#status.textContent = status;
    Object.assign(this.#fault, { textContent: fault, hidden: !fault });
    Object.assign(this.#notes, { textContent: notes.join("\n"), hidden: !notes.length });
    const above = [this.bar, this.#fault, this.#notes];
    if (!story?.panels.length) return arrange(this.#list, [...above, this.#hint(story)]);

    const { title, byline, style, cast, panels } = story;
    const names = cast.map(({ id, name }) => [id, name]);
    const cards = panels.map((panel, place) => {
      const state = [panel, place, place === panels.length - 1, names];
      return this.#part(panel.id, state, () => this.#card(story, panel, place));
    });
    arrange(this.#grid, cards);
    const heading = this.#part("heading", [title, byline, style, cast], () => this.#heading(story));
    arrange(this.#list, [...above, heading, this.#grid]);
  }

  #part(key, state, make) {
    const drawn = JSON.stringify(state);
    const known = this.#parts.get(key);
    const isInUse = this.#isTyping && known?.box.contains(document.activeElement);
    const box = known && (isInUse || known.drawn === drawn) ? known.box : make();
    if (known && box !== known.box) keepFocus(known.box, box);
    this.#parts.set(key, { drawn, box });
    return box;
  }

  #hint(story) {
    if (!story) return element("div", "atelier-empty", "The saved story is damaged. Run to see why.");
    const start = () => this.editor.change((own) => own.panels.push(edits.newPanel()));
    const hint = element("div", "", "Run, and your poem or scenes appear here as cards.");
    return group("atelier-empty", hint, button("Add a panel", "Start with an empty one", start));
  }

  // `find` gives the object in a story whose `field` the box edits.
  #box(tag, label, story, find, field) {
    const box = Object.assign(element(tag, "atelier-input"), { value: find(story)[field], placeholder: label });
    box.ariaLabel = label;
    box.oninput = () => {
      this.#isTyping = true;
      this.editor.change((own) => (find(own)[field] = box.value), box);
      this.#isTyping = false;
    };
    return box;
  }

  #heading(story) {
    const own = (label, field) => this.#box("input", label, story, (each) => each, field);
    const members = story.cast.map((member) => {
      const { id, name } = member;
      const find = (each) => edits.memberOf(each, id);
      const remove = () => this.editor.change((each) => edits.removeMember(each, id));
      const boxes = [this.#box("input", "Name", story, find, "name"), this.#box("input", "Look", story, find, "look")];
      const words = group("atelier-row", ...boxes, button("×", `Remove ${name}`, remove));
      const beside = group("atelier-story-heading atelier-grow", words, sheetButtons(this.editor, member));
      return group("atelier-row atelier-member", sheetPicture(this.editor, member), beside);
    });
    const add = button("Add a character", "To the cast", () => this.editor.change(edits.addMember));
    return group(
      "atelier-story-heading",
      group("atelier-row", own("Title", "title"), own("Byline", "byline")),
      group("atelier-row", own("Style", "style"), add),
      ...members,
    );
  }

  #card(story, panel, place) {
    const { id } = panel;
    const find = (own) => edits.panelOf(own, id);
    const action = (label, title, edit, isPossible = true) => {
      const made = button(label, title, () => this.editor.change((own) => edit(own, id)));
      return Object.assign(made, { disabled: !isPossible, ariaLabel: title });
    };
    const toggle = (label, title, isOn, edit) => Object.assign(action(label, title, edit), { ariaPressed: isOn });
    const caption = this.#box("textarea", "Caption", story, find, "caption");
    const scene = this.#box("textarea", "Scene", story, find, "scene");
    scene.placeholder = "Scene: type one, or leave it empty to have it written";
    const checks = this.#box("textarea", "Checks", story, find, "checks");
    checks.placeholder = "Checks, such as: 2 gulls";
    checks.classList.add("atelier-checks");
    const take = panel.takes.findIndex(({ picture }) => picture === panel.picture);
    const hasNext = place < story.panels.length - 1;
    const keep = toggle(panel.kept ? "Kept" : "Keep", "Keep this picture", panel.kept, (own) => (find(own).kept = !panel.kept));
    keep.disabled = take < 0;
    return group(
      `atelier-card atelier-panel ${panel.kept ? "atelier-kept" : ""}`,
      group(
        "atelier-row",
        element("b", "atelier-grow", place + 1),
        action("←", "Move earlier", (own) => edits.move(own, id, -1), place > 0),
        action("→", "Move later", (own) => edits.move(own, id, 1), hasNext),
        action("+", "Insert a panel after", edits.insertAfter),
        action("×", "Delete", edits.remove),
      ),
      picture(panel, panel.takes[take]),
      group(
        "atelier-row",
        action("‹", "Earlier take", (own) => edits.showTake(own, id, -1), take > 0),
        element("span", "atelier-note", take < 0 ? "" : `${take + 1}/${panel.takes.length}`),
        action("›", "Later take", (own) => edits.showTake(own, id, 1), take < panel.takes.length - 1),
        element("span", "atelier-grow"),
        action("Reroll", "Reroll", edits.reroll),
        keep,
      ),
      caption,
      scene,
      checks,
      verdict(panel),
      group(
        "atelier-row atelier-wraps",
        ...story.cast.map(({ id: member, name }) =>
          toggle(name, `${name} is in it`, panel.members.includes(member), (own) => edits.toggleMember(own, id, member)),
        ),
        element("span", "atelier-grow"),
        action("Split", "Split at the caption's cursor", (own) => edits.split(own, id, caption.selectionStart)),
        action("Merge", "Merge with the next", edits.mergeWithNext, hasNext),
      ),
    );
  }
}

function picture(panel, take) {
  if (!take) return element("div", "atelier-panel-picture atelier-note", "Not painted yet");
  const { prompt, seed } = take.jobs.at(-1);
  const src = inputFileUrl("atelier/takes", take.picture);
  const image = Object.assign(element("img", ""), { src, loading: "lazy", alt: prompt, draggable: false });
  image.title = `${prompt}\nSeed ${seed}`;
  image.ondblclick = () => window.open(src);
  const isRerolled = seed !== panel.seed && !panel.kept;
  return group("atelier-panel-picture", image, isRerolled && element("span", "atelier-badge", "New take on the next run"));
}

function verdict({ checked, checks, picture }) {
  if (checked?.picture !== picture || checked.checks !== checks) return undefined;
  const text = checked.passed ? "Passes its checks." : checked.findings.join("\n");
  return element("div", `atelier-text ${checked.passed ? "atelier-note" : "atelier-fault"}`, text);
}

// Moves only what is out of place, since moving an element takes the focus from it.
function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, place) => {
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
}

// A picture may arrive in the middle of a word.
function keepFocus(old, replacement) {
  const boxes = (part) => [...part.querySelectorAll(".atelier-input")];
  const focused = document.activeElement;
  const twin = boxes(replacement)[boxes(old).indexOf(focused)];
  if (!twin) return;
  const { selectionStart, selectionEnd } = focused;
  queueMicrotask(() => {
    twin.focus({ preventScroll: true });
    twin.setSelectionRange(selectionStart, selectionEnd);
  });
}
