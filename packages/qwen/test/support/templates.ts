// @ts-nocheck: scripts import this file, and tests need no annotations.
// Qwen's own chat templates, from the pinned llama.cpp.
import { readFileSync } from "node:fs";
import { join } from "node:path";

const read = (name) =>
  readFileSync(join(import.meta.dirname, "../../../../vendor/llama.cpp/models/templates", name), "utf8");

export const QWEN3 = read("Qwen-Qwen3-0.6B.jinja");
export const QWEN35 = read("Qwen3.5-4B.jinja");
/** With the switch that Qwen3.6 adds. */
export const PRESERVING = QWEN35.replace("if loop.index0 > ns.last", "if preserve_thinking or loop.index0 > ns.last");
