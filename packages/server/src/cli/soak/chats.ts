// The chats of the soak that have images or a history. Each has a decoy: the same question about another image, or after
// another history. A server that crossed the two would give the decoy's answer.
import { drawPng } from "@luce/bench";
import type { Message, MessageImage, Model } from "@luce/qwen";
import { type Random, randomOf } from "./random.ts";

const SHARED_IMAGES = 8;
const PANEL_SIDE = 64;
/** In pixels. They give 64 and 70 tokens, and the smallest is scaled up first. */
const IMAGE_SIZES = [
  [256, 256],
  [320, 224],
  [100, 100],
] as const;
export const TURNS = 4;
/** Room in the context for an image, all turns and an answer, even at a token for each character. */
export const TURNS_TOKENS = 384;

export interface Chat {
  readonly messages: readonly Message[];
  readonly decoy: readonly Message[];
}

/** Panels of plain colour. Images of one `shape` have the same size, so only their pixels tell them apart. */
function imageOf(shape: number, random: Random): MessageImage {
  const [width, height] = IMAGE_SIZES[shape % IMAGE_SIZES.length]!;
  const columns = Math.ceil(width / PANEL_SIDE);
  const levels = Array.from({ length: 3 * columns * Math.ceil(height / PANEL_SIDE) }, () => random(256));
  const panelAt = (x: number, y: number): number => Math.floor(y / PANEL_SIDE) * columns + Math.floor(x / PANEL_SIDE);
  const png = drawPng(width, height, (x, y, channel) => levels[3 * panelAt(x, y) + channel]!);
  return { data: `data:image/png;base64,${png.toString("base64")}` };
}

/** One or two images, of which half are new and half are sent again and again, and one of a few questions. */
export function imageChat(random: Random, seed: number): Chat {
  const ids = Array.from({ length: 1 + random(2) }, () => random(random(2) === 0 ? SHARED_IMAGES : 2 ** 30));
  const content = `What is in part ${random(3)}?`;
  const about = (label: string): Message[] => [
    { role: "user", content, images: ids.map((id) => imageOf(id, randomOf(seed, label, id))) },
  ];
  return { messages: about("image"), decoy: about("decoy image") };
}

/** All entries are as long, and Luce's models have a token for each digit. */
function entries(random: Random, count: number): string {
  return Array.from({ length: count }, () => `Crate ${1e5 + random(9e5)} came.\n`).join("");
}

/** How many entries of a history fit so many tokens. */
export async function entriesIn(model: Model, tokens: number): Promise<number> {
  const sample = 50;
  return Math.floor((tokens * sample) / (await model.tokenize(entries(randomOf(), sample))).length);
}

/**
 * A conversation up to the question of its turn `turn`, from 0. Earlier answers are scripted, so each turn begins with
 * the prompt of the one before. With `sees`, every second conversation has an image in its first question.
 */
export function conversationTurn(seed: number, id: number, turn: number, entryCount: number, sees: boolean): Chat {
  const upToTurn = (label: string): Message[] => {
    const random = randomOf(seed, label, id);
    const messages: Message[] = [{ role: "system", content: entries(random, entryCount) }];
    for (let each = 0; each <= turn; each++) {
      const images = sees && each === 0 && id % 2 === 0 ? [imageOf(id, random)] : [];
      messages.push({ role: "user", content: `And day ${each}?`, images });
      if (each < turn) messages.push({ role: "assistant", content: `Crate ${random(1e3)}.` });
    }
    return messages;
  };
  const messages = upToTurn("conversation");
  // The decoy keeps all that follows the history, since a resumed request computes that itself.
  return { messages, decoy: messages.with(0, upToTurn("decoy conversation")[0]!) };
}
