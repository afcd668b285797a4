// Writes, without Luce's help, the files that 0.2.0 saved for a conversation with the tiny model. They have its names,
// sizes and checksums, but noise for values. The sample has the answer that 0.2.0 gave from that noise, which changes if
// any part of a file is read as another.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { sample, scratch } from "./tiny-model.ts";

interface Sample {
  folder: string;
  /** The bytes of each, without its checksum. */
  files: Record<string, number>;
  cachedTokens: number;
  logprobs: [token: number, logprob: number][];
}

export const conversation: Sample = JSON.parse(readFileSync(sample("conversation.json"), "utf8"));
export const conversationPrompt: number[] = Array.from({ length: 300 }, (_, index) => (7 * index) % 256);

/** The magnitudes are at most 2, both in F16 and in F32. */
function noise(name: string, bytes: number): Uint8Array {
  const random = createHash("shake128", { outputLength: bytes }).update(name).digest();
  return random.map((byte, index) => (index % 2 === 0 ? byte : (byte & 0x83) | 0x3c));
}

/** Gives the `cacheDir`. */
export function restoreConversation(): string {
  const cacheDir = join(scratch, "cache");
  mkdirSync(join(cacheDir, conversation.folder), { recursive: true });
  for (const [name, bytes] of Object.entries(conversation.files)) {
    const blob = noise(name, bytes);
    const checksum = new Uint8Array(Uint32Array.of(crc32(blob, crc32(name))).buffer);
    writeFileSync(join(cacheDir, conversation.folder, name), Buffer.concat([blob, checksum]));
  }
  return cacheDir;
}
