// The images of a question that is being written. They are data URLs, and unlike its text, a reload forgets them.
import { notices, Signal } from "./signal.js";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif"];
/** The server's limit for an image. */
const MAX_BYTES = 20 * 2 ** 20;

/**
 * By the chat's id, which is empty for a new chat.
 * @type {Map<string, string[]>}
 */
const attached = new Map();

/** @type {Signal<[]>} */
export const imagesChanged = new Signal();

/** @type {(id: string) => string[]} */
export const imagesOf = (id) => attached.get(id) ?? [];

/**
 * @param {string} id
 * @param {string[]} images
 * @returns {void}
 */
export function setImages(id, images) {
  attached.set(id, images);
  imagesChanged.emit();
}

/** @type {(file: File) => Promise<string>} */
const dataUrlOf = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/**
 * @param {string} id
 * @param {File[]} files
 * @returns {Promise<void>}
 */
export async function attachFiles(id, files) {
  for (const file of files) {
    if (!IMAGE_TYPES.includes(file.type)) notices.emit(`“${file.name}” is not a PNG, JPEG, WebP or GIF image.`);
    else if (file.size > MAX_BYTES) notices.emit(`“${file.name}” has more than ${MAX_BYTES / 2 ** 20} MiB.`);
    else {
      await dataUrlOf(file).then(
        (url) => setImages(id, [...imagesOf(id), url]),
        () => notices.emit(`“${file.name}” can't be read.`),
      );
    }
  }
}
