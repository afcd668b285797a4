// Rewrites a command line that was written for llama-server. Commander can't parse flags such as `-np` itself.
import type { Command } from "commander";
import { ADVICE, TRANSLATED, UNNEEDED } from "./flags.ts";

function entryFor<Entry>(table: Readonly<Record<string, Entry>>, flag: string): Entry | undefined {
  return Object.entries(table).find(([spellings]) => spellings.split(" ").includes(flag))?.[1];
}

/**
 * Gives the words after `luce` with llama-server's flags rewritten, for a command that runs a model. Luce's own flags
 * and their values stay as they are. Flags that can't be honoured end the program, all in one message.
 */
export function translateFlags(program: Command, words: readonly string[]): string[] {
  const command = program.commands.find((one) => one.name() === words[0]);
  if (!command?.options.some(({ long }) => long === "--kv-tokens")) return [...words];
  const rest = [...words];
  const result: string[] = [];
  const errors: string[] = [];
  while (rest.length > 0 && rest[0] !== "--") {
    const word = rest.shift()!;
    const [, flag = word, attached] = /^(--[\w-]+)=(.*)$/s.exec(word) ?? [];
    const own = command.options.find(({ long, short }) => flag === long || flag === short);
    const [translate, unneeded, advice] = [
      entryFor(TRANSLATED, flag),
      entryFor(UNNEEDED, flag),
      entryFor(ADVICE, flag),
    ];
    if (own) result.push(word, ...rest.splice(0, Number(own.required && attached === undefined)));
    else if (translate) {
      const value = attached ?? rest.shift();
      if (value === undefined) errors.push(`error: ${flag} needs a value`);
      else result.push(...[translate(value) ?? []].flat());
    } else if (unneeded) {
      const value = attached ?? (unneeded.value?.test(rest[0] ?? "") ? rest.shift()! : "");
      const { reason, except } = unneeded;
      if (except?.value.test(value)) errors.push(`error: ${flag} ${value} is llama-server's: ${except.advice}`);
      else console.error(`note: llama-server's ${flag} is not needed, and is ignored: ${reason}`);
    } else if (advice) errors.push(`error: ${flag} is llama-server's: ${advice}`);
    else result.push(word);
  }
  if (errors.length > 0) command.error(errors.join("\n"));
  return [...result, ...rest];
}

/** For the help of the commands that `translateFlags` applies to. */
export const LLAMA_SERVER_HELP = `
llama-server's -hf, -c, -np and -t stand for --model hf:, --kv-tokens, --max-sequences and --threads.`;
