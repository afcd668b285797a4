import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "@luce/qwen";
import { Command, InvalidArgumentError, Option } from "commander";
import { DEFAULTS, type ServerOptions } from "../../http/options.ts";
import { type RunningServer, startServer } from "../../http/server.ts";
import { watchPrompts } from "../terminal/prompt-progress.ts";
import { type LogFormat, serverLog } from "../terminal/server-log.ts";
import { addDefaultFlags, type DefaultFlags, defaultsLine, defaultsOf } from "./default-flags.ts";
import {
  addModelFlags,
  bytes,
  choiceFlag,
  fileText,
  type ModelFlags,
  openModel,
  templateFlag,
  traceFlag,
  wholeNumber,
} from "./flags.ts";
import { interruptible } from "./interrupt.ts";

interface Flags extends ModelFlags, DefaultFlags, ServerOptions {
  /** The keys in the file that the flag names. */
  apiKeyFile?: string[];
  allowHost?: string[];
  corsOrigin?: string[];
  imageHost?: string[];
  drainSeconds: number;
  logFormat: LogFormat;
}

/** After a lost device: time for the errors to reach their clients, and for a router's probe to see the 503. */
const LOSS_GRACE_MS = 2000;

export function serveCommand(): Command {
  const seconds = (least: number): ((text: string) => number) => wholeNumber(least, 86_400);
  const command = addModelFlags(
    new Command("serve").description("serve a model over OpenAI's and Anthropic's HTTP APIs"),
  )
    .option("--name <name>", "the model's name for clients (default: the one in its files)")
    .addOption(templateFlag())
    .option("--host <address>", "the address to listen on", DEFAULTS.host)
    .option("--port <number>", "the port to listen on; 0 takes any free one", wholeNumber(0, 65535), DEFAULTS.port)
    .addOption(new Option("--api-key <key>", "the bearer token that clients must send").env("LUCE_API_KEY"))
    .option("--api-key-file <file>", "further keys, one on each line; # starts a comment line", keysIn)
    .option("--allow-host <names...>", "further names that a server on loopback answers to")
    .option("--cors-origin <origins...>", "origins whose pages may call the server, or *")
    .option("--image-host <hosts...>", "hosts that images may be fetched from (default: none)")
    .option(
      "--image-fetch-seconds <seconds>",
      "how long a request's images may take",
      seconds(1),
      DEFAULTS.imageFetchSeconds,
    )
    .option("--max-queue <count>", "requests that may wait; further ones get a 429", wholeNumber(0), DEFAULTS.maxQueue)
    .option(
      "--stall-seconds <seconds>",
      "how long a body may take to arrive, or a response lie unread",
      seconds(1),
      DEFAULTS.stallSeconds,
    )
    .option("--body-memory <size>", "most bytes of requests in flight; further ones get a 429 (default: 128MiB)", bytes)
    .option("--response-memory <size>", "most memory for stored responses, or 0 (default: 256MiB)", bytes)
    .option("--drain-seconds <seconds>", "how long requests may go on after SIGTERM", seconds(0), 30)
    .addOption(choiceFlag("--log-format <format>", "of the log of requests", "text json none").default("text"))
    .addOption(traceFlag());
  return addDefaultFlags(command).action((flags: Flags) => interruptible((signal) => serve(flags, signal)));
}

function keysIn(path: string): string[] {
  const lines = fileText(path)
    .split("\n")
    .map((line) => line.trim());
  const keys = lines.filter((line) => line && !line.startsWith("#"));
  if (keys.length > 0) return keys;
  throw new InvalidArgumentError("It holds no key.");
}

async function serve(flags: Flags, signal: AbortSignal): Promise<void> {
  const loading = Promise.withResolvers<Model>();
  const log = serverLog(flags.logFormat);
  const defaults = defaultsOf(flags);
  const access = { apiKeys: flags.apiKeyFile, allowHosts: flags.allowHost, corsOrigins: flags.corsOrigin };
  const options = {
    ...flags,
    ...access,
    imageHosts: flags.imageHost,
    defaults,
    onNotice: log.notice,
    onRequest: log.request,
  };
  await using server = await startServer(loading.promise, options);
  await using model = await openModel(flags, signal);
  loading.resolve(model);
  const { name, device, contextLength, kvTokens, maxSequences, drafts } = model.info;
  console.error(`${name} on ${device}: context ${contextLength}, pool ${kvTokens} tokens, ${maxSequences} sequences`);
  if (drafts.includes("dflash")) console.error("Drafts come from the DFlash draft and from look-up");
  if (drafts.includes("head")) console.error("Drafts come from the MTP head and from look-up");
  if (model.info.maxImageTokens) console.error(`Images take up to ${model.info.maxImageTokens} tokens each`);
  if (flags.chatTemplateFile !== undefined) console.error("The chat template comes from --chat-template-file");
  console.error(defaultsLine(defaults));
  const keys = new Set([flags.apiKey ?? [], flags.apiKeyFile ?? []].flat()).size;
  if (keys > 0) console.error(`Requests need ${keys > 1 ? `one of ${keys} API keys` : "the API key"}`);
  console.log(`Listening on ${server.url}`);
  using _prompts = watchPrompts(model, log.prompt);
  try {
    await serveUntilStopped(server, model, signal, flags.drainSeconds);
  } finally {
    // The server closes first, or closing the model would be logged as a failure of each request.
    await server.close();
  }
}

async function serveUntilStopped(
  server: RunningServer,
  model: Model,
  signal: AbortSignal,
  drainSeconds: number,
): Promise<void> {
  // Not `util.aborted`, whose listener is weak and would be collected together with this call.
  const loss = await Promise.race([model.lost, signal.aborted || once(signal, "abort")]);
  if (loss instanceof Error) {
    await sleep(LOSS_GRACE_MS);
    throw loss;
  }
  if (signal.reason.cause !== "SIGTERM")
    return console.error("Stopping when the current step ends; Ctrl-C again stops at once");
  console.error(`Draining for up to ${drainSeconds} s`);
  await Promise.race([server.drain(), sleep(1000 * drainSeconds, undefined, { ref: false })]);
}
