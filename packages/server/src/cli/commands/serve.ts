import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "@luce/qwen";
import { Command, Option } from "commander";
import { DEFAULTS, type RunningServer, type ServerOptions, startServer } from "../../http/server.ts";
import { addModelFlags, type ModelFlags, openModel, traceFlag, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

interface Flags extends ModelFlags, ServerOptions {
  allowHost?: string[];
  corsOrigin?: string[];
  drainSeconds: number;
}

/** After a lost device: time for the errors to reach their clients, and for a router's probe to see the 503. */
const LOSS_GRACE_MS = 2000;

export function serveCommand(): Command {
  const seconds = (least: number): ((text: string) => number) => wholeNumber(least, 86_400);
  return addModelFlags(new Command("serve").description("serve a model over OpenAI's and Anthropic's HTTP APIs"))
    .option("--host <address>", "the address to listen on", DEFAULTS.host)
    .option("--port <number>", "the port to listen on; 0 takes any free one", wholeNumber(0, 65535), DEFAULTS.port)
    .addOption(new Option("--api-key <key>", "the bearer token that clients must send").env("LUCE_API_KEY"))
    .option("--allow-host <names...>", "further names that a server on loopback answers to")
    .option("--cors-origin <origins...>", "origins whose pages may call the server, or *")
    .option("--max-queue <count>", "requests that may wait; further ones get a 429", wholeNumber(0), DEFAULTS.maxQueue)
    .option("--stall-seconds <seconds>", "how long a response may lie unread", seconds(1), DEFAULTS.stallSeconds)
    .option("--drain-seconds <seconds>", "how long requests may go on after SIGTERM", seconds(0), 30)
    .addOption(traceFlag())
    .action((flags: Flags) => interruptible((signal) => serve(flags, signal)));
}

async function serve(flags: Flags, signal: AbortSignal): Promise<void> {
  const loading = Promise.withResolvers<Model>();
  const options = { ...flags, allowHosts: flags.allowHost, corsOrigins: flags.corsOrigin };
  await using server = await startServer(loading.promise, options);
  await using model = await openModel(flags, signal);
  loading.resolve(model);
  const { name, device, contextLength, kvTokens, maxSequences, drafts } = model.info;
  console.error(`${name} on ${device}: context ${contextLength}, pool ${kvTokens} tokens, ${maxSequences} sequences`);
  if (drafts.includes("head")) console.error("Drafts come from the MTP head and from look-up");
  console.log(`Listening on ${server.url}`);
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
  if (signal.reason.cause !== "SIGTERM") return;
  console.error(`Draining for up to ${drainSeconds} s`);
  await Promise.race([server.drain(), sleep(1000 * drainSeconds, undefined, { ref: false })]);
}
