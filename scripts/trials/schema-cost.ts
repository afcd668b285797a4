// What a JSON Schema costs a server on this machine, over HTTP. Run it first after a start, so that its first request is one.
//   node scripts/trials/schema-cost.ts URL PID
// For speed under a schema, see the workloads of `luce bench`.
import { readFileSync } from "node:fs";

const [url, pid] = process.argv.slice(2);
if (!pid) throw new Error("give the server's URL and its process id");

function people(variant: number): object {
  const properties = {
    [`first_name_${variant}`]: { type: "string", maxLength: 40 },
    age: { type: "integer", minimum: 0, maximum: 120 + variant },
    role: { enum: ["author", "editor", "reader"] },
    biography: { type: "string", maxLength: 200 },
  };
  return { type: "array", minItems: 10_000, items: { type: "object", properties, required: Object.keys(properties) } };
}

async function complete(maxTokens: number, schema?: object) {
  const started = performance.now();
  const response = await fetch(`${url}/v1/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({
      prompt: `${Math.random()} List some people:`,
      max_tokens: maxTokens,
      ignore_eos: true,
      response_format: schema && { type: "json_schema", json_schema: { schema } },
    }),
  });
  const { error } = (await response.json()) as {
    error?: { message: string };
  };
  return { ms: performance.now() - started, error: error?.message };
}

/** Milliseconds until all the answers have ended. */
async function together(streams: number, maxTokens: number, schemaOf: (stream: number) => object | undefined) {
  const answers = await Promise.all(
    Array.from({ length: streams }, (_, stream) => complete(maxTokens, schemaOf(stream))),
  );
  for (const { error } of answers) if (error) throw new Error(error);
  return Math.max(...answers.map(({ ms }) => ms));
}

function residentMib(): string {
  return (Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024).toFixed(0);
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1]!;
const free = (): undefined => undefined;

const freeWaits: number[] = [];
for (let round = 0; round < 5; round++) freeWaits.push(await together(1, 1, free));
const firstWait = await together(1, 1, people);
console.log(`First token: ${median(freeWaits).toFixed(1)} ms free, ${firstWait.toFixed(1)} ms under the first schema`);

// Free requests go first, since any kind grows the heap and fills the prefix cache for a while.
for (const [kind, schemaOf] of Object.entries({ "free requests": free, "different schemas": people })) {
  const memory = [residentMib()];
  for (let done = 0; done < 1000; done += 10) {
    await together(10, 4, (stream) => schemaOf(1 + done + stream));
    if ((done + 10) % 250 === 0) memory.push(residentMib());
  }
  console.log(`Resident MiB after 0, 250, 500, 750 and 1,000 ${kind}: ${memory.join(", ")}`);
}

const { ms, error } = await complete(1, { enum: Array.from({ length: 60_000 }, (_, value) => value) });
console.log(`A schema past the limits, after ${ms.toFixed(1)} ms: ${error}`);
