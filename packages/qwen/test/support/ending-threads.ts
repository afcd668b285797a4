// A program that ends threads which hold a model, or itself: ending-threads.ts MODEL HOW
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";

/** Loads the model, and calls `reached` when it is in that state. */
async function hold({ path, state }, reached) {
  const { ask, loadModel } = await import("../../src/index.ts");
  const onProgress = ({ stage }) => stage === "load" && state === "loading" && reached();
  const model = await loadModel(path, { device: "cpu", threads: 2, kvTokens: 32_768, onProgress });
  globalThis.held = model;
  if (state === "idle") return ask(model, "Hi").then(reached);
  const prompt = state === "prefill" ? "x".repeat(30_000) : "x";
  for await (const { type } of model.complete({ prompt, ignoreEos: true })) {
    if (type === (state === "prefill" ? "start" : "text")) void setTimeout(100).then(reached);
  }
}

async function inWorker(path, state, exits = false) {
  const worker = new Worker(import.meta.filename, { workerData: { path, state, exits } });
  await once(worker, exits ? "exit" : "message");
  return worker;
}

if (isMainThread) {
  const [path, how] = process.argv.slice(2);
  if (how === "exit") await hold({ path, state: "prefill" }, () => process.exit(7));
  else if (how === "exit beside a worker") await inWorker(path, "prefill").then(() => process.exit(7));
  else {
    const threadCounts = [];
    for (const state of ["idle", "loading", "prefill", "decode", "exit"]) {
      await (await inWorker(path, state, state === "exit")).terminate();
      await setTimeout(100);
      threadCounts.push(process.platform === "linux" ? readdirSync("/proc/self/task").length : 0);
    }
    const { listDevices } = await import("@luce/ggml");
    console.log(JSON.stringify({ threadCounts, devices: listDevices() }));
  }
} else {
  // An idle model doesn't keep its thread alive.
  parentPort.on("message", () => {});
  await hold(workerData, () => (workerData.exits ? process.exit() : parentPort.postMessage("reached")));
}
