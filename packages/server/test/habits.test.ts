// Flags from the environment, and flags that were written for llama-server.
import { Command } from "commander";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { forgiveFlags } from "../src/cli/commands/flags.ts";
import { runCommand } from "../src/cli/commands/run.ts";
import { serveCommand } from "../src/cli/commands/serve.ts";
import { withEnvironment } from "../src/cli/environment.ts";
import { ADVICE, TRANSLATED, UNNEEDED } from "../src/cli/llama-server/flags.ts";
import { translateFlags } from "../src/cli/llama-server/translate.ts";

let printed = [];

beforeEach(() => {
  printed = [];
  vi.spyOn(console, "error").mockImplementation((line) => printed.push(line));
});
afterEach(() => vi.restoreAllMocks());

/** The flags that a command's action gets, with its arguments as `args`. */
async function parse(line, env = {}) {
  const parsed = {};
  const program = new Command("luce");
  for (const command of [withEnvironment(serveCommand(), env), runCommand()]) {
    command.exitOverride().configureOutput({ writeErr() {} });
    program.addCommand(command.action(() => void Object.assign(parsed, command.opts(), { args: command.args })));
  }
  await forgiveFlags(program).parseAsync(translateFlags(program, line.split(" ")), { from: "user" });
  return parsed;
}

describe("the environment", () => {
  const env = {
    LUCE_ARG_MODEL: "a",
    LUCE_ARG_PORT: "9",
    LUCE_ARG_MEMORY: "1KiB",
    LUCE_ARG_KV_TYPE: "q8_0",
    LUCE_ARG_NO_SPECULATION: "1",
    LUCE_ARG_NO_PREFIX_CACHE: "false",
    LUCE_ARG_THINKING: "0",
    LUCE_ARG_ALLOW_HOST: "x, y",
    LUCE_ARG_THREADS: "",
  };

  test("gives every kind of flag", async () => {
    const flags = await parse("serve", env);
    expect(flags).toMatchObject({ model: "a", port: 9, memory: 1024, kvType: "Q8_0", allowHost: ["x", "y"] });
    expect(flags).toMatchObject({ speculation: false, prefixCache: true, thinking: false });
    expect([flags.threads, printed]).toEqual([undefined, []]);
  });

  test("gives way to a flag, even where its own value is bad", async () => {
    const flags = await parse("serve -m b --port 1 --thinking --allow-host z -np 2", {
      ...env,
      LUCE_ARG_MAX_SEQUENCES: "many",
    });
    expect(flags).toMatchObject({ model: "b", port: 1, thinking: true, allowHost: ["z"], maxSequences: 2 });
  });

  test("is named in errors and warnings", async () => {
    await expect(parse("serve -m a", { LUCE_ARG_PORT: "x" })).rejects.toThrow("LUCE_ARG_PORT is invalid. Give a whole");
    await expect(parse("serve -m a", { LUCE_ARG_NO_FUSION: "2" })).rejects.toThrow("LUCE_ARG_NO_FUSION is invalid");
    await expect(parse("serve", { LUCE_ARG_MODEL: "" })).rejects.toThrow("required option");
    await parse("serve -m a", { LUCE_ARG_PROT: "1", LUCE_PORT: "tcp://service:80" });
    expect(printed).toEqual(["warning: LUCE_ARG_PROT is ignored, since it names no flag of luce serve"]);
  });

  test("passes an empty key on, for the server to refuse", async () => {
    expect(await parse("serve -m a", { LUCE_ARG_API_KEY: "" })).toMatchObject({ apiKey: "" });
  });
});

describe("llama-server's flags", () => {
  const translated = { model: "hf:me/m:Q8_0", kvTokens: 8192, maxSequences: 4, threads: 2 };

  test.each([
    "serve -hf me/m:Q8_0 -c 8192 -np 4 -t 2",
    "serve --hf-repo me/m:Q8_0 --ctx-size=8192 --parallel 4 --threads 2",
    "run -hfr me/m:Q8_0 -c 8192 -np 4 -t 2 Hello",
  ])("work in %s", async (line) => {
    expect(await parse(line)).toMatchObject(translated);
  });

  test("leave the default where they ask for it", async () => {
    const { kvTokens, maxSequences, threads } = await parse("serve -m a -c 0 -np -1 -t -1");
    expect([kvTokens, maxSequences, threads]).toEqual([undefined, undefined, undefined]);
  });

  test("don't touch Luce's own flags, their values or prompts", async () => {
    expect(await parse("run -ma.gguf --system -c --seed 1 -- -np")).toMatchObject({
      model: "a.gguf",
      system: "-c",
      seed: 1,
      args: ["-np"],
    });
  });

  test("get a note where none is needed", async () => {
    expect(await parse("serve -ngl 99 -fa --jinja -fa on -m a")).toMatchObject({ model: "a", args: [] });
    expect(printed).toHaveLength(4);
    expect(printed[0]).toMatch(/-ngl is not needed/);
  });

  test.each([
    ["-ctk q8_0 -a name", /-ctk .*--kv-type.*\n.*-a .*--name/],
    ["-ngl 0", /--device cpu/],
    ["-md draft.gguf", /--mtp/],
    ["-np 0", /whole number from 1/],
    ["-c", /-c needs a value/],
  ])("stop the command at %s", async (flags, message) => {
    await expect(parse(`serve -m a ${flags}`)).rejects.toThrow(message);
  });

  test("have one meaning each, and the advice names only flags that exist", () => {
    const spellings = [TRANSLATED, UNNEEDED, ADVICE].flatMap(Object.keys).flatMap((key) => key.split(" "));
    expect(new Set(spellings).size).toBe(spellings.length);
    const named = JSON.stringify([Object.values(UNNEEDED), Object.values(ADVICE)]).match(/--[\w-]+/g);
    expect(serveCommand().options.map(({ long }) => long)).toEqual(expect.arrayContaining(named));
  });
});
