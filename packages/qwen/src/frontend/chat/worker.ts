// A thread that turns chat requests into prompts. `chat/planner.ts` drives it.
import { parentPort, workerData } from "node:worker_threads";
import { RequestError } from "../../errors.ts";
import { planChat } from "./plan.ts";
import type { Outcome, Setup } from "./planner.ts";
import { ChatTemplate } from "./template.ts";

const { source, spelling }: Setup = workerData;
const template = new ChatTemplate(source, spelling);

function outcomeOf(request: string): Outcome {
  try {
    return { plan: planChat(template, JSON.parse(request)) };
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    return { field: error.field, message: error.message };
  }
}

parentPort!.on("message", (request: string) => parentPort!.postMessage(outcomeOf(request)));
