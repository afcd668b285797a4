// What large requests cost a server, at a usual size and at ten times that, while another client streams.
//   node --conditions=luce-source scripts/trials/input-cost.ts
// Linux only. Each chat goes to /tokenize, which does all but run the model. The model is a tiny one with a template like
// Qwen3.6's, and a token for each byte.
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { writeScriptedModel } from "../../packages/qwen/test/support/scripted-model.ts";
import { post, serve } from "./serving.ts";

const REPEATS = 3;
const model = await writeScriptedModel([["Go on."]]);
const words = (count: number): string => Array.from({ length: count }, (_, at) => `word${at % 97}`).join(" ");
const times = <T>(count: number, make: (at: number) => T): T[] => Array.from({ length: count }, (_, at) => make(at));
const properties = (count: number): object =>
  Object.fromEntries(times(count, (at) => [`p${at}`, { type: "string", description: words(8) }]));
const tool = (at: number, parameters: number): object => ({
  type: "function",
  function: {
    name: `t${at}`,
    description: words(60),
    parameters: { type: "object", properties: properties(parameters) },
  },
});
const round = (at: number): object[] => [
  { role: "assistant", tool_calls: [{ id: `${at}`, function: { name: "t0", arguments: `{"p0": "${words(10)}"}` } }] },
  { role: "tool", tool_call_id: `${at}`, content: words(60) },
];
const question = { role: "user", content: "Go on." };

const BODIES: Record<string, (scale: number) => object> = {
  "one text": (scale) => ({ messages: [{ role: "user", content: words(25_000 * scale) }] }),
  "tool rounds": (scale) => ({ messages: [question, ...times(250 * scale, round).flat()], tools: [tool(0, 1)] }),
  tools: (scale) => ({ messages: [question], tools: times(100 * scale, (at) => tool(at, 10)) }),
  "one schema": (scale) => ({ messages: [question], tools: [tool(0, 1000 * scale)] }),
};

async function cost(body: Uint8Array): Promise<string> {
  using server = await serve("--model", model, "--threads", "1");
  const send = async (sent: unknown): Promise<number> => {
    const start = performance.now();
    const reply = await post(`${server.url}/tokenize`, sent);
    if (!reply.ok) throw new Error(await reply.text());
    await reply.body!.pipeTo(new WritableStream());
    return performance.now() - start;
  };
  const kibibytes = (field: string): number =>
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${server.child.pid}/status`, "utf8"))![1]);
  await send({ messages: [question] });

  const stream = await post(`${server.url}/v1/completions`, {
    prompt: "a",
    max_tokens: 1e5,
    stream: true,
    ignore_eos: true,
  });
  let [last, gap] = [0, 0];
  const write = (): void => {
    gap = Math.max(gap, performance.now() - last);
    last = performance.now();
  };
  stream.body!.pipeTo(new WritableStream({ write })).catch(() => {});
  await sleep(1000);
  gap = 0;
  writeFileSync(`/proc/${server.child.pid}/clear_refs`, "5");
  const before = kibibytes("VmRSS");
  const elapsed = [await send(body)];
  const memory = (kibibytes("VmHWM") - before) / 1024;
  while (elapsed.length < REPEATS) elapsed.push(await send(body));
  await sleep(100);
  const median = elapsed.sort((a, b) => a - b)[REPEATS >> 1]!;
  return `${(body.length / 1e6).toFixed(2)} MB, ${median.toFixed(0)} ms, ${memory.toFixed(0)} MiB, longest gap ${gap.toFixed(0)} ms`;
}

for (const [name, make] of Object.entries(BODIES)) {
  for (const scale of [1, 10])
    console.log(`${name} ×${scale}: ${await cost(Buffer.from(JSON.stringify(make(scale))))}`);
}
