// The images above the message box. They come from its button, from the clipboard, or by a drop anywhere on the page.
import { byId, element, iconButton } from "../dom.js";
import { chatOpened, currentId } from "../state/chats.js";
import { attachFiles, IMAGE_TYPES, imagesChanged, imagesOf, setImages } from "../state/images.js";
import { serverPolled } from "../state/server.js";
import { notices } from "../state/signal.js";

/** @type {(src: string, index: number) => HTMLImageElement} */
export const thumbnail = (src, index) => element("img", { src, alt: `Image ${index + 1}` });

/** @returns {void} */
function render() {
  const [id, images] = [currentId(), imagesOf(currentId())];
  const items = images.map((src, index) => {
    const others = images.filter((_, at) => at !== index);
    const remove = iconButton("close", `Remove image ${index + 1}`, () => setImages(id, others));
    return element("div", {}, thumbnail(src, index), remove);
  });
  byId("attachments").replaceChildren(...items);
}

/** @returns {void} */
export function mountAttachments() {
  const [button, picker] = [byId("attach"), byId("picker", HTMLInputElement)];

  /** @type {(event: Event, files: FileList | null | undefined) => void} */
  function take(event, files) {
    if (!files?.length) return;
    event.preventDefault();
    if (button.hidden) notices.emit("This model reads only text.");
    else attachFiles(currentId(), [...files]);
  }

  picker.accept = IMAGE_TYPES.join();
  button.addEventListener("click", () => picker.click());
  picker.addEventListener("change", (event) => {
    take(event, picker.files);
    picker.value = "";
  });
  // What is copied from a spreadsheet is both text and a picture, and the text is what is meant.
  byId("question").addEventListener("paste", (event) => {
    const data = event.clipboardData;
    if (!data?.types.includes("text/html") || !data.getData("text/plain")) take(event, data?.files);
  });
  addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => take(event, event.dataTransfer?.files));
  serverPolled.listen(({ report }) => {
    if (report) button.hidden = !report.model.maxImageTokens;
  });
  imagesChanged.listen(render);
  chatOpened.listen(render);
}
