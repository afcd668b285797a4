import { BenchError } from "../errors.ts";

export const PORT = "{port}";

export interface ServerCommand {
  environment: Record<string, string>;
  /** The program, then its arguments. */
  words: string[];
}

/** Space, then the three kinds of quoting, then any other character. */
const PART = /(\s+|\\\r?\n)|'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|(.)/gs;

function splitWords(command: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  for (const [, space, single, double, escaped, plain] of `${command} `.matchAll(PART)) {
    if (space) {
      if (word !== undefined) words.push(word);
      word = undefined;
      continue;
    }
    if (plain === "'" || plain === '"') throw new BenchError(`a server command has an unclosed ${plain}; close it`);
    if (plain && (/[|&;<>$`]/.test(plain) || (plain === "~" && word === undefined))) {
      throw new BenchError(
        `a server command has a bare ${plain}, but no shell runs it; quote the character, or write sh -c '...'`,
      );
    }
    word = (word ?? "") + (single ?? double?.replace(/\\(["\\])/g, "$1") ?? escaped ?? plain);
  }
  if (word !== undefined) words.push(word);
  return words;
}

/** Reads quotes, backslashes and leading NAME=value words as a shell does. Nothing is expanded. */
export function parseCommand(command: string): ServerCommand {
  const words = splitWords(command);
  const environment: Record<string, string> = {};
  while (/^[A-Za-z_]\w*=/.test(words[0] ?? "")) {
    const [name, ...value] = words.shift()!.split("=");
    environment[name!] = value.join("=");
  }
  if (!words[0] || !command.includes(PORT)) {
    throw new BenchError(
      `a server is an http:// URL, or a command with ${PORT} where its port goes: "llama-server -m m.gguf --port ${PORT}"`,
    );
  }
  return { environment, words };
}
