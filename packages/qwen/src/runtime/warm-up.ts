// Trial runs at load, so that no request meets a program's first run.
import type { Programs, Shape } from "./programs.ts";
import { GREEDY, type Segment } from "./segment.ts";
import { PAGE_SIZE } from "./sizing.ts";

/** A prompt that touches only page 0 and slot 0. Nothing reads what it leaves there. */
function dummyPrompt(length: number): Segment[] {
  const pages = new Array(Math.ceil(length / PAGE_SIZE)).fill(0);
  return [{ id: 0, length, position: 0, pages, writeSlot: 0, tokens: new Array(length).fill(0), draws: [GREEDY] }];
}

export async function warmUpShape(programs: Programs, shape: Shape, maxRows: number): Promise<void> {
  await programs.of(shape).run(dummyPrompt(shape.kind === "mixed" ? Math.min(shape.rows, maxRows) : 1));
}

/** Where each step has a program of its own, a few whole steps show which operations the back end declines. */
export async function warmUpPrompts(programs: Programs, maxRows: number): Promise<void> {
  for (const length of [1, 16, 256]) {
    const segments = dummyPrompt(Math.min(length, maxRows));
    await programs.with(segments, {}, (program) => program.run(segments));
  }
}
