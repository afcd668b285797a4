// From a source, as users write it, to an opened model.
import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { LoadOptions, PullOptions } from "../api.ts";
import { ModelError, optionError } from "../errors.ts";
import { disk } from "../formats/files.ts";
import { isFp8 } from "../models/folder.ts";
import { openModel, warn, withFolderTower, withProjector, withTower } from "../models/open.ts";
import type { OpenedModel } from "../models/types.ts";
import { chooseModel, hasSafetensors, modelsIn } from "./choose.ts";
import { ollamaProjector } from "./ollama.ts";
import { cannotQuantize, quantizeFolder } from "./quantize.ts";
import { isSystemError, type Preference, Repository, type Wanted } from "./repository.ts";
import { type HubSettings, hubSettings } from "./settings.ts";
import { SIDE_FILES, type SideFile, sideFilesIn, wantedSideFile } from "./side-files.ts";

export interface OpenedSource {
  /** The local file or folder of the model itself. */
  readonly path: string;
  readonly model: OpenedModel;
  /** The same model with less and less of what nobody asked for, to try in turn if it doesn't load. */
  readonly fallbacks?: readonly { readonly model: OpenedModel; readonly notice: string }[];
}

const FORMS = "give a GGUF file, a safetensors folder, hf:owner/repo or hf:owner/repo:Q4_K_M";

const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

function parseLocal(source: string): { path: string; tag?: string } {
  if (existsSync(source)) return { path: resolve(source) };
  const [, path, tag] = /^(.+):(\w+)$/s.exec(source) ?? [];
  if (path && isFolder(path)) return { path: resolve(path), tag };
  if (path && existsSync(path)) throw new ModelError(`:${tag} applies to a safetensors folder, and ${path} is a file`);
  throw new ModelError(`there is no model at "${source}"; ${FORMS}`, { code: "model_not_found" });
}

function parseRemote(source: string): { repo: string; tag: string | undefined } {
  const [, repo, tag] = /^hf:(\w[\w.-]*\/\w[\w.-]*)(?::(.+))?$/.exec(source) ?? [];
  if (!repo) throw new ModelError(`"${source}" doesn't name a repository; ${FORMS}`, { code: "model_not_found" });
  return { repo, tag };
}

function noSuchModel(repo: string, paths: readonly string[], tag: string | undefined): ModelError {
  const names = modelsIn(paths).map(({ name }) => name);
  const advice = `put the end of one of these names after "hf:${repo}:": ${names.join(", ")}`;
  if (names.length > 0)
    return new ModelError(`${repo} has no ${tag ?? "default"} model; ${advice}`, { code: "model_not_found" });
  if (tag && hasSafetensors(paths)) return cannotQuantize(tag);
  return new ModelError(`${repo} has neither a model's GGUF nor safetensors with a tokenizer.json`, {
    code: "model_not_found",
  });
}

/** One load or pull. */
class Locator {
  readonly #settings: HubSettings = hubSettings(process.env);
  readonly #options: LoadOptions;
  readonly #prefer: Preference;

  constructor(options: LoadOptions, prefer: Preference) {
    this.#options = { ...options, onNotice: options.onNotice ?? warn };
    this.#prefer = prefer;
  }

  /** A folder with a tag stands for its quantised copy. No kernel reads FP8 weights, so those always get one. */
  async converted(path: string, tag: string | undefined): Promise<string> {
    const type = isFolder(path) && (tag ?? ((await isFp8(path)) && "Q8_0"));
    return type ? quantizeFolder(path, type, this.#settings.assetsCache, this.#options) : path;
  }

  async #openLocal(source: string, tag: string | undefined): Promise<OpenedSource> {
    const path = await this.converted(source, tag);
    const { onNotice = warn } = this.#options;
    const model = await openModel(path, { onNotice });
    return { path, model: path === source ? model : await withFolderTower(model, source, onNotice) };
  }

