import type { StageInfo } from "@luce/qwen";

const gibibytes = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(2)} GiB`;

function isPlain({ experts, streamed, roundedBytes, onCpu, dropped }: StageInfo): boolean {
  return !(experts ?? streamed ?? roundedBytes ?? onCpu ?? dropped);
}

/** The placement, as a line for each stage. A model that just runs whole on one device gets none. */
export function placementLines(stages: readonly StageInfo[]): string[] {
  if (stages.length === 1 && isPlain(stages[0]!)) return [];
  return stages.map(({ device, firstLayer, layers, weightBytes, experts, streamed, roundedBytes, onCpu, dropped }) => {
    const cached =
      experts &&
      `, with ${experts.held} of each layer's ${experts.of} experts; the host has all ${gibibytes(experts.hostBytes)} of them`;
    const notes = [
      cached,
      streamed &&
        `; the feed-forward weights of ${streamed.layers} layers, ${gibibytes(streamed.hostBytes)}, are streamed from the host`,
      roundedBytes && `; a copy in 8 bits for prompts takes ${gibibytes(roundedBytes)} of spare memory`,
      onCpu && `; the CPU computes its ${onCpu.join(", ")}`,
      dropped && `; stock operations replace ${dropped.join(", ")}`,
    ];
    return `${device}: layers ${firstLayer} to ${firstLayer + layers - 1}, ${gibibytes(weightBytes)}${notes.filter(Boolean).join("")}`;
  });
}
