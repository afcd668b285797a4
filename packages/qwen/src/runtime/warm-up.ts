// Trial runs at load, so that no request meets a program's first run.
import type { Programs, Shape } from "./programs.ts";
import { GREEDY, type Segment } from "./segment.ts";
import { PAGE_SIZE } from "./sizing.ts";

/** A prompt that touches only the first page and the last slot, which lie apart in a shared pool too. */
function dummyPrompt({ tensors }: Programs, length: number): Segment[] {
  const writeSlot = tensors.pools.size.slots - 1;
  const pages = new Array(Math.ceil(length / PAGE_SIZE)).fill(0);
  return [{ id: 0, length, position: 0, pages, writeSlot, tokens: new Array(length).fill(0), draws: [GREEDY] }];
}

export async function warmUpShape(programs: Programs, shape: Shape, maxRows: number): Promise<void> {
  await programs.of(shape).run(dummyPrompt(programs, shape.kind === "mixed" ? Math.min(shape.rows, maxRows) : 1));
}

/** Where each step has a program of its own, a few whole steps show which operations the back end declines. */
export async function warmUpPrompts(programs: Programs, maxRows: number): Promise<void> {
  for (const length of [1, 16, 256]) {
    const segments = dummyPrompt(programs, Math.min(length, maxRows));
    await programs.with(segments, {}, (program) => program.run(segments));
  }
}
