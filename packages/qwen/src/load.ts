import type { LoadOptions, Model } from "./api.ts";
import { checkTemplate } from "./frontend/chat/template.ts";
import { TextModel } from "./frontend/model.ts";
import { Tokenizer } from "./frontend/text/tokenizer.ts";
import { locateModel } from "./hub/locate.ts";
import { openModel } from "./models/open.ts";
import { startEngine } from "./scheduler/start.ts";

/**
 * Loads a GGUF file, a Hugging Face folder or `hf:owner/repo`, the last two with an optional suffix such as `:Q8_0`.
 * A model that is already in the cache is used without asking the hub.
 */
export async function loadModel(source: string, options: LoadOptions = {}): Promise<Model> {
  if (options.chatTemplate !== undefined) checkTemplate(options.chatTemplate);
  const stored = await openModel(await locateModel(source, options, "cache first"), options);
  const opened = {
    ...stored,
    name: options.name ?? stored.name,
    chatTemplate: options.chatTemplate ?? stored.chatTemplate,
  };
  const tokenizer = new Tokenizer(opened.vocabulary);
  const engine = await startEngine(opened.description, {
    ...options,
    onProgress: (doneBytes: number, totalBytes: number) =>
      options.onProgress?.({ stage: "load", name: opened.name, doneBytes, totalBytes }),
  });
  return new TextModel(opened, tokenizer, engine);
}
