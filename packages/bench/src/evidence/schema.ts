import { z } from "zod";
import { workloadSchema } from "../load/workloads.ts";

export const FORMAT = "luce-bench-evidence";
export const VERSION = 2;
/** Version 1 lacks `starts`, and a workload's `byFirstToken`, `primed` and `imageSize`. */
export const READABLE_VERSIONS = [1, VERSION] as const;

const whole = z.int().min(0);
const quantiles = z.object({ p50: z.number(), p90: z.number(), p99: z.number(), max: z.number() });

const measurement = z.object({
  seconds: z.number().positive(),
  requests: whole,
  failed: whole,
  errors: z.array(z.string()),
  promptTokens: whole,
  cachedTokens: whole,
  outputTokens: whole,
  firstTokenMs: quantiles.nullable(),
  gapMs: quantiles.nullable(),
  outputHashes: z.string(),
});

const agreement = z.object({
  by: z.enum(["ids", "text"]),
  compared: whole,
  /** Where outputs diverged: the request and its first differing token, both from 0. */
  parted: z.array(z.tuple([whole, whole])),
});

const file = z.object({
  /** The sides that used it; none for a file that the user named. */
  sides: z.array(whole),
  role: z.enum(["executable", "library", "model", "input"]),
  name: z.string(),
  bytes: whole,
  /** Null if the benchmark was stopped before it was hashed, or if the file changed meanwhile. */
  sha256: z.hash("sha256").nullable(),
});

const place = { workload: z.string(), pair: whole };
const run = z.object({ ...place, side: whole, warmUp: z.boolean(), ...measurement.shape });

export const methodSchema = z.object({
  pairs: z.int().min(1).max(1000),
  order: z.enum(["abba", "interleaved"]),
  keepUp: z.boolean(),
  warmUp: z.enum(["short", "full", "none"]),
  seed: z.int(),
  tokenRange: z.tuple([whole, whole]).refine(([low, high]) => low < high, "the first id must be below the second"),
});

export const evidenceSchema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(READABLE_VERSIONS),
  startedAt: z.iso.datetime(),
  /** Why some planned runs are missing, or null if none is. */
  incomplete: z.string().nullable(),
  note: z.string().optional(),
  machine: z.object({
    cpu: z.string(),
    cores: whole,
    memoryGiB: z.number(),
    gpus: z.array(z.string()),
    system: z.string(),
    node: z.string(),
  }),
  method: methodSchema,
  /** The baseline, then the candidate if there is one. */
  sides: z
    .array(z.object({ name: z.string(), server: z.string() }))
    .min(1)
    .max(2),
  workloads: z.array(workloadSchema).min(1),
  files: z.array(file),
  /** Each start of a server's command, with the time from its launch until it was ready. */
  starts: z.array(z.object({ side: whole, pair: whole, seconds: z.number().positive() })).optional(),
  /** In the order in which they ran. */
  runs: z.array(run),
  agreements: z.array(z.object({ ...place, ...agreement.shape })),
});

export type Quantiles = z.infer<typeof quantiles>;
export type Measurement = z.infer<typeof measurement>;
export type Agreement = z.infer<typeof agreement>;
export type FileRecord = z.infer<typeof file>;
export type Run = z.infer<typeof run>;
export type Method = z.infer<typeof methodSchema>;
export type Evidence = z.infer<typeof evidenceSchema>;
