// Puts a runner, its drafters and an engine together.
import type { Device } from "@luce/ggml";
import type { EngineInfo, LoadOptions, StageInfo } from "../api.ts";
import { draftersFor, withDraftModel } from "../drafters/registry.ts";
import type { ModelDescription } from "../models/description.ts";
import { warn } from "../models/open.ts";
import { imageBudget } from "../models/vision-sizing.ts";
import type { ServedModel } from "../runtime/draft-model.ts";
import { encoderBytes, ImageEncoder } from "../runtime/image-encoder.ts";
import { isCpu } from "../runtime/memory.ts";
import { openRunner, type RunnerOptions } from "../runtime/open.ts";
import type { Runner } from "../runtime/runner.ts";
import { describeSlowPaths } from "../runtime/slow-paths.ts";
import { openCacheFolder } from "./archive/disk-store.ts";
import { type ArchiveOptions, openArchive } from "./archive/open.ts";
import { Engine } from "./engine.ts";
import { ExpertUpkeep, expertCachesOf } from "./expert-upkeep.ts";
import { pacerFor } from "./pacer.ts";
import type { TokenEngine } from "./request.ts";
import { Trace } from "./trace.ts";

interface StartOptions extends RunnerOptions, ArchiveOptions, Pick<LoadOptions, "mmproj"> {
  /** The model without the side files that nobody asked for. */
  readonly asked?: ModelDescription | undefined;
}

export async function describeRunner({ stages, sizes }: Runner): Promise<Omit<EngineInfo, "drafts">> {
  const infos: StageInfo[] = [];
  for (const { info, device } of stages) {
    const onCpu = await device.declined();
    infos.push({ ...info, ...(onCpu.length > 0 && { onCpu }) });
  }
  const { journalRows: _rows, shared: _shared, ...pools } = sizes;
  return { device: infos.map(({ device }) => device).join(","), ...pools, stages: infos };
}

export async function startEngine(description: ModelDescription, options: StartOptions = {}): Promise<TokenEngine> {
  const { prefixCache = true, speculation = true, pipeline } = options;
  await using opened = new AsyncDisposableStack();
  const trace = options.trace === undefined ? undefined : await Trace.open(options.trace);
  opened.defer(() => trace?.close());
  const folder = prefixCache && options.cacheDir !== undefined ? await openCacheFolder(options.cacheDir) : undefined;
  const model: ServedModel = speculation ? withDraftModel(description, options.asked) : description;
  const { tower } = description;
  const maxImageTokens = imageBudget(options.maxImageTokens);
  const reserve = tower && {
    bytes: (device: Device, arena: number) => encoderBytes(device, tower, maxImageTokens, arena, options.memory),
    required: Boolean(options.mmproj),
  };
  const runner = opened.use(await openRunner(model, { ...options, prefixCache, speculation, reserve }));
  const encoder = tower && ImageEncoder.beside(runner, tower, options.memory);
  for (const line of await describeSlowPaths(runner.stages, runner.model, options)) options.onNotice?.(line);
  const drafting = await draftersFor(runner, description, options.onNotice ?? warn);
  const expertCaches = expertCachesOf(runner);
  // Filling a cache again forgets which experts the timed steps picked.
  if (drafting) await Promise.all(expertCaches.map((cache) => cache.fill()));
  const engine = new Engine(runner, {
    pacer: pacerFor(runner.stages, options.planner),
    pipeline,
    prefixCache,
    archive: prefixCache ? await openArchive(runner, folder, options, opened) : undefined,
    // A CPU has no idle time to fill: the threads that make masks take their cores from the step.
    overlapMasks: !isCpu(runner.stages[0]!.device),
    speculation: drafting,
    experts: expertCaches.length > 0 ? new ExpertUpkeep(expertCaches) : undefined,
    trace,
  });
  opened.defer(() => engine.stop());
  const info = { ...(await describeRunner(runner)), drafts: drafting?.names ?? [] };
  const owned = opened.move();
  let closing: Promise<void> | undefined;
  return {
    info,
    vision: encoder && { maxImageTokens, encode: (image, isWanted) => encoder.encode(image, isWanted) },
    lost: engine.lost,
    generate: (request) => engine.generate(request),
    activity: () => engine.activity(),
    audit: () => engine.audit(),
    close: () => (closing ??= owned.disposeAsync()),
  };
}
