import { createHash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { z } from "zod";
import { BenchError } from "../errors.ts";
import type { Request } from "./client.ts";
import { type Arrivals, type Workload, withArrivals } from "./workloads.ts";

const MAX_FILE_BYTES = 256 * 2 ** 20;
const DEFAULT_OUTPUT_TOKENS = 256;

const lineSchema = z.object({
  prompt: z.union([z.string().min(1), z.array(z.int().min(0)).min(1)], "expected text or token ids").nullish(),
  messages: z
    .array(z.looseObject({ role: z.string(), content: z.string().nullish() }))
    .min(1)
    .nullish(),
  max_tokens: z.int().min(1).nullish(),
  ignore_eos: z.boolean().nullish(),
});

function parseLine(line: string): Request {
  const value = JSON.parse(line);
  const { data, error } = lineSchema.safeParse(typeof value === "string" ? { prompt: value } : value);
  if (error) throw new Error([...error.issues[0]!.path, error.issues[0]!.message].join(": "));
  const { prompt, messages } = data;
  const limits = { max_tokens: data.max_tokens ?? DEFAULT_OUTPUT_TOKENS, ignore_eos: data.ignore_eos ?? false };
  if (prompt && !messages) return { prompt, ...limits };
  if (messages && !prompt) return { messages, ...limits };
  throw new Error('it needs either "prompt" or "messages"');
}

function decode(bytes: Buffer, path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new BenchError(`${path} is not UTF-8 text; save it as UTF-8`);
  }
}

/** A workload from a JSONL file. By default one client sends each prompt once, with a random prefix (a salt). */
export async function promptFileWorkload(
  path: string,
  { salted = true, ...arrivals }: Arrivals & { salted?: boolean } = {},
): Promise<Workload> {
  if ((await stat(path)).size > MAX_FILE_BYTES) throw new BenchError(`${path} is over 256 MiB; use a sample of it`);
  const bytes = await readFile(path);
  const prompts = decode(bytes, path)
    .split(/\r\n?|\n/)
    .flatMap((line, index) => {
      try {
        // Trimming also drops the byte order marks that are left where files were joined.
        return line.trim() ? [parseLine(line.trim())] : [];
      } catch (error) {
        const example = '{"prompt": "Hello", "max_tokens": 64}';
        throw new BenchError(`${path}, line ${index + 1}: ${(error as Error).message}. Each line is like ${example}`);
      }
    });
  if (prompts.length === 0) throw new BenchError(`${path} has no prompts; give one JSON object a line`);
  const source = { sha256: createHash("sha256").update(bytes).digest("hex"), salted };
  const conversations = prompts.length;
  return withArrivals({ name: basename(path), figure: "output", clients: 1, conversations, source, prompts }, arrivals);
}
