// The parts of a message's content, in the forms of all the APIs, as the text that a model reads.
import { isUtf8 } from "node:buffer";
import type { MessageImage } from "@luce/qwen";
import * as z from "zod";
import {
  defaultType,
  fieldError,
  fields,
  ignored,
  imageHostsIfSeeing,
  isObject,
  list,
  passOver,
  variants,
} from "./fields.ts";
import { imageSourceOf } from "./images.ts";

export interface Part {
  readonly text: string;
  /** Set for a document or a note, which is a paragraph of its own. */
  readonly apart?: boolean;
  /** Set, to the reason, if `text` is only a note that stands for something that the model can't read. */
  readonly leftOut?: string;
  /** An image in base64, or its URL. `text` is then a note for the messages that can't hold one. */
  readonly image?: string;
}

export function joinParts(parts: readonly Part[], separator = "\n\n"): string {
  const gap = (at: number): string => (parts[at]!.apart || parts[at - 1]!.apart ? "\n\n" : separator);
  return parts.map(({ text }, at) => (at > 0 ? gap(at) : "") + text).join("");
}

/** The content of a user's or a tool's message. No separator stands beside an image. */
export function contentOf(parts: readonly Part[], separator?: string): { content: string; images?: MessageImage[] } {
  const images: MessageImage[] = [];
  let [content, start] = ["", 0];
  for (const [at, { image }] of parts.entries()) {
    if (image === undefined) continue;
    content += joinParts(parts.slice(start, at), separator);
    images.push({ data: image, at: content.length });
    start = at + 1;
  }
  return { content: content + joinParts(parts.slice(start), separator), ...(images.length > 0 && { images }) };
}

/**
 * Refuses a question about something that the model can't read, since any answer would be made up. Call it only for the
 * question being asked: an agent resends its history and its tools' results at each turn, so those get a note instead.
 */
export function requireReadable(parts: readonly (Part | object)[], field: string): void {
  const at = parts.findIndex((part) => "leftOut" in part && part.leftOut);
  if (at >= 0) throw fieldError(`${field}[${at}].type`, (parts[at] as Part).leftOut!);
}

export function leftOut(type: string, what: string): Part {
  passOver("content of type", type);
  const [known, unknown] = imageHostsIfSeeing() ? ["text and images", "audio"] : ["text", "images, audio"];
  const reason = `this model reads only ${known}`;
  return {
    text: `[${what} was left out here, because ${reason}.]`,
    apart: true,
    leftOut: `${reason}, not ${unknown} or binary files`,
  };
}

/** `given` is a part of any API's form. */
export function imagePart(type: string, given: unknown): Part {
  const hosts = imageHostsIfSeeing();
  if (!hosts) return leftOut(type, "An image");
  const source = imageSourceOf(given, hosts);
  const note = { text: "[An image was left out here.]", apart: true };
  if ("data" in source) return { ...note, image: source.data };
  passOver("content of type", type);
  return { ...note, leftOut: source.refusal };
}

/** A list of content parts. A plain string counts as one text part. */
export function listOfParts<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess(
    (value) => (typeof value === "string" ? [{ type: "text", text: value }] : value),
    list(defaultType("text", item), "expected text or a list of parts"),
  );
}

function document(...pieces: (string | undefined)[]): Part {
  return { text: pieces.filter(Boolean).join("\n\n"), apart: true };
}

/** The text of a file in base64, or in a data URL. A PDF may be valid UTF-8, but is not text to read. */
function decodedText(data = ""): string | undefined {
  const bytes = Buffer.from(data.replace(/^data:[^,]*;base64,/, ""), "base64");
  const isText = bytes.length > 0 && isUtf8(bytes) && !bytes.includes(0) && bytes.toString("latin1", 0, 5) !== "%PDF-";
  return isText ? bytes.toString() : undefined;
}

function fileOf(type: string, text: string | undefined, ...heading: (string | undefined)[]): Part {
  return text === undefined ? leftOut(type, "A file") : document(...heading, text);
}

const optionalText = z.string().optional();
const media = (type: string, what: string): z.ZodType<Part> => z.unknown().transform(() => leftOut(type, what));
const image = (type: string): z.ZodType<Part> => z.unknown().transform((given) => imagePart(type, given));
const text = fields({ text: z.string(), annotations: ignored, logprobs: ignored, citations: ignored }).transform(
  ({ text }): Part => ({ text }),
);
const openAiFile = fields({ file_data: optionalText, filename: optionalText }).transform((file) =>
  fileOf("file", decodedText(file.file_data), file.filename),
);
const innerText: z.ZodType<string> = z.lazy(() => parts).transform((inner) => joinParts(inner));
const documentSource = variants(
  "type",
  {
    text: fields({ data: z.string(), media_type: ignored }).transform(({ data }) => data),
    base64: fields({ data: z.string(), media_type: ignored }).transform(({ data }) => decodedText(data)),
    content: fields({ content: innerText }).transform(({ content }) => content),
  },
  z.unknown().transform(() => undefined),
);

/** The kinds of part, by `type`. Clients mix the APIs' names for them, so each API takes all. */
export const PART_KINDS = {
  text,
  input_text: text,
  output_text: text,
  reasoning_text: text,
  summary_text: text,
  refusal: fields({ refusal: z.string() }).transform(({ refusal }): Part => ({ text: refusal })),
  image: image("image"),
  image_url: image("image_url"),
  input_image: image("input_image"),
  input_audio: media("input_audio", "Audio"),
  file: fields({ file: openAiFile }).transform(({ file }) => file),
  input_file: openAiFile,
  document: fields({ source: documentSource, title: optionalText, context: optionalText }).transform((given) =>
    fileOf("document", given.source, given.title, given.context),
  ),
  search_result: fields({ title: optionalText, source: optionalText, content: innerText }).transform((given) =>
    document(given.title, given.source, given.content),
  ),
  // Every tool is in the prompt from the start, so a reference has only to name it.
  tool_reference: fields({ tool_name: z.string() }).transform(({ tool_name }) =>
    document(`The tool ${tool_name} is available.`),
  ),
  browser_state: fields({ tabs: ignored, state_changes: ignored }).transform((state) =>
    document(JSON.stringify(state)),
  ),
  resource: fields({ resource: fields({ uri: optionalText, text: optionalText }) }).transform(({ resource }) =>
    fileOf("resource", resource.text, resource.uri),
  ),
};

/** A part of a kind that is not known gives its `text`, if it has one. */
export const otherPart = z
  .object({ type: z.string(), text: ignored })
  .transform(({ type, text }): Part => (typeof text === "string" ? { text } : leftOut(type, "An attachment")));

export const parts: z.ZodType<Part[]> = listOfParts(variants("type", PART_KINDS, otherPart));

const isPart = (value: unknown): boolean => isObject(value) && typeof (value.type ?? value.text) === "string";

/** What a tool gave back. Some clients send its value as it is, which the model then reads as JSON. */
export const toolResult: z.ZodType<Part[]> = z.preprocess(
  (value) =>
    typeof value === "string" || (Array.isArray(value) && value.every(isPart)) ? value : JSON.stringify(value),
  parts,
);
