// The first run downloads 270 MB into the Hugging Face cache.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { callPieces, cue, writeScriptedModel } from "../../packages/qwen/test/support/scripted-model.ts";
import { PRESERVING } from "../../packages/qwen/test/support/templates.ts";

function run(name, { args = [], input = "" } = {}) {
  const program = join(import.meta.dirname, "..", `${name}.ts`);
  return execFileSync(process.execPath, ["--conditions=luce-source", program, ...args], { input, encoding: "utf8" });
}

test("the chat remembers an earlier turn", () => {
  expect(run("chat", { input: "My name is Ada.\nWhat is my name?\n" })).toMatch(/^> .+\n> .*Ada.*\n> $/s);
});

test("the extraction finds each field", () => {
  expect(run("extraction")).toBe("Maria of Lisbon will be 35 next year.\n");
});

test("the batch's answers are in order, and share steps", () => {
  expect(run("batch")).toMatch(/^France: .*Paris.*\nJapan: .*Tokyo.*\nItaly: .*Rome.*\nEgypt: .*Cairo.*\nUp to [2-4] /);
});

test("the agent counts, orders and answers", async () => {
  const thought = (text) => [text, "\n</think>", "\n\n"];
  const scripts = [
    [...thought("Count first."), ...callPieces("count", { part: "nuts" })],
    [...thought("We lack 55."), ...callPieces("order", { part: "nuts", quantity: "55" })],
    [...thought("Done."), "I ordered ", "55 nuts."],
  ];
  // The template cues the next script only if the tool's result is right.
  const cues = `{{ {'45': '${cue(1)}', 'Ordered 55 nuts.': '${cue(2)}'}[messages[-1].content] or '' }}`;
  const model = await writeScriptedModel(scripts, { chatTemplate: cues + PRESERVING });
  expect(run("agent", { args: [model] }).split("\n")).toEqual([
    'count({"part": "nuts"}) → 45',
    'order({"part": "nuts", "quantity": 55}) → Ordered 55 nuts.',
    "I ordered 55 nuts.",
    "In stock: 100 nuts.",
    "",
  ]);
});
