import { once } from "node:events";
import { Command, Option } from "commander";
import { DEFAULT_HOST, DEFAULT_PORT, type ServerOptions, startServer } from "../http/server.ts";
import { addModelFlags, type ModelFlags, openModel, traceFlag, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

export function serveCommand(): Command {
  return addModelFlags(new Command("serve").description("serve a model over OpenAI's and Anthropic's HTTP APIs"))
    .option("--host <address>", "the address to listen on", DEFAULT_HOST)
    .option("--port <number>", "the port to listen on; 0 takes any free one", wholeNumber(0, 65535), DEFAULT_PORT)
    .addOption(new Option("--api-key <key>", "the bearer token that clients must send").env("LUCE_API_KEY"))
    .addOption(traceFlag())
    .action((flags: ModelFlags & ServerOptions) => interruptible((signal) => serve(flags, signal)));
}

async function serve(flags: ModelFlags & ServerOptions, signal: AbortSignal): Promise<void> {
  await using model = await openModel(flags, signal);
  await using server = await startServer(model, flags);
  const { name, device, contextLength, kvTokens, maxSequences, drafts } = model.info;
  console.error(`${name} on ${device}: context ${contextLength}, pool ${kvTokens} tokens, ${maxSequences} sequences`);
  if (drafts.includes("head")) console.error("Drafts come from the MTP head and from look-up");
  console.log(`Listening on ${server.url}`);
  // Not `util.aborted`, whose listener is weak and would be collected together with this call.
  if (!signal.aborted) await once(signal, "abort");
}
