import type { Vocabulary } from "../formats/vocabulary.ts";
import type { SamplingAdvice, SamplingDefaults } from "./architecture.ts";
import type { ModelDescription } from "./description.ts";

/** All that a model's files say. No weight has been read. */
export interface OpenedModel {
  readonly name: string;
  /** The files that its weights and settings lie in. */
  readonly files: readonly string[];
  readonly description: ModelDescription;
  readonly vocabulary: Vocabulary;
  /** Jinja source. A base model may have none. */
  readonly chatTemplate?: string;
  readonly stopTokens: ReadonlySet<number>;
  /** What the model's files recommend. */
  readonly sampling: Partial<SamplingDefaults>;
  readonly advice: SamplingAdvice;
}
