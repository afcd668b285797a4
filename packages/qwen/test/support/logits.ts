import { openModel } from "../../src/models/open.ts";
import { openExecutor } from "../../src/tools/executor.ts";

/**
 * Runs sequences together on the CPU. Each is `{ tokens, ends }`, and is fed in slices that stop at its `ends`.
 * Gives each sequence's logits after each slice.
 */
export async function logitsAt(path, sequences, options = {}) {
  const { description } = await openModel(path);
  const pools = { contextLength: 256, kvTokens: 256 * sequences.length, maxSequences: sequences.length };
  const executor = await openExecutor(description, { device: "cpu", threads: 1, ...pools, ...options });
  const rows = sequences.map(() => []);
  try {
    for (let step = 0; sequences.some(({ ends }) => step < ends.length); step++) {
      const slices = sequences.flatMap(({ tokens, ends }, id) => {
        const from = ends[step - 1] ?? 0;
        return step < ends.length ? { id, from, tokens: tokens.slice(from, ends[step]), wantLogits: true } : [];
      });
      // A step takes up to eight prompt slices.
      const perStep = slices.some(({ tokens }) => tokens.length > 1) ? 8 : slices.length;
      while (slices.length > 0) {
        for (const [id, logits] of await executor.run(slices.splice(0, perStep))) rows[id].push(logits.slice());
      }
    }
  } finally {
    await executor.close();
  }
  return rows;
}

/** The logits from which each token of each chat's recorded answer is drawn. */
export function answerLogits(path, chats, options = {}) {
  const sequences = chats.map(({ prompt, tokens }) => ({
    tokens: [...prompt, ...tokens],
    ends: tokens.map((_, i) => prompt.length + i),
  }));
  return logitsAt(path, sequences, options);
}
