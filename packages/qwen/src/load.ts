import { DeviceError } from "@luce/ggml";
import type { LoadOptions, Model } from "./api.ts";
import { ModelError } from "./errors.ts";
import { checkTemplate } from "./frontend/chat/template.ts";
import { Grammars } from "./frontend/grammar/grammars.ts";
import { TextModel } from "./frontend/model.ts";
import { warnOfUnknownLoadOptions } from "./frontend/request/unknown-options.ts";
import { Tokenizer } from "./frontend/text/tokenizer.ts";
import { openSource } from "./hub/locate.ts";
import { warn } from "./models/open.ts";
import type { OpenedModel } from "./models/types.ts";
import { startEngine } from "./scheduler/start.ts";

async function start(stored: OpenedModel, options: LoadOptions, withoutExtras?: OpenedModel): Promise<Model> {
  warnOfUnknownLoadOptions(options);
  const opened = {
    ...stored,
    name: options.name ?? stored.name,
    chatTemplate: options.chatTemplate ?? stored.chatTemplate,
  };
  let text: { tokenizer: Tokenizer; grammars: Grammars } | undefined;
  const engine = await startEngine(opened.description, {
    ...options,
    files: opened.files,
    asked: withoutExtras?.description,
    whileUploading() {
      const tokenizer = new Tokenizer(opened.vocabulary);
      text = { tokenizer, grammars: new Grammars(opened, tokenizer) };
    },
    onProgress: (doneBytes: number, totalBytes: number) =>
      options.onProgress?.({ stage: "load", name: opened.name, doneBytes, totalBytes }),
  });
  return new TextModel(opened, text!.tokenizer, engine, text!.grammars);
}

/**
 * Loads a GGUF file, a Hugging Face folder or `hf:owner/repo`, the last two with an optional suffix such as `:Q8_0`.
 * A model that is already in the cache is used without asking the hub.
 */
export async function loadModel(source: string, options: LoadOptions = {}): Promise<Model> {
  if (options.chatTemplate !== undefined) checkTemplate(options.chatTemplate);
  const { model, fallbacks = [] } = await openSource(source, options);
  let attempt = model;
  for (const fallback of fallbacks) {
    try {
      return await start(attempt, options, fallbacks.at(-1)!.model);
    } catch (error) {
      const mayLackMemory = error instanceof ModelError || (error instanceof DeviceError && error.kind === "full");
      if (!mayLackMemory) throw error;
      (options.onNotice ?? warn)(`${fallback.notice}: ${error.message}`);
      attempt = fallback.model;
    }
  }
  return start(attempt, options);
}
