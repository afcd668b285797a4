// Two replicas behind vllm-router, which has to be on the PATH. It fails unless conversations stay with their cache,
// and killing a replica costs only the streams that it was running.
//   node scripts/trials/replicas.ts MODEL [cache_aware | consistent_hash]
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { post, type Serving, serve } from "./serving.ts";

const PORT = "30000";
const ROUTER = `http://127.0.0.1:${PORT}`;
const [CONVERSATIONS, TURNS, STREAMS] = [6, 4, 8];
const [model, policy = "cache_aware"] = process.argv.slice(2);

type Turn = { role: string; content: string };
interface Api {
  body(turns: Turn[]): object;
  cached(usage: Record<string, unknown>): number;
}

const APIS: Record<string, Api> = {
  "/v1/chat/completions": {
    body: (messages) => ({ messages, max_tokens: 4 }),
    cached: (usage) => Object(usage.prompt_tokens_details).cached_tokens,
  },
  "/v1/responses": {
    body: (input) => ({ input, max_output_tokens: 4 }),
    cached: (usage) => Object(usage.input_tokens_details).cached_tokens,
  },
  "/v1/messages": {
    body: (messages) => ({ messages, max_tokens: 4 }),
    cached: (usage) => Number(usage.cache_read_input_tokens),
  },
};

const question = (): Turn => ({ role: "user", content: randomBytes(50).toString("hex") });

async function metric({ url }: Serving, name: string): Promise<number> {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n");
  return Number(
    lines
      .find((line) => line.startsWith(`${name}{`))!
      .split(" ")
      .at(-1),
  );
}

/** Gives how many of the later turns found the whole turn before them in a cache, which only its replica has. */
async function converse(route: string, api: Api): Promise<number> {
  const turns: Turn[] = [];
  const cached: number[] = [];
  const session = { "x-session-id": randomBytes(8).toString("hex") };
  for (let turn = 0; turn < TURNS; turn++) {
    turns.push(question());
    const reply = await post(ROUTER + route, { model: "luce", ...api.body(turns) }, session);
    const text = await reply.text();
    assert(reply.ok, `${route}: ${reply.status} ${text}`);
    cached.push(api.cached(JSON.parse(text).usage));
    turns.push({ role: "assistant", content: "Go on." });
  }
  return cached.filter((tokens, turn) => tokens > (cached[turn - 1] ?? Number.POSITIVE_INFINITY) + 40).length;
}

async function endsWell(reply: Response): Promise<boolean> {
  return (await reply.text().catch(() => "")).endsWith("data: [DONE]\n\n");
}

const flags = ["--model", model!, "--threads", "1", "--kv-tokens", "32768", "--max-sequences", "16"];
using first = await serve(...flags);
using second = await serve(...flags);
await Promise.all([first, second].map(({ url }) => post(`${url}/tokenize`, { messages: [question()] })));
const ours = [
  "--port",
  PORT,
  "--prometheus-host",
  "127.0.0.1",
  "--policy",
  policy,
  "--worker-urls",
  first.url,
  second.url,
];
const router = spawn("vllm-router", [...ours, "--cb-failure-threshold", "3", "--log-level", "error"], {
  stdio: "inherit",
});
using _router = { [Symbol.dispose]: () => void router.kill("SIGKILL") };
while (!(await fetch(`${ROUTER}/v1/models`).catch(() => undefined))?.ok) await sleep(200);

const strayed: string[] = [];
for (const [route, api] of Object.entries(APIS)) {
  const hits = await Promise.all(Array.from({ length: CONVERSATIONS }, () => converse(route, api)));
  const total = hits.reduce((a, b) => a + b);
  console.log(`${route}: ${total} of ${CONVERSATIONS * (TURNS - 1)} later turns found their cache`);
  // The router asks for no tokens on this route, and so has nothing to match.
  if (route === "/v1/messages" && policy === "cache_aware") continue;
  if (total < CONVERSATIONS * (TURNS - 1)) strayed.push(route);
}
const served = await Promise.all([first, second].map((one) => metric(one, "vllm:e2e_request_latency_seconds_count")));
console.log(`The replicas served ${served.join(" and ")} requests`);

const stream = (max_tokens: number): Promise<Response> =>
  post(`${ROUTER}/v1/completions`, {
    model: "luce",
    prompt: question().content,
    max_tokens,
    stream: true,
    ignore_eos: true,
  });
const running: Promise<boolean>[] = [];
while (running.length < STREAMS) running.push(endsWell(await stream(1000)));
await sleep(300);
const held = (await metric(first, "vllm:num_requests_running")) + (await metric(first, "vllm:num_requests_waiting"));
first.child.kill("SIGKILL");
const later = await Promise.all(Array.from({ length: STREAMS }, async () => endsWell(await stream(4))));
const lost = (await Promise.all(running)).filter((well) => !well).length;
console.log(`The killed replica had ${held} of ${STREAMS} streams, and ${lost} were lost`);
console.log(`${later.filter(Boolean).length} of ${STREAMS} requests sent just after the kill were served`);
assert.deepEqual({ strayed, lost, later: later.every(Boolean) }, { strayed: [], lost: held, later: true });
