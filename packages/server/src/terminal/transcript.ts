import { styleText } from "node:util";
import { LiveLines } from "./live-lines.ts";

/** Prints answers that grow at the same time. One streams to stdout; several are previewed, then printed in order. */
export class Transcript {
  readonly #prompts: readonly string[];
  readonly #answers: string[];
  readonly #preview = new LiveLines();

  constructor(prompts: readonly string[]) {
    this.#prompts = prompts;
    this.#answers = prompts.map(() => "");
  }

  add(index: number, text: string): void {
    this.#answers[index] += text;
    if (this.#prompts.length === 1) process.stdout.write(printable(text));
    else this.#preview.show((columns) => this.#answers.map((answer, i) => `${i + 1}: ${answer.slice(6 - columns)}`));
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
