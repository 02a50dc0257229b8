// Makes the input of Load Pictures a list of thumbnails to add to and take from.
import { app } from "../../scripts/app.js";
import { button, element, group, keepWheel } from "./canvas.js";
import { DocumentInput } from "./documents.js";
import { onRun } from "./runs.js";
import { fileChooser, takeDrops, upload, uploadedUrl } from "./uploads.js";

const inputs = new WeakMap();

class Files {
  root = element("div", "atelier-result");

  constructor(input) {
    this.input = input;
    takeDrops(this.root, (files) => this.#add(files));
    keepWheel(this.root);
  }

  get #names() {
    return this.input.text.split("\n").filter((name) => name.trim());
  }

  async #add(files) {
    try {
      for (const file of files) {
        const name = await upload(file, "atelier/pictures");
        this.input.text = [...new Set([...this.#names, name])].join("\n");
      }
    } catch ({ message }) {
      this.draw({ fault: message });
    }
  }

  draw({ fault } = {}) {
    const chooser = fileChooser((files) => this.#add(files), true);
    const cells = this.#names.map((name) => {
      const cell = Object.assign(element("button", "atelier-choice"), { title: `Remove ${name}` });
      cell.onclick = () => (this.input.text = this.#names.filter((each) => each !== name).join("\n"));
      const image = Object.assign(element("img", "atelier-thumbnail"), { src: uploadedUrl(name), alt: name, loading: "lazy" });
      cell.append(image, element("span", "", "Remove"));
      return cell;
    });
    const add = button("Add pictures…", "Or drop them here", () => chooser.click());
    const alert = fault && Object.assign(element("div", "atelier-card atelier-fault", fault), { role: "alert" });
    this.root.replaceChildren(group("atelier-cards", alert, add, chooser, group("atelier-choices", ...cells)));
  }
}

onRun("fault", (node, { text }) => inputs.get(node)?.redraw({ fault: text }));
onRun("start", (node) => inputs.get(node)?.redraw());

function filesWidget(node, name) {
  const input = new DocumentInput(node, name, 200, () => new Files(input));
  inputs.set(node, input);
  return { widget: input.addWidget(), minWidth: 280 };
}

app.registerExtension({
  name: "PromptAtelier.files",
  getCustomWidgets: () => ({ ATELIER_FILES: filesWidget }),
});
