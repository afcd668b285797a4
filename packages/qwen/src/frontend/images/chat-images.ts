// The images of a chat request, from its messages to its prompt.
import type { Message, MessageImage } from "../../api.ts";
import { ContextError, RequestError } from "../../errors.ts";
import { tokensIn } from "../../models/vision-grid.ts";
import type { Prompt } from "../../scheduler/prompt.ts";
import type { Vision } from "../../scheduler/request.ts";
import { imagesOf, normalizeMessages } from "../chat/conversation.ts";
import type { CheckedChat } from "../request/validation.ts";
import type { Tokenizer } from "../text/tokenizer.ts";
import { promptWithImages } from "./prompt.ts";
import { type ImageFile, ImageReader } from "./reader.ts";

const PLACEHOLDER = "<|image_pad|>";
const MAX_IMAGES = 256;

/** The request as a template needs it: with the places of its images, but not their files. */
export function withoutImageFiles(request: CheckedChat): CheckedChat {
  const messages = request.messages.map((message) => ({
    ...message,
    images: message.images?.map(({ at }) => ({ data: "", at })),
  }));
  return { ...request, messages };
}

export class ChatImages {
  readonly #sight: { readonly vision: Vision; readonly reader: ImageReader; readonly placeholder: number } | undefined;

  constructor(vision: Vision | undefined, tokenizer: Tokenizer) {
    const placeholder = tokenizer.addedId(PLACEHOLDER);
    if (vision && placeholder !== undefined) {
      this.#sight = { vision, reader: new ImageReader(vision.maxImageTokens), placeholder };
    }
  }

  /** Absent if the model can't see. */
  get maxImageTokens(): number | undefined {
    return this.#sight?.vision.maxImageTokens;
  }

  /** Checks the images by their headers, and gives them in the order in which the template renders them. */
  async open(messages: readonly Message[]): Promise<ImageFile[]> {
    const given = messages.flatMap(imagesOf);
    if (given.length === 0) return [];
    if (!this.#sight) {
      throw new RequestError("messages", "this model reads only text; load it with its vision projector (mmproj)");
    }
    if (given.length > MAX_IMAGES) {
      throw new RequestError("messages", `the request has ${given.length} images; send at most ${MAX_IMAGES}`);
    }
    const files = new Map<MessageImage, ImageFile>();
    for (const [index, image] of given.entries()) {
      files.set(image, await this.#sight.reader.open(image.data, `image ${index + 1} of ${given.length}`));
    }
    return normalizeMessages(messages)
      .flatMap(imagesOf)
      .map((image) => files.get(image)!);
  }

  /** Throws if the result would not be shorter than `limit`. An image is encoded only when the engine asks for it. */
  promptOf(rendered: readonly number[], files: readonly ImageFile[], limit: number): Prompt {
    if (files.length === 0) return { tokens: rendered };
    const { vision, reader, placeholder } = this.#sight!;
    const places = rendered.filter((token) => token === placeholder).length;
    if (places !== files.length) {
      throw new RequestError("messages", `the model's chat template placed ${places} of the ${files.length} images`);
    }
    const length = files.reduce((sum, { grid }) => sum + tokensIn(grid) - 1, rendered.length);
    if (length >= limit) throw new ContextError("messages", length, limit);
    const images = files.map((file) => ({
      ...file,
      produce: async (isWanted: () => boolean) => vision.encode(await reader.pixelsOf(file), isWanted),
    }));
    return promptWithImages(rendered, placeholder, images);
  }

  /** Decodes the files that are new, so that a damaged one is refused before the answer starts. */
  async verify(files: readonly ImageFile[], signal: AbortSignal | undefined): Promise<void> {
    for (const file of files) await this.#sight!.reader.verify(file, signal);
  }
}

/** A snapshot after the last image and its closing token serves another question about the same images. */
export function imageMarks({ deferred = [] }: Prompt): number[] {
  return deferred.slice(-1).map(({ start, count }) => start + count + 1);
}
