// Ollama's store: blobs that are named by their hashes, and manifests that say which belong together.
import { readdir, readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { z } from "zod";

const PROJECTOR = "application/vnd.ollama.image.projector";
const manifest = z.object({
  layers: z.array(z.object({ mediaType: z.string(), digest: z.string().regex(/^sha256:[0-9a-f]{64}$/) })),
});

/** The projector that a manifest puts beside this model, if the path is that of a blob in such a store. */
export async function ollamaProjector(path: string): Promise<string | undefined> {
  const hash = /^sha256-([0-9a-f]{64})$/.exec(basename(path))?.[1];
  if (!hash) return undefined;
  const folder = join(dirname(path), "..", "manifests");
  for (const name of (await readdir(folder, { recursive: true }).catch(() => [])).sort()) {
    // Folders and other programs' files are passed over.
    const layers = await readFile(join(folder, name), "utf8")
      .then((text) => manifest.parse(JSON.parse(text)).layers)
      .catch(() => []);
    const projector = layers.find(({ mediaType }) => mediaType === PROJECTOR);
    if (projector && layers.some(({ digest }) => digest === `sha256:${hash}`))
      return join(dirname(path), projector.digest.replace(":", "-"));
  }
  return undefined;
}
