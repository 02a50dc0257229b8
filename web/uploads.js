// Sends the artist's files to ComfyUI's input folder.
import { api } from "../../scripts/api.js";
import { element } from "./canvas.js";
import { inputFileUrl } from "./pictures.js";

// Resolves to the file's name from within the input folder.
export async function upload(file, subfolder) {
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", subfolder);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`${file.name} was not uploaded: ${response.statusText}. Try a smaller file.`);
  return `${subfolder}/${(await response.json()).name}`;
}

export function uploadedUrl(name) {
  const folders = name.split("/");
  const file = folders.pop();
  return inputFileUrl(folders.join("/"), file);
}

// A hidden input. A click on it opens the file dialog.
export function fileChooser(onFiles, multiple = false) {
  const chooser = Object.assign(element("input", ""), { type: "file", accept: "image/*,.heic", hidden: true, multiple });
  chooser.onchange = () => chooser.files.length && onFiles([...chooser.files]);
  return chooser;
}

export function takeDrops(box, onFiles) {
  box.ondragover = (event) => event.preventDefault();
  box.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation(); // The canvas would open the picture as a workflow.
    if (event.dataTransfer.files.length) onFiles([...event.dataTransfer.files]);
  };
}
