// A cast member's sheet on the board: its picture, and the ways to get another.
import { button, element, group } from "../canvas.js";
import { inputFileUrl } from "../pictures.js";
import { fileChooser, takeDrops, upload, uploadedUrl } from "../uploads.js";
import * as edits from "./edits.js";

async function giveOwn(editor, id, [file]) {
  try {
    const name = await upload(file, "atelier/sheets");
    editor.change((story) => edits.giveSheet(story, id, name));
  } catch ({ message }) {
    editor.say("", message);
  }
}

const urlOf = ({ file, picture }) => (picture ? inputFileUrl("atelier/takes", picture) : file && uploadedUrl(file));

export function sheetPicture(editor, { id, name, sheet }) {
  const src = sheet && urlOf(sheet);
  const frame = element("div", `atelier-sheet atelier-note ${sheet?.kept || sheet?.file ? "atelier-kept" : ""}`);
  frame.append(src ? Object.assign(element("img", ""), { src, alt: `Sheet of ${name}` }) : sheet ? "To paint" : "No sheet");
  frame.ondblclick = () => src && window.open(src);
  frame.title = "Drop a picture of this character here";
  takeDrops(frame, (files) => giveOwn(editor, id, files));
  return frame;
}

export function sheetButtons(editor, { id, name, sheet, earlier_sheets: earlier }) {
  const labelled = (label, title, onclick) => Object.assign(button(label, title, onclick), { ariaLabel: title });
  const chooser = fileChooser((files) => giveOwn(editor, id, files));
  const paint = () => {
    editor.change((story) => edits.rerollSheet(story, id));
    editor.paintSheets();
  };
  const approve = labelled(sheet?.kept ? "Approved" : "Approve", `Approve the sheet of ${name}`, () =>
    editor.change((story) => (edits.memberOf(story, id).sheet.kept = !sheet.kept)),
  );
  approve.ariaPressed = Boolean(sheet?.kept);
  const remove = () => editor.change((story) => edits.removeSheet(story, id));
  const goBack = () => editor.change((story) => edits.showEarlierSheet(story, id));
  return group(
    "atelier-row atelier-wraps",
    labelled("My picture…", `Choose your own picture of ${name}`, () => chooser.click()),
    labelled(sheet?.take ? "Paint another" : "Paint a sheet", `Paint a sheet of ${name}`, paint),
    sheet?.take && approve,
    earlier?.length && labelled("Earlier", `Go back to an earlier sheet of ${name}`, goBack),
    sheet && labelled("No sheet", `Remove the sheet of ${name}`, remove),
    chooser,
  );
}
