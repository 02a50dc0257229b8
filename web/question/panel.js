// Draws an Ask Me node's conversation, and turns clicks and keys into moves.
import { button, element, group, keepWheel } from "../canvas.js";
import { optionCards } from "./options.js";
import { requirementList, textBox } from "./requirements.js";

const OTHER = "Other: type your own answer";
const REASONS = {
  asked_to: "As you asked",
  little_to_gain: "Little was left to ask",
  question_limit: "That was the last question",
  nothing_to_ask: "Nothing was left to ask",
};

export class Panel {
  root = element("div", "atelier-result atelier-ask");
  #status = element("div", "atelier-note atelier-grow");
  #fault = element("div", "atelier-card atelier-fault");
  #undo = button("Undo", "Take back your last step", () => this.conversation.undo());
  #resume = button("Continue", "Run this turn", () => this.#make(undefined));
  #other = textBox(OTHER, "", () => this.#answerInWords());
  #drawn = "";
  #needsRun = false;
  #list;

  constructor(conversation) {
    this.conversation = conversation;
    this.root.tabIndex = 0;
    this.root.onkeydown = (event) => {
      if (this.press(event) || !(event.ctrlKey || event.metaKey)) event.stopPropagation();
    };
    this.#status.role = "status";
    this.#fault.role = "alert";
    keepWheel(this.root);
  }

  // Returns whether the key picked an option.
  press(event) {
    const isTyping = event.target.closest?.("input, textarea, select, dialog, [contenteditable]");
    if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return false;
    const option = this.conversation.session?.turns.at(-1)?.question?.options[event.key - 1];
    if (option) this.#make({ answer: option.label });
    return Boolean(option);
  }

  draw({ statusOnly = false } = {}) {
    const { session, status, isPainting } = this.conversation;
    const turn = session?.turns.at(-1);
    const { requirements: edited, ...move } = session?.move ?? {};
    // Typing changes the session too, and must not redraw the box that is being typed into.
    const drawn = JSON.stringify([Boolean(session), session?.turns.length, turn, move, isPainting]);
    const typed = this.#list?.contains(document.activeElement) && edited !== undefined;
    if (!statusOnly && (drawn !== this.#drawn || !typed)) {
      const hadFocus = this.root.contains(document.activeElement) && document.activeElement;
      this.#needsRun = Boolean(turn) && !turn.question && !turn.outcome;
      this.root.replaceChildren(group("atelier-cards", this.#fault, ...this.#parts(session, move, edited)));
      if (hadFocus) this.#refocus(hadFocus);
    }
    this.#drawn = drawn;
    this.#fault.textContent = this.conversation.fault;
    this.#fault.hidden = !this.conversation.fault;
    this.#status.textContent = status || turn?.notes?.join(" ") || "";
    this.#resume.hidden = Boolean(status) || !(session?.move || this.#needsRun);
    this.#undo.disabled = !session?.move && !(session?.turns.length > 1);
  }

  // A turn may arrive in the middle of a word.
  #refocus(old) {
    const boxes = [...(this.#list?.querySelectorAll("input") ?? [])];
    const twin = old.value ? boxes.find((box) => box.value === old.value.trim()) : undefined;
    const box = old === this.#other ? old : twin;
    (box ?? this.root).focus({ preventScroll: true });
    if (box && box === twin) {
      box.value = old.value;
      box.setSelectionRange(old.selectionStart, old.selectionEnd);
    }
  }

  #make(move) {
    const typed = this.#other.value.trim();
    if (move?.generate && typed && this.#other.isConnected) move = { ...move, answer: typed };
    this.#other.value = "";
    this.root.focus({ preventScroll: true });
    this.conversation.make(move);
  }

  #answerInWords() {
    if (this.#other.value.trim()) this.#make({ answer: this.#other.value });
  }

  #parts(session, move, edited) {
    const turn = session?.turns.at(-1);
    const restart = button("Start over", "Forget the answers", () => this.conversation.startOver());
    if (!turn) {
      const hint = session
        ? "Type your idea above. A few questions follow, and then the prompt."
        : "The saved session is damaged. Run to see why, or start over.";
      const start = session ? this.#primary("Ask me", "Get the first question", undefined) : restart;
      return [group("atelier-empty", element("div", "", hint), start, this.#status)];
    }
    this.#list = requirementList(turn.requirements ?? [], edited, (text) => {
      this.conversation.edit(text);
    });
    const next = turn.outcome
      ? button("Keep asking", "Get more questions", () => this.#make({ more: true }))
      : button("Skip", "Leave this open", ({ detail }) => {
          if (detail <= 1) this.#make({ skip: true });
        });
    next.disabled = !turn.outcome && !turn.question;
    const generate = this.#primary("Generate now", "Write the prompt and run", { generate: true });
    return [
      ...(turn.question ? this.#question(turn, move) : []),
      turn.outcome && this.#outcome(turn.outcome),
      group("atelier-row", this.#undo, next, this.#status, this.#resume, generate),
      group("atelier-heading", element("span", "", "Requirements"), restart),
      this.#list,
    ];
  }

  #question({ question, asked }, move) {
    const cards = optionCards(question.options, {
      chosen: move.answer,
      isPainting: this.conversation.isPainting,
      // An enlarged card can outlast its question.
      choose: (answer) => {
        const open = this.conversation.session.turns.at(-1)?.question;
        if (open?.feature === question.feature) this.#make({ answer });
      },
      // ComfyUI empties its temp folder when it starts. A run paints the previews again.
      onMissing: () => {
        this.#needsRun = true;
        this.draw({ statusOnly: true });
      },
    });
    // An answer on its way shows as a hint. As the box's text, it would be sent again.
    const isOwn = move.answer && !question.options.some(({ label }) => label === move.answer);
    this.#other.placeholder = isOwn ? `Other: ${move.answer}` : OTHER;
    const send = button("Send", "Answer in your own words (Enter)", () => this.#answerInWords());
    const title = element("span", "atelier-question", question.text);
    return [
      group("atelier-heading", title, element("span", "atelier-note", `Question ${asked + 1}`)),
      group(question.options[0]?.preview ? "atelier-options" : "atelier-options atelier-words", ...cards),
      group("atelier-row", this.#other, send),
    ];
  }

  #outcome({ reason, prompt }) {
    const why = element("span", "atelier-note", REASONS[reason]);
    const heading = group("atelier-heading", element("span", "atelier-question", "Your prompt"), why);
    return group("atelier-card", heading, element("div", "atelier-text", prompt));
  }

  #primary(label, title, move) {
    const made = button(label, title, () => this.#make(move));
    made.classList.add("atelier-primary");
    return made;
  }
}
