import { createHash } from "node:crypto";
import type { Completion, Piece } from "../load/client.ts";
import type { Outcome } from "../load/drive.ts";
import { quantile } from "../statistics.ts";
import type { Agreement, Measurement, Quantiles } from "./schema.ts";

const ERRORS_KEPT = 3;
const ERROR_LENGTH = 300;

function quantiles(milliseconds: number[]): Quantiles | null {
  if (milliseconds.length === 0) return null;
  const at = (fraction: number): number => Number(quantile(milliseconds, fraction).toFixed(2));
  return { p50: at(0.5), p90: at(0.9), p99: at(0.99), max: at(1) };
}

/** Servers differ in whether they drop an incomplete UTF-8 character or send U+FFFD for it. */
const cleanText = (piece: Piece): string => piece.text.replaceAll("\uFFFD", "");
const wholeText = ({ pieces }: Completion): string => pieces.map(cleanText).join("");
const tokenIds = ({ pieces }: Completion): number[] => pieces.flatMap((piece) => piece.tokenIds ?? []);
const hasIds = (completion: Completion): boolean => tokenIds(completion).length === completion.outputTokens;
const succeeded = (result: Completion | Error): result is Completion => !(result instanceof Error);

function textHash(result: Completion | Error): string {
  return succeeded(result) ? createHash("sha256").update(wholeText(result)).digest("hex").slice(0, 8) : "-";
}

export function summarise({ seconds, results }: Outcome, redact: (text: string) => string): Measurement {
  const completions = results.filter(succeeded);
  const sum = (key: "promptTokens" | "cachedTokens" | "outputTokens"): number =>
    completions.reduce((total, completion) => total + completion[key], 0);
  const errors = new Set(results.filter((result) => result instanceof Error).map((error) => error.message));
  return {
    seconds: Number(seconds.toFixed(6)),
    requests: results.length,
    failed: results.length - completions.length,
    errors: [...errors].slice(0, ERRORS_KEPT).map((message) => redact(message).slice(0, ERROR_LENGTH)),
    promptTokens: sum("promptTokens"),
    cachedTokens: sum("cachedTokens"),
    outputTokens: sum("outputTokens"),
    firstTokenMs: quantiles(completions.map(({ pieces, sentAt, endedAt }) => (pieces[0]?.time ?? endedAt) - sentAt)),
    gapMs: quantiles(completions.flatMap(({ pieces }) => pieces.slice(1).map(({ time }, i) => time - pieces[i]!.time))),
    outputHashes: results.map(textHash).join(" "),
  };
}

function firstDifference<T>(a: ArrayLike<T>, b: ArrayLike<T>): number | null {
  for (let i = 0; i < Math.max(a.length, b.length); i++) if (a[i] !== b[i]) return i;
  return null;
}

/** How many tokens lie wholly before this offset in the text. Without ids, an event counts as a token. */
function tokensBefore({ pieces }: Completion, offset: number): number {
  let tokens = 0;
  let end = 0;
  for (const piece of pieces) {
    end += cleanText(piece).length;
    if (end > offset) break;
    tokens += piece.tokenIds?.length ?? 1;
  }
  return tokens;
}

function divergenceByText(a: Completion, b: Completion): number | null {
  const offset = firstDifference(wholeText(a), wholeText(b));
  // Events that hold several tokens make a count too low, never too high.
  return offset === null ? null : Math.max(tokensBefore(a, offset), tokensBefore(b, offset));
}

/** Compares the requests that both sides of a pair answered: by token ids if both gave them, else by text. */
export function compareOutputs(a: Outcome, b: Outcome): Agreement {
  const answered = a.results.flatMap((first, request) => {
    const second = b.results[request]!;
    return succeeded(first) && succeeded(second) ? [{ request, first, second }] : [];
  });
  const byIds = answered.every(({ first, second }) => hasIds(first) && hasIds(second));
  const parted = answered.flatMap(({ request, first, second }): Agreement["parted"] => {
    const token = byIds ? firstDifference(tokenIds(first), tokenIds(second)) : divergenceByText(first, second);
    return token === null ? [] : [[request, token]];
  });
  return { by: byIds ? "ids" : "text", compared: answered.length, parted };
}
