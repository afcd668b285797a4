// The thread behind `ChatPreparer`.
import { workerData } from "node:worker_threads";
import { serveCalls } from "../threads/worker-client.ts";
import { prepareChat } from "./prepare.ts";
import { ChatTemplate } from "./template.ts";

const template = new ChatTemplate(workerData.source, workerData.addedTokens);
serveCalls((request: string) => prepareChat(template, JSON.parse(request)));
