// Fetches the images that a request names by URL, from the hosts that the operator has listed.
import { type ChatRequest, type Message, type MessageImage, type Model, RequestError } from "@luce/qwen";
import { HttpError } from "../protocols/errors.ts";
import { isUrl, mayFetch } from "../protocols/images.ts";

/** These limits are for all of a request's URLs together. */
const MAX_FETCHED_BYTES = 32 * 2 ** 20;
const MAX_URLS = 256;
const MAX_REDIRECTS = 4;

export interface FetchSettings {
  readonly hosts: readonly string[];
  readonly seconds: number;
  /** Is given the bytes fetched so far, and throws if the server has no room for them. */
  hold(bytes: number): void;
}

/** Redirects are followed by hand, so that each one's host is checked before it is asked. */
async function responseFrom(address: string, hosts: readonly string[], signal: AbortSignal): Promise<Response> {
  let url = new URL(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (!mayFetch(url, hosts)) throw new Error(`it leads to ${url.host || url.protocol}, which is not a listed host`);
    const response = await fetch(url, { redirect: "manual", signal });
    if (response.ok) return response;
    await response.body?.cancel();
    const location = response.status < 400 && response.headers.get("location");
    if (!location) throw new Error(`${url.host} answered ${response.status}`);
    url = new URL(location, url);
  }
  throw new Error(`it has more than ${MAX_REDIRECTS} redirects`);
}

async function withImagesFetched(request: ChatRequest, { hosts, seconds, hold }: FetchSettings): Promise<ChatRequest> {
  const imagesOf = (message: Message): readonly MessageImage[] => ("images" in message && message.images) || [];
  const all = request.messages.flatMap(imagesOf).map(({ data }) => data);
  const urls = new Set(all.filter(isUrl));
  if (urls.size === 0) return request;
  if (urls.size > MAX_URLS)
    throw new RequestError("messages", `the request has ${urls.size} images; send at most ${MAX_URLS}`);
  const deadline = AbortSignal.timeout(1000 * seconds);
  const signal = AbortSignal.any([deadline, ...(request.signal ? [request.signal] : [])]);
  const files = new Map<unknown, Uint8Array>();
  let bytes = 0;
  for (const url of urls) {
    try {
      const chunks: Uint8Array[] = [];
      for await (const chunk of (await responseFrom(url, hosts, signal)).body ?? []) {
        bytes += chunk.length;
        if (bytes > MAX_FETCHED_BYTES) throw new Error(`a request may fetch ${MAX_FETCHED_BYTES / 2 ** 20} MiB in all`);
        hold(bytes);
        chunks.push(chunk);
      }
      files.set(url, Buffer.concat(chunks));
    } catch (error) {
      if (error instanceof HttpError || request.signal?.aborted) throw error;
      const reason = deadline.aborted ? `a request's images must arrive within ${seconds} s` : (error as Error).message;
      throw new RequestError("messages", `image ${all.indexOf(url) + 1} of ${all.length} can't be fetched: ${reason}`);
    }
  }
  const messages = request.messages.map((message) => {
    const images = imagesOf(message).map((image) => ({ ...image, data: files.get(image.data) ?? image.data }));
    return images.length > 0 ? { ...message, images } : message;
  });
  return { ...request, messages };
}

/** The two methods of a model that take messages, with the images at URLs fetched first. */
export function fetchingImages(model: Model, settings: FetchSettings): Pick<Model, "chat" | "tokenizeChat"> {
  return {
    async *chat(request) {
      yield* model.chat(await withImagesFetched(request, settings));
    },
    tokenizeChat: async (request) => model.tokenizeChat(await withImagesFetched(request, settings)),
  };
}
