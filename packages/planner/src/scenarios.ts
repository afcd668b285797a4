import type { Move, Subject, Trial } from "./driver.ts";

export const MAX_STEP_TOKENS = 512;
export const MIN_LONGEST_PROMPT = 16;
const MAX_SEQUENCES = 8;

/** A way of getting tokens through an engine. No sequence grows past `longest` tokens. */
export type Route = (trial: Trial, longest: number) => Promise<void>;

const decode = (subject: Subject, observe = false): Move => ({ subject, tokens: 1, observe });

/** Eight sequences of different lengths, with decodes before, after and between prompt slices. */
export const packed: Route = async (trial, longest) => {
  // At most four prompt slices share a step with four decodes.
  const most = Math.min(Math.floor((longest - 3) / 2), MAX_STEP_TOKENS / 4 - 1);
  const slice = (subject: Subject, observe = false): Move => ({ subject, tokens: trial.between(2, most), observe });
  const early = Array.from({ length: MAX_SEQUENCES / 2 }, () => trial.subject());
  const late = early.map(() => trial.subject());
  await trial.step(...early.map((subject, i) => slice(subject, i % 2 === 1)));
  await trial.step(...early.map((subject, i) => decode(subject, i === 0)), ...late.map((subject) => slice(subject)));
  await trial.step(...late.flatMap((subject, i) => [slice(subject, i !== 1), decode(early[i]!, i === 1)]));
  await trial.step(...[...late, ...early].map((subject) => decode(subject, true)));
};

/** Slices shorter than a convolution's history at the start and in the middle, then cuts at random. */
export const sliced: Route = async (trial, longest) => {
  const third = Math.floor((longest - 4) / 3);
  const anywhere = (): number => trial.between(1, third);
  const middle = anywhere();
  const cuts = [
    [1, 1, 2, 1, 3],
    [2, middle, 1, 2, 1, longest - middle - 6],
    [anywhere(), anywhere(), anywhere(), 2, 2],
  ];
  for (const [index, counts] of cuts.entries()) {
    const subject = trial.subject();
    for (const [i, tokens] of counts.entries()) {
      // The last subject's early slices give no logits, as in a server.
      await trial.step({ subject, tokens, observe: index < 2 || i >= 3 });
    }
    trial.release(subject);
  }
};

/** Very short prompts, in which anything left behind weighs most, take over from longer ones beside a survivor. */
export const reused: Route = async (trial, longest) => {
  const survivor = trial.subject();
  const others = (): Subject[] => Array.from({ length: MAX_SEQUENCES - 1 }, () => trial.subject());
  const most = Math.min(longest - 2, MAX_STEP_TOKENS / MAX_SEQUENCES);
  const former = others();
  await trial.step(...[survivor, ...former].map((subject) => ({ subject, tokens: trial.between(8, most) })));
  for (const subject of former) trial.release(subject);
  const heirs = others();
  await trial.step(decode(survivor), ...heirs.map((subject, i) => ({ subject, tokens: i + 1, observe: true })));
  await trial.step(decode(survivor, true), ...heirs.map((subject, i) => decode(subject, i < 2)));
};

/** A sequence is released in mid-answer, another takes its place, and it is computed again under the same id. */
export const preempted: Route = async (trial, longest) => {
  const [elder, victim, intruder] = [trial.subject(), trial.subject(), trial.subject()];
  const length = (): number => trial.between(4, Math.min(longest - 6, MAX_STEP_TOKENS / 2));
  await trial.step({ subject: elder, tokens: length() }, { subject: victim, tokens: length() });
  await trial.step(decode(elder), decode(victim));
  await trial.step(decode(elder), decode(victim, true));
  const history = victim.tokens;
  trial.release(victim);
  await trial.step(decode(elder), { subject: intruder, tokens: length() });
  const cut = trial.between(1, history.length - 1);
  await trial.step(decode(elder), { subject: victim, tokens: history.slice(0, cut) });
  await trial.step(decode(elder), { subject: victim, tokens: history.slice(cut), observe: true });
  await trial.step(decode(elder, true), decode(intruder, true), decode(victim, true));
};
