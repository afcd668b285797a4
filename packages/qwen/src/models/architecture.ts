import type { OptionalMetadata } from "../formats/gguf-writer.ts";
import type { ModelConfig, ModelDescription, Weight } from "./description.ts";

/** Settings as a file has them: config.json's text config, or a GGUF's keys without the architecture's prefix. */
export type Keys = Readonly<Record<string, unknown>>;

export type Hyperparameters = Omit<ModelConfig, "architecture">;

export interface SamplingDefaults {
  readonly temperature: number;
  readonly topK: number;
  readonly topP: number;
  readonly minP: number;
  readonly presencePenalty?: number;
}

/** The sampling that an architecture's makers recommend. */
export interface SamplingAdvice {
  /** Applies where the model's own files recommend nothing. */
  readonly usual: SamplingDefaults;
  /** Applies when a request turns thinking off. It overrides the files, whose advice is for thinking. */
  readonly notThinking?: SamplingDefaults;
}

/** All that differs between architectures. The config that it reads says which layers the model has. */
export interface Architecture {
  /** A GGUF's `general.architecture`. */
  readonly name: string;
  /** The values of `model_type` in config.json. */
  readonly modelTypes: readonly string[];
  /** How an error lists it among the supported models. */
  readonly title: string;
  readonly advice: SamplingAdvice;
  /** `path` names the file in errors. */
  configFromGguf(keys: Keys, path: string): Hyperparameters;
  configFromJson(keys: Keys, path: string): Hyperparameters;
  /** The keys that an exported GGUF has besides those of every transformer. */
  configToGguf?(description: ModelDescription): OptionalMetadata;
  /** From Transformers' weight names to Luce's, both without the layer's prefix. `N` stands for an expert's number. */
  readonly weightNames: Readonly<Record<string, string>>;
  /** The same, for those names in a GGUF that are not Luce's. */
  readonly ggufAliases?: Readonly<Record<string, string>>;
  /** Brings a weight from Transformers' conventions to those of `ModelDescription`. */
  importWeight?(name: string, weight: Weight, config: ModelConfig): Weight;
  /** Gives the name and form that llama.cpp expects, where they are not Luce's. */
  exportWeight?(name: string, weight: Weight, config: ModelConfig): [string, Weight];
}
