import { readFile } from "node:fs/promises";

/** The files of the page at `/`, by route. */
export const PAGE_FILES: Record<string, { name: string; type: string }> = {
  "/": { name: "index.html", type: "text/html" },
  "/page/style.css": { name: "style.css", type: "text/css" },
  "/page/api.js": { name: "api.js", type: "text/javascript" },
  "/page/chat.js": { name: "chat.js", type: "text/javascript" },
  "/page/engine.js": { name: "engine.js", type: "text/javascript" },
};

export async function pageFile({ name, type }: { name: string; type: string }): Promise<Response> {
  // The package's entry lies one folder below its root, both in `src` and in `dist`.
  return new Response(await readFile(new URL(`../page/${name}`, import.meta.resolve("@luce/server"))), {
    headers: {
      "content-type": `${type}; charset=utf-8`,
      "content-security-policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
      "cache-control": "no-cache",
    },
  });
}
