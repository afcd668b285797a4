import { z } from "zod";
import { BenchError } from "../errors.ts";
import type { Random } from "../random.ts";
import type { Request } from "./client.ts";
import { screenshot } from "./screenshot.ts";

const count = z.int().min(1);

/** A workload as evidence records it. */
export const workloadSchema = z.object({
  name: z.string(),
  /** Whether its headline throughput counts prompt tokens or output tokens. */
  figure: z.enum(["prompt", "output"]),
  /** Set if it is judged by the median time to the first token, and not by that throughput. */
  byFirstToken: z.boolean().optional(),
  /** Closed loop: this many clients, each taking the next conversation when its last one ends. */
  clients: count.max(4096),
  /** Open loop instead: conversations begin at Poisson times, this many a second, whatever the server does. */
  rate: z.number().positive().optional(),
  conversations: count.max(100_000),
  source: z.union([
    z.object({
      promptTokens: z.tuple([count, count]),
      outputTokens: count,
      /** Each turn adds `promptTokens` to the prompt of the one before. */
      turns: count,
      /** The length of a prefix that all conversations of a run share. */
      sharedTokens: z.int().min(0),
      /** Set if that prefix is sent once before the clock starts, so that the server has it cached. */
      primed: z.boolean().optional(),
      /** Set if answers are held to `PEOPLE`. */
      underSchema: z.boolean().optional(),
    }),
    z.object({ sha256: z.string(), salted: z.boolean() }),
    /** Each request is a new screenshot of this width and height, and a short question. */
    z.object({ imageSize: z.tuple([count.max(8192), count.max(8192)]), outputTokens: count }),
  ]),
});

export type Workload = z.infer<typeof workloadSchema> & {
  /** The contents of a prompt file, which evidence leaves out. */
  prompts?: Request[];
};

export interface Arrivals {
  clients?: number;
  rate?: number;
  conversations?: number;
}

/** Prompt tokens are drawn from `low` up to, but without, `high`. */
export type TokenRange = [low: number, high: number];

function generated(clients: number, conversations: number, low: number, high: number, outputTokens: number) {
  const source = { promptTokens: [low, high] as TokenRange, outputTokens, turns: 1, sharedTokens: 0 };
  return { figure: outputTokens === 1 ? "prompt" : "output", clients, conversations, source } as const;
}

const agents = generated(8, 8, 500, 500, 64);
const turns = generated(1, 1, 100, 500, 32);
const decode = generated(1, 1, 128, 128, 256);
const decode32 = generated(32, 32, 64, 64, 256);

const PERSON = {
  name: { type: "string", maxLength: 40 },
  age: { type: "integer", minimum: 0, maximum: 120 },
  role: { enum: ["author", "editor", "reader"] },
  biography: { type: "string", maxLength: 200 },
};
/** The list is too long to end, and each value is bounded, so even random weights pass through all of its parts. */
const PEOPLE = {
  type: "array",
  minItems: 100,
  items: { type: "object", properties: PERSON, required: Object.keys(PERSON), additionalProperties: false },
};

const STANDARD: Record<string, Omit<Workload, "name">> = {
  prefill256: generated(1, 10, 256, 256, 1),
  prefill1k: generated(1, 5, 1024, 1024, 1),
  prefill8k: generated(1, 2, 8192, 8192, 1),
  prefill64k: generated(1, 1, 65_536, 65_536, 1),
  decode,
  burst8: generated(8, 8, 1000, 4000, 64),
  decode8: generated(8, 8, 64, 64, 256),
  decode32,
  decode128: generated(128, 128, 64, 64, 128),
  schema: { ...decode, source: { ...decode.source, underSchema: true } },
  schema32: { ...decode32, source: { ...decode32.source, underSchema: true } },
  chat32: generated(32, 64, 200, 2000, 128),
  agents8: { ...agents, source: { ...agents.source, turns: 4, sharedTokens: 6000 } },
  turns32k: { ...turns, byFirstToken: true, source: { ...turns.source, turns: 9, sharedTokens: 32_000, primed: true } },
  image1080: { ...generated(1, 7, 1, 1, 1), byFirstToken: true, source: { imageSize: [1920, 1080], outputTokens: 1 } },
  cpu8: generated(8, 16, 40, 400, 32),
  long: generated(1, 1, 65_536, 65_536, 1024),
};

