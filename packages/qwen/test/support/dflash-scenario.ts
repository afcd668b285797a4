// @ts-nocheck: scripts import this file, and tests need no annotations.
// The tiny DFlash drafts beside their models, and one pass of a draft.
import { DFlashDrafter } from "../../src/drafters/dflash.ts";
import { disk } from "../../src/formats/files.ts";
import { writeGguf } from "../../src/formats/gguf-writer.ts";
import { openModel, withDFlash } from "../../src/models/open.ts";
import { GREEDY } from "../../src/runtime/segment.ts";
import { KvManager } from "../../src/scheduler/kv-manager.ts";
import { sha256 } from "./models.ts";
import { TINY_DRAFTS, tinyDraftTensors, writeTinyDraft } from "./tiny-dflash.ts";
import { expected } from "./tiny-gguf.ts";
import { scratchFolder, writeTinyModel } from "./tiny-models.ts";

export async function openPair(kind, draft = writeTinyDraft(kind)) {
  return withDFlash(await openModel(writeTinyModel(TINY_DRAFTS[kind].target)), draft, disk);
}

/** The GGUF that llama.cpp's converter made of a tiny draft. Its tensors are found by their hashes. */
export async function writeDraftGguf(kind, edit = (_) => {}) {
  const { metadata, tensors } = expected("tiny-dflash")[kind].gguf;
  const all = [...tinyDraftTensors(kind).values()].map(({ values }) => new Uint8Array(values.buffer));
  const byHash = new Map(all.map((bytes) => [sha256(bytes).slice(0, 16), bytes]));
  const weightOf = ({ shape, sha256: hash }) => ({ type: "F32", shape, read: async () => byHash.get(hash) });
  const parts = { metadata, tensors: new Map(tensors.map((tensor) => [tensor.name, weightOf(tensor)])) };
  edit(parts);
  const path = `${scratchFolder()}/dflash-${kind}.gguf`;
  await writeGguf(path, parts.metadata, parts.tensors);
  return path;
}

/**
 * Computes each text but its last token, in two slices, and then drafts for all in one pass. Gives each text's drafts,
 * and the logits of its block's last row.
 */
export async function blockScenario(runner, dflash, texts) {
  const kv = new KvManager(runner);
  for (const [id, text] of texts.entries()) {
    const cut = text.length >> 1;
    await runner.step(kv.place([{ id, position: 0, tokens: text.slice(0, cut), draws: [] }]));
    await runner.step(kv.place([{ id, position: cut, tokens: text.slice(cut, -1), draws: [GREEDY] }]));
  }
  const { blockRows } = dflash;
  kv.ledger.reserve(texts.map(({ length }, id) => ({ id, tokens: length - 1 + blockRows })));
  const requests = texts.map((tokens, id) => ({
    sequence: { id, tokens, ropePositions: () => undefined },
    draws: [GREEDY],
    pages: kv.ledger.pagesOf(id),
    slot: kv.ledger.slotOf(id),
    journalRow: id,
  }));
  const [{ choices, logits }] = await new DFlashDrafter(runner.stages, dflash, {}).runPasses(requests, true);
  const { vocabulary } = runner.config;
  return texts.map((_, id) => ({
    drafts: [...new Float32Array(choices, 4 * (id * blockRows + 1), blockRows - 1)],
    lastLogits: new Float32Array(logits, 4 * vocabulary * ((id + 1) * blockRows - 1), vocabulary),
  }));
}
