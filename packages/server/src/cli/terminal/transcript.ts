import { styleText } from "node:util";
import { LiveLines } from "./live-lines.ts";

/** More than a terminal's line. */
const THOUGHT_LENGTH = 512;

/** Prints answers that grow at the same time. One streams to stdout; several are previewed, then printed in order. */
export class Transcript {
  readonly #prompts: readonly string[];
  readonly #answers: string[];
  /** Of each answer that has not begun, the end of its reasoning. */
  readonly #thoughts: string[] = [];
  readonly #preview = new LiveLines();

  constructor(prompts: readonly string[]) {
    this.#prompts = prompts;
    this.#answers = prompts.map(() => "");
  }

  /** Reasoning is only previewed. */
  think(index: number, text: string): void {
    this.#thoughts[index] = `${this.#thoughts[index] ?? ""}${text}`.slice(-THOUGHT_LENGTH);
    this.#show();
  }

  add(index: number, text: string): void {
    if (!text) return;
    this.#answers[index] += text;
    if (this.#prompts.length > 1) this.#show();
    else {
      this.#preview.clear();
      process.stdout.write(printable(text));
    }
  }

  #show(): void {
    const latest = (answer: string, i: number): string => answer || (this.#thoughts[i] ?? "");
    this.#preview.show((columns) =>
      this.#answers.map((answer, i) => `${i + 1}: ${latest(answer, i).slice(6 - columns)}`),
    );
  }

  /** Prints what there is, also of answers that were cut short. */
  end(): void {
    this.#preview.clear();
    const blocks = this.#prompts.map(
      (prompt, i) => `${styleText("bold", `> ${printable(prompt)}`)}\n${printable(this.#answers[i]!).trim()}\n`,
    );
    process.stdout.write(blocks.length === 1 ? "\n" : blocks.join("\n"));
  }
}

/** A terminal would obey control characters in an answer. A pipe gets the text as it is. */
function printable(text: string): string {
  return process.stdout.isTTY ? text.replace(/[^\P{Cc}\n\t]/gu, "") : text;
}
