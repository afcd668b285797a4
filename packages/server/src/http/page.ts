import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import { type Context, Hono } from "hono";
import { etag } from "hono/etag";
import { HttpError } from "../protocols/errors.ts";

/** The libraries' files that the page loads from `/page/vendor/`. Their types are in `page/vendor`. */
const VENDOR = new Map([
  ["marked.js", "marked"],
  ["dompurify.js", "dompurify"],
  ["highlight.js", "@highlightjs/cdn-assets/es/highlight.min.js"],
  ["temml.js", "temml"],
  ["temml.css", "temml/dist/Temml-Local.css"],
  ["Temml.woff2", "temml/dist/Temml.woff2"],
]);

const CONTENT_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".mjs": "text/javascript; charset=utf-8",
  ".woff2": "font/woff2",
};

/** Whatever a model writes, the browser may ask only this server. Temml sets a few styles as attributes. */
const POLICY = [
  "default-src 'self'",
  "img-src data:",
  "style-src-attr 'unsafe-inline'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** The package's entry lies one folder below its root, both in `src` and in `dist`. */
const ownFile = (name: string): URL => new URL(`../page/${name}`, import.meta.resolve("@luce/server"));

async function send(c: Context, file: URL): Promise<Response> {
  const contents = await readFile(file).catch(() => {
    throw new HttpError(404, "unknown_url", `there is no GET ${c.req.path}`);
  });
  return new Response(contents, {
    headers: {
      "content-type": CONTENT_TYPES[extname(file.pathname)]!,
      "content-security-policy": POLICY,
      "x-content-type-options": "nosniff",
      "x-dns-prefetch-control": "off",
      "cache-control": "no-cache",
    },
  });
}

export const isPagePath = (path: string): boolean => path === "/" || path.startsWith("/page/");

/** The page at `/`, and its files under `/page/`. */
export function pageRoutes(): Hono {
  const routes = new Hono().use("/page/*", etag());
  routes.get("/", (c) => send(c, ownFile("index.html")));
  for (const [name, specifier] of VENDOR) {
    routes.get(`/page/vendor/${name}`, (c) => send(c, new URL(import.meta.resolve(specifier))));
  }
  return routes.get("/page/*", (c, next) => {
    // A name has no dot but that of its extension, so it can't leave the folder.
    const name = /^\/page\/((?:[a-z-]+\/)?[a-z-]+\.(?:js|css))$/.exec(c.req.path)?.[1];
    return name ? send(c, ownFile(name)) : next();
  });
}
