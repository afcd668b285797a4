import { styleText } from "node:util";
import { LiveLines } from "./live-lines.ts";

/** Characters of reasoning kept for the preview: more than a terminal's line holds. */
const REASONING_TAIL = 512;

/** Prints answers that grow at the same time. One streams to stdout; several are previewed, then printed in order. */
export class Transcript {
  readonly #prompts: readonly string[];
  readonly #answers: string[];
  /** The tail of each answer's reasoning, which is previewed until its text begins. */
  readonly #reasoning: string[] = [];
  readonly #preview = new LiveLines();

  constructor(prompts: readonly string[]) {
    this.#prompts = prompts;
    this.#answers = prompts.map(() => "");
  }

  /** Reasoning is only previewed. */
  addReasoning(index: number, text: string): void {
    this.#reasoning[index] = `${this.#reasoning[index] ?? ""}${text}`.slice(-REASONING_TAIL);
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
    const latest = (answer: string, i: number): string => answer || (this.#reasoning[i] ?? "");
    this.#preview.show((columns) =>
      this.#answers.map((answer, i) => `${i + 1}: ${latest(answer, i).slice(6 - columns)}`),
    );
  }

  /** Prints the answers, including those that were cut short. */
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