  async #openModel(source: string): Promise<OpenedSource & { repository?: Repository }> {
    if (!source.startsWith("hf:")) {
      const { path, tag } = parseLocal(source);
      return this.#openLocal(path, tag);
    }
    const { repo, tag } = parseRemote(source);
    const repository = new Repository(repo, this.#settings, this.#options);
    const wanted: Wanted<OpenedSource> = {
      choose: (paths) => chooseModel(paths, tag),
      absent: (paths) => noSuchModel(repo, paths, tag),
      check: (path, files) => openModel(path, { files, onNotice() {} }),
      open: (path) => this.#openLocal(path, tag),
    };
    return { ...(await repository.open(wanted, this.#prefer)), repository };
  }

  #withNamed(side: SideFile, model: OpenedModel, source: string): Promise<OpenedModel> {
    if (!String(source).startsWith("hf:")) return side.attach(model, source, disk);
    const { repo, tag } = parseRemote(source);
    const wanted = wantedSideFile(side, model, { repo, tag, anyName: true });
    return new Repository(repo, this.#settings, this.#options).open(wanted, this.#prefer);
  }

  /** Nobody asked for this side file, so no failure of it fails the load, and a cached model doesn't wait for it. */
  async #withExtra(side: SideFile, model: OpenedModel, repository: Repository): Promise<OpenedModel> {
    if (!side.isUseful(model, this.#options) || sideFilesIn(repository.paths, side).length === 0) return model;
    const wanted = wantedSideFile(side, model, { repo: repository.name, anyName: false });
    let reason = "it is not in the cache; pull the model to fetch it";
    try {
      const extended = await (repository.isOnline
        ? repository.open(wanted, "hub first")
        : repository.fromCache(wanted));
      if (extended) return extended;
    } catch (error) {
      if (this.#options.signal?.aborted || !(error instanceof ModelError || isSystemError(error))) throw error;
      reason = (error as Error).message;
    }
    this.#options.onNotice?.(`the ${side.part} of ${repository.name} is left out: ${reason}`);
    return model;
  }

  /** Like a repository's side file, it never fails the load. */
  async #withOllamaProjector(model: OpenedModel, path: string): Promise<OpenedModel> {
    const projector = model.description.tower ? undefined : await ollamaProjector(path);
    if (!projector) return model;
    return withProjector(model, projector, disk).catch((error: unknown) => {
      if (!(error instanceof ModelError)) throw error;
      this.#options.onNotice?.(`the vision projector of ${model.name} is left out: ${error.message}`);
      return model;
    });
  }

  async open(source: string): Promise<OpenedSource> {
    if (this.#options.draft && this.#options.mtp) throw optionError("draft and mtp are both given; a model takes one");
    let { path, model, repository } = await this.#openModel(source);
    for (const side of SIDE_FILES) {
      const named = this.#options[side.option];
      if (named !== undefined && named !== false) model = await this.#withNamed(side, model, named);
    }
    const { mmproj } = this.#options;
    // A model's own tower is an extra too, since it takes memory that nobody asked to give.
    const sightless = (whole: OpenedModel): OpenedModel => (mmproj ? whole : withTower(whole, undefined));
    if (mmproj === false) model = sightless(model);
    if (mmproj === undefined) model = await this.#withOllamaProjector(model, path);
    const fallbacks = [];
    const asked = { model: sightless(model), notice: `the side files of ${model.name} are left out` };
    for (const side of SIDE_FILES) {
      if (!repository || this.#options[side.option] !== undefined) continue;
      const before = model;
      model = await this.#withExtra(side, model, repository);
      if (model !== before && side.option !== "mmproj") fallbacks[0] = asked;
    }
    // The tower goes first, so that it never costs a model its drafts.
    if (sightless(model) !== model)
      fallbacks.unshift({ model: sightless(model), notice: `the vision tower of ${model.name} is left out` });
    return { path, model, fallbacks };
  }
}

/** Reports an abort as its reason, and a failure of the disk as a `ModelError`. */
async function locating<T>(source: string, { signal }: PullOptions, work: () => Promise<T>): Promise<T> {
  if (typeof source !== "string") throw new ModelError(`the model must be named by a string; ${FORMS}`);
  signal?.throwIfAborted();
  try {
    return await work();
  } catch (cause) {
    signal?.throwIfAborted();
    if (!isSystemError(cause)) throw cause;
    const advice = "HF_HOME sets where models are kept";
    throw new ModelError(`can't store ${source}: ${(cause as Error).message}; ${advice}`, { cause });
  }
}

/** Opens a model with its side files, downloading and quantising as needed. What is cached is used as it is. */
export function openSource(source: string, options: LoadOptions): Promise<OpenedSource> {
  return locating(source, options, () => new Locator(options, "cache first").open(source));
}

/** Gives the local file or folder that a source stands for. A file on disk is not opened. */
export function locateModel(source: string, options: PullOptions, prefer: Preference): Promise<string> {
  return locating(source, options, async () => {
    const locator = new Locator(options, prefer);
    if (source.startsWith("hf:")) return (await locator.open(source)).path;
    const { path, tag } = parseLocal(source);
    return locator.converted(path, tag);
  });
}

/**
 * Fetches what `loadModel` needs for a source, and gives a local path that it accepts.
 * A cached model is verified and brought up to date, or kept as it is when the hub can't be reached.
 * `mmproj: false` and `draft: false` leave those side files out.
 */
export function pullModel(
  source: string,
  options: PullOptions & { mmproj?: false; draft?: false } = {},
): Promise<string> {
  return locateModel(source, options, "hub first");
}
