import type { StageInfo } from "@luce/qwen";

const gibibytes = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(2)} GiB`;

/** The placement, as a line for each stage. A model that runs whole on one device gets none. */
export function placementLines(stages: readonly StageInfo[]): string[] {
  if (stages.length === 1 && !(stages[0]!.experts ?? stages[0]!.streamed ?? stages[0]!.onCpu ?? stages[0]!.dropped))
    return [];
  return stages.map(({ device, firstLayer, layers, weightBytes, experts, streamed, onCpu, dropped }) => {
    const cached =
      experts &&
      `, with ${experts.held} of each layer's ${experts.of} experts; the host has all ${gibibytes(experts.hostBytes)} of them`;
    const notes = [
      cached,
      streamed &&
        `; the feed-forward weights of ${streamed.layers} layers, ${gibibytes(streamed.hostBytes)}, are streamed from the host`,
      onCpu && `; the CPU computes its ${onCpu.join(", ")}`,
      dropped && `; stock operations replace ${dropped.join(", ")}`,
    ];
    return `${device}: layers ${firstLayer} to ${firstLayer + layers - 1}, ${gibibytes(weightBytes)}${notes.filter(Boolean).join("")}`;
  });
}