export const workloadNames = Object.keys(STANDARD);

export const SHORT_WARM_UP: Workload = { name: "short", ...generated(4, 4, 100, 600, 8) };

/** Changes how a workload's requests arrive. The name says so, so that the result can't pass for the original's. */
export function withArrivals(workload: Workload, { clients, rate, conversations }: Arrivals): Workload {
  if (clients !== undefined && rate !== undefined) {
    throw new BenchError("a rate makes an open loop, which has no clients; give one of the two");
  }
  const changes = Object.entries({ clients, rate, conversations }).filter(([, value]) => value !== undefined);
  const name = [workload.name, ...changes.map((change) => change.join("="))].join(" ");
  const changed = { ...workload, ...Object.fromEntries(changes), name };
  const { error } = workloadSchema.safeParse(changed);
  if (error) throw new BenchError(`${name}: ${error.issues[0]!.path.join(".")}: ${error.issues[0]!.message}`);
  return changed;
}

export function standardWorkload(name: string, arrivals: Arrivals = {}): Workload {
  if (!workloadNames.includes(name)) throw new BenchError(`no workload "${name}"; use ${workloadNames.join(", ")}`);
  return withArrivals({ name, ...STANDARD[name]! }, arrivals);
}

/** Steps of the golden ratio spread the lengths evenly, and give every run the same ones. */
function promptLength(index: number, [shortest, longest]: [number, number]): number {
  return shortest + Math.floor((((index + 1) * 0.6180339887) % 1) * (longest - shortest));
}

/** Prepends a random salt to the prompt, so that no prefix cache has it. */
function salted(request: Request, saltText: string, saltTokens: number[]): Request {
  if ("messages" in request) {
    const [first, ...rest] = request.messages;
    return { ...request, messages: [{ ...first!, content: saltText + (first!.content ?? "") }, ...rest] };
  }
  const { prompt } = request;
  return { ...request, prompt: typeof prompt === "string" ? saltText + prompt : [...saltTokens, ...prompt] };
}

/** The requests of one run, as conversations whose turns are sent one after another. */
export function planConversations(workload: Workload, [low, high]: TokenRange, random: Random): Request[][] {
  const tokens = (length: number): number[] => random.uniform(length).map((u) => low + Math.floor(u * (high - low)));
  const { source, prompts = [] } = workload;
  const indices = Array.from({ length: workload.conversations }, (_, index) => index);
  if ("sha256" in source) {
    return indices.map((index) => {
      const request = prompts[index % prompts.length]!;
      return [source.salted ? salted(request, `${random.bytes(4).toString("hex")}\n`, tokens(4)) : request];
    });
  }
  if ("imageSize" in source) {
    return indices.map(() => {
      const url = `data:image/png;base64,${screenshot(...source.imageSize, random).toString("base64")}`;
      const content = [
        { type: "image_url", image_url: { url } },
        { type: "text", text: "What is on this screen?" },
      ];
      return [{ messages: [{ role: "user", content }], max_tokens: source.outputTokens, ignore_eos: true }];
    });
  }
  const shared = tokens(source.sharedTokens);
  return indices.map((index) => {
    let prompt = shared;
    return Array.from({ length: source.turns }, (_, turn) => {
      prompt = prompt.concat(tokens(promptLength(index + turn, source.promptTokens)));
      return {
        prompt,
        max_tokens: source.outputTokens,
        ignore_eos: true,
        ...(source.underSchema && { schema: PEOPLE }),
      };
    });
  });
}

/** The request that puts a primed workload's shared prefix into the server's cache. */
export function primingRequest({ source }: Workload, conversations: Request[][]): Request | undefined {
  const first = conversations[0]![0]!;
  if (!("primed" in source) || !source.primed || !("prompt" in first)) return undefined;
  return { ...first, prompt: first.prompt.slice(0, source.sharedTokens), max_tokens: 1 };
}
