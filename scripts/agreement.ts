// How closely Luce's log-probabilities on a GPU agree with llama-server's, beside how closely llama-server's own CPU
// and GPU paths agree. All three decode the same tokens: those that llama-server chooses on the GPU.
//   node --conditions=luce-source scripts/agreement.ts MODEL GPU_URL CPU_URL
// Start both servers on MODEL with one slot (`-np 1`), the second with `--device none`.

import { openModel } from "../packages/qwen/src/models/open.ts";
import { openRunner } from "../packages/qwen/src/runtime/open.ts";
import { answerAll } from "../packages/qwen/src/tools/qualify/answer.ts";

const [PROMPT_TOKENS, POSITIONS, COMPARED, REPORTED] = [96, 64, 5, 20];

/** Likeliest first. */
type Top = readonly { readonly token: number; readonly logprob: number }[];

const [path, gpuUrl, cpuUrl] = process.argv.slice(2);
if (!path || !gpuUrl || !cpuUrl) throw new Error("give a model, then the URLs of llama-server on the GPU and the CPU");
const prompt = Array.from({ length: PROMPT_TOKENS }, (_, index) => 300 + ((index * 7919) % 3500));

/** Each request adds one token to what the server has cached, so it is one decode step. */
async function fromServer(url: string, forced?: readonly number[]): Promise<Top[]> {
  const tokens = [...prompt];
  const tops: Top[] = [];
  for (let position = 0; position < POSITIONS; position++) {
    const body = JSON.stringify({ prompt: tokens, n_predict: 1, n_probs: REPORTED, temperature: 0 });
    const response = await fetch(`${url}/completion`, { method: "POST", body });
    if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
    const reply = (await response.json()) as {
      completion_probabilities: [{ top_logprobs: { id: number; logprob: number }[] }];
    };
    const top = reply.completion_probabilities[0].top_logprobs.map(({ id, logprob }) => ({ token: id, logprob }));
    tops.push(top);
    tokens.push(forced?.[position] ?? top[0]!.token);
  }
  return tops;
}

async function fromLuce(model: string, forced: readonly number[]): Promise<Top[]> {
  await using runner = await openRunner((await openModel(model)).description, { kvTokens: 1024, maxSequences: 1 });
  const options = { stepSize: 512, forced: [forced] };
  const [answer] = await answerAll(runner, [{ prompt, answerLength: POSITIONS }], options);
  return answer!.map(([, ...top]) => top);
}

/** Over the reference's likeliest tokens. One that `other` doesn't report counts as its least likely. */
function compare(reference: readonly Top[], other: readonly Top[]): Record<string, number> {
  const differences = reference.flatMap((top, position) =>
    top.slice(0, COMPARED).map(({ token, logprob }) => {
      const reported = other[position]!;
      return Math.abs(logprob - (reported.find((entry) => entry.token === token) ?? reported.at(-1)!).logprob);
    }),
  );
  return {
    mean: Number((differences.reduce((a, b) => a + b) / differences.length).toPrecision(3)),
    largest: Number(Math.max(...differences).toPrecision(3)),
    "same best token": reference.filter((top, position) => top[0]!.token === other[position]![0]!.token).length,
  };
}

const gpu = await fromServer(gpuUrl);
const answer = gpu.map((top) => top[0]!.token);
const [cpu, luce] = await Promise.all([fromServer(cpuUrl, answer), fromLuce(path, answer)]);
const [own, ours] = [compare(gpu, cpu), compare(gpu, luce)];
console.table({ "llama-server, CPU against GPU": own, "Luce against llama-server's GPU": ours });
process.exitCode = ours.mean! <= own.mean! ? 0 : 1;
