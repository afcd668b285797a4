// Where the image of a content part is, in the forms of all the APIs.

/** An image as a model's message takes it, or why it can't be had. */
export type ImageSource = { readonly data: string } | { readonly refusal: string };

const DATA_URL = /^data:[^,]{0,256};base64,/i;

/** In a message that the server has made, such `data` is a URL that is still to be fetched. Base64 has no colon. */
export const isUrl = (data: unknown): data is string => typeof data === "string" && /^https?:/.test(data);

/** A listed host allows only the port that it names, or else the scheme's own. */
export function mayFetch(url: URL, hosts: readonly string[]): boolean {
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  return isUrl(url.protocol) && (hosts.includes(url.host) || hosts.includes(`${url.hostname}:${port}`));
}

function sourceAt(address: unknown, hosts: readonly string[]): ImageSource {
  if (typeof address !== "string") return { refusal: "the image has no data; send it in base64, or as a data URL" };
  if (DATA_URL.test(address)) return { data: address.replace(DATA_URL, "").replaceAll(":", "") };
  const url = URL.parse(address);
  if (!url || !isUrl(url.protocol)) return { refusal: "an image's URL must be a data URL in base64, or use HTTP" };
  if (mayFetch(url, hosts)) return { data: url.href };
  return { refusal: `this server fetches no images from ${url.host}; send a data URL, or list it with --image-host` };
}

/**
 * Chat has `image_url.url`, Responses `image_url`, Messages `source`, and MCP `data`. A media type is not looked at,
 * since the file's own first bytes tell.
 */
export function imageSourceOf(part: unknown, hosts: readonly string[]): ImageSource {
  const { image_url: linked, source = part } = Object(part);
  const { data, url } = Object(source);
  if (linked) return sourceAt(linked.url ?? linked, hosts);
  return sourceAt(typeof data === "string" && !DATA_URL.test(data) ? `data:;base64,${data}` : (data ?? url), hosts);
}
