// A server to start as a command. Usage: NAME=a node mock-command.mjs --port N --log FILE [--model FILE] [--crash-at N]
import { appendFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { startMock } from "./mock-server.ts";

const text = { type: "string" };
const { values } = parseArgs({ options: { port: text, log: text, model: text, "crash-at": text } });
const log = (event) => appendFileSync(values.log, `${process.env.NAME} ${event}\n`);

process.on("SIGTERM", () => {
  log("stop");
  process.exit();
});
log("start");
await startMock({
  port: Number(values.port),
  intercept(_body, _response, index) {
    if (index !== Number(values["crash-at"])) return false;
    console.error("out of memory");
    process.exit(3);
  },
});
