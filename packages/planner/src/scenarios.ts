import type { Driver, Segment, TestSequence } from "./driver.ts";

export const MAX_STEP_TOKENS = 512;
export const MIN_LONGEST_PROMPT = 16;
const MAX_SEQUENCES = 8;

/** One schedule of steps to put an engine through. No sequence grows past `longest` tokens. */
export type Scenario = (driver: Driver, longest: number) => Promise<void>;

const decode = (sequence: TestSequence, observe = false): Segment => ({ sequence, tokens: 1, observe });

/** Eight sequences of different lengths, with decodes before, after and between prompt slices. */
export const packed: Scenario = async (driver, longest) => {
  // At most four prompt slices share a step with four decodes.
  const maxTokens = Math.min(Math.floor((longest - 3) / 2), MAX_STEP_TOKENS / 4 - 1);
  const slice = (sequence: TestSequence, observe = false): Segment => ({
    sequence,
    tokens: driver.between(2, maxTokens),
    observe,
  });
  const early = Array.from({ length: MAX_SEQUENCES / 2 }, () => driver.newSequence());
  const late = early.map(() => driver.newSequence());
  await driver.step(...early.map((sequence, i) => slice(sequence, i % 2 === 1)));
  await driver.step(
    ...early.map((sequence, i) => decode(sequence, i === 0)),
    ...late.map((sequence) => slice(sequence)),
  );
  await driver.step(...late.flatMap((sequence, i) => [slice(sequence, i !== 1), decode(early[i]!, i === 1)]));
  await driver.step(...[...late, ...early].map((sequence) => decode(sequence, true)));
};

/** Cuts prompts at random, and into slices shorter than a convolution's history at the start and in the middle. */
export const sliced: Scenario = async (driver, longest) => {
  const third = Math.floor((longest - 4) / 3);
  const anywhere = (): number => driver.between(1, third);
  const middle = anywhere();
  const cuts = [
    [1, 1, 2, 1, 3],
    [2, middle, 1, 2, 1, longest - middle - 6],
    [anywhere(), anywhere(), anywhere(), 2, 2],
  ];
  for (const [index, counts] of cuts.entries()) {
    const sequence = driver.newSequence();
    for (const [i, tokens] of counts.entries()) {
      // The last sequence's early slices give no logits, as in a server.
      await driver.step({ sequence, tokens, observe: index < 2 || i >= 3 });
    }
    driver.release(sequence);
  }
};

/** Very short prompts, which stale state would affect most, reuse the slots of longer ones while one runs on. */
export const reused: Scenario = async (driver, longest) => {
  const survivor = driver.newSequence();
  const others = (): TestSequence[] => Array.from({ length: MAX_SEQUENCES - 1 }, () => driver.newSequence());
  const maxTokens = Math.min(longest - 2, MAX_STEP_TOKENS / MAX_SEQUENCES);
  const former = others();
  await driver.step(...[survivor, ...former].map((sequence) => ({ sequence, tokens: driver.between(8, maxTokens) })));
  for (const sequence of former) driver.release(sequence);
  const successors = others();
  await driver.step(decode(survivor), ...successors.map((sequence, i) => ({ sequence, tokens: i + 1, observe: true })));
  await driver.step(decode(survivor, true), ...successors.map((sequence, i) => decode(sequence, i < 2)));
};

/** A sequence is released in mid-answer, another takes its place, and it is computed again under the same id. */
export const preempted: Scenario = async (driver, longest) => {
  const [older, victim, newcomer] = [driver.newSequence(), driver.newSequence(), driver.newSequence()];
  const length = (): number => driver.between(4, Math.min(longest - 6, MAX_STEP_TOKENS / 2));
  await driver.step({ sequence: older, tokens: length() }, { sequence: victim, tokens: length() });
  await driver.step(decode(older), decode(victim));
  await driver.step(decode(older), decode(victim, true));
  const history = victim.tokens;
  driver.release(victim);
  await driver.step(decode(older), { sequence: newcomer, tokens: length() });
  const cut = driver.between(1, history.length - 1);
  await driver.step(decode(older), { sequence: victim, tokens: history.slice(0, cut) });
  await driver.step(decode(older), { sequence: victim, tokens: history.slice(cut), observe: true });
  await driver.step(decode(older, true), decode(newcomer, true), decode(victim, true));
};
