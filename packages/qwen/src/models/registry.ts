import { ModelError } from "../errors.ts";
import type { Architecture } from "./architecture.ts";
import { llama } from "./llama.ts";
import { qwen3 } from "./qwen3.ts";
import { qwen35 } from "./qwen35.ts";
import { qwen35moe } from "./qwen35moe.ts";

const ARCHITECTURES: readonly Architecture[] = [qwen35, qwen35moe, qwen3, llama];

function unknown(path: string, name: string): never {
  throw new ModelError(`${path} is a "${name}" model; Luce runs ${ARCHITECTURES.map(({ title }) => title).join(", ")}`);
}

export function architectureNamed(name: string, path: string): Architecture {
  return ARCHITECTURES.find((known) => known.name === name) ?? unknown(path, name);
}

export function architectureOfModelType(type: string, path: string): Architecture {
  return ARCHITECTURES.find(({ modelTypes }) => modelTypes.includes(type)) ?? unknown(path, type);
}
