// What the soak asks of the folder in which the server kept conversations, once that server has closed.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";

/** The folder has small files besides the conversations, such as the hashes of models. */
const SPARE_BYTES = 2 ** 16;

export async function folderFaults(folder: string, limit = Infinity): Promise<string[]> {
  const files = (await readdir(folder, { recursive: true, withFileTypes: true })).filter((entry) => entry.isFile());
  let bytes = 0;
  for (const { parentPath, name } of files) bytes += (await stat(join(parentPath, name))).size;
  const temporary = files.filter(({ name }) => name.endsWith(".tmp"));
  return [
    ...(bytes > limit + SPARE_BYTES ? [`${folder} holds ${bytes} bytes, over its limit of ${limit}`] : []),
    ...temporary.map(({ name }) => `the temporary file ${name} was left in ${folder}`),
  ];
}
