import type { Model, StepRecord } from "@luce/qwen";

/** Often enough to see every step among the latest ones that `activity` keeps. */
const POLL_MS = 250;
const REPORT_MS = 5000;

export interface PromptProgress {
  /** The engine's number for the request. */
  readonly id: number;
  /** Computed so far, which leaves out what the cache had. */
  readonly tokens: number;
  readonly tokensPerSecond: number;
}

/** Reports each prompt that has been computed for some seconds, and again as long as it goes on. */
export function watchPrompts(model: Model, report: (progress: PromptProgress) => void): Disposable {
  const counted = new WeakSet<StepRecord>();
  const prompts = new Map<number, { tokens: number; start: number; reported: number }>();
  const timer = setInterval(() => {
    const now = performance.now();
    const { steps = [] } = model.activity();
    const advanced = new Set<number>();
    for (const step of steps.filter((one) => !counted.has(one))) {
      counted.add(step);
      for (const { id, tokens } of step.prompts) {
        const start = now - Math.max(step.milliseconds, POLL_MS / 2);
        const prompt = prompts.get(id) ?? { tokens: 0, start, reported: start };
        prompt.tokens += tokens;
        prompts.set(id, prompt);
        advanced.add(id);
      }
    }
    const recent = new Set(steps.flatMap((step) => step.prompts.map(({ id }) => id)));
    for (const [id, prompt] of prompts) {
      if (!recent.has(id)) prompts.delete(id);
      if (!advanced.has(id) || now - prompt.reported < REPORT_MS) continue;
      prompt.reported = now;
      report({ id, tokens: prompt.tokens, tokensPerSecond: (1000 * prompt.tokens) / (now - prompt.start) });
    }
  }, POLL_MS);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}
