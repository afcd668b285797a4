import { type Choice, type JournalRows, Sampler } from "@luce/ggml";
import { type Policy, plan, resolvePolicy } from "@luce/planner";
import { Journal } from "../../drafters/journal.ts";
import type { Runner, Task } from "../../runtime/runner.ts";
import { MOST_DRAFTS } from "../../runtime/sizing.ts";
import { GREEDY, LAST_SAMPLED } from "../../runtime/work.ts";
import type { Request } from "./workload.ts";

/** The greedy choice at a position, then the 20 likeliest tokens. */
export type Choices = readonly [Choice, ...Choice[]];

export interface AnswerOptions {
  readonly stepSize: number;
  /** For each request, the answer to go on with, whatever the device chooses. Default: its own. */
  readonly forced?: readonly (readonly number[])[];
  /** Decode rows bring drafts from the forced answers, which turn wrong at varying places. */
  readonly drafts?: boolean;
  readonly signal?: AbortSignal | undefined;
  onStep(doneTokens: number, totalTokens: number): void;
}

const SAMPLE = { ...GREEDY, alternatives: 20 };

export function policyFor(stepSize: number): Policy {
  return resolvePolicy({ mixedPrefillTokens: stepSize, longMixedPrefillTokens: stepSize, idlePrefillTokens: stepSize });
}

/** Drafts of every length, of which every number is right. */
function draftsFor(rest: readonly number[], turn: number, journal: Journal, room: number): Task["drafts"] {
  const { first, count } = journal.take(Math.min(1 + (turn % MOST_DRAFTS), rest.length - 1, room));
  const wrongAt = Math.floor(turn / MOST_DRAFTS) % (count + 1);
  const tokens = rest.slice(0, count).map((token, at) => (at === wrongAt ? Number(token === 0) : token));
  return count ? { tokens, row: first, samples: tokens.map(() => SAMPLE) } : undefined;
}

/** Runs all requests together, in the steps and programs that would serve them. */
export async function answerAll(
  runner: Runner,
  requests: readonly Request[],
  { stepSize, forced, drafts, signal, onStep }: AnswerOptions,
): Promise<Choices[][]> {
  const sequences = requests.map(({ prompt, answerLength }, id) => ({
    id,
    promptLength: prompt.length,
    known: prompt.length,
    computed: 0,
    end: prompt.length + answerLength - 1,
    tokens: [...prompt],
    answer: [] as Choices[],
    replay: undefined as JournalRows | undefined,
  }));
  const total = (of: "computed" | "end"): number => sequences.reduce((sum, sequence) => sum + sequence[of], 0);
  const policy = policyFor(stepSize);
  let turn = 0;

  for (let live = sequences; live.length > 0; live = live.filter(({ computed, end }) => computed < end)) {
    signal?.throwIfAborted();
    const { pageSize, freePages, freeSlots } = runner.ledger;
    const { runs } = plan({ sequences: live, pageSize, freePages, freeSlots }, policy);
    const journal = new Journal(
      runner.journalRows,
      live.flatMap(({ replay }) => replay ?? []),
    );
    let room = drafts ? runner.journalRows / 2 : 0;
    const tasks = runs.map(({ id, from, count }): Task => {
      const { tokens, known, answer, replay } = sequences[id]!;
      const sample = from + count === known ? SAMPLE : undefined;
      const drafted =
        room && answer.length > 0 ? draftsFor(forced![id]!.slice(answer.length), turn++, journal, room) : undefined;
      room -= drafted?.tokens.length ?? 0;
      return { id, from, tokens: tokens.slice(from, from + count), sample, drafts: drafted, replay };
    });
    const { choices, rows } = await runner.step(tasks);
    tasks.forEach(({ id, tokens, sample, drafts }, index) => {
      const sequence = sequences[id]!;
      sequence.computed += tokens.length;
      sequence.replay = undefined;
      for (let accepted = 0; sample; accepted++) {
        const got = Sampler.read(choices, rows[index]! + accepted, SAMPLE.alternatives);
        const next = forced?.[id]?.[sequence.answer.length] ?? got[0].token;
        // Where it can, the token stays on the device, as it does when serving.
        const relayed = next === got[0].token && runner.relaysTokens && !drafts;
        sequence.known = sequence.tokens.push(relayed ? LAST_SAMPLED : next);
        sequence.answer.push(got);
        if (next !== drafts?.tokens[accepted]) break;
        sequence.computed++;
        sequence.replay = { first: drafts.row, count: accepted + 1 };
      }
    });
    onStep(total("computed"), total("end"));
  }
  for (const { id } of sequences) runner.ledger.release(id);
  return sequences.map(({ answer }) => answer);
}
