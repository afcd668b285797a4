import { checkDefaults, type RequestDefaults } from "../protocols/defaults.ts";
import { MAX_BODY_BYTES } from "./body.ts";
import type { RequestRecord } from "./request-meter.ts";

export const DEFAULTS = {
  host: "127.0.0.1",
  port: 8080,
  maxQueue: 1024,
  stallSeconds: 120,
  imageFetchSeconds: 10,
  bodyMemory: 128 * 2 ** 20,
  responseMemory: 256 * 2 ** 20,
};

export interface ServerOptions {
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: 8080. Zero takes any free port. */
  port?: number;
  /** If set, every route but /health, /metrics and the page needs `Authorization: Bearer <apiKey>`, or `x-api-key`. */
  apiKey?: string;
  /** Further keys, any of which will do. A stored response can be read only with the key that made it. */
  apiKeys?: readonly string[];
  /** Requests beyond the model's `maxSequences` that may wait. Further ones get a 429. Default: 1024. */
  maxQueue?: number;
  /** A client that takes this long to send its body, or leaves its response unread so long, is cut off. Default: 120. */
  stallSeconds?: number;
  /** Most bytes of the bodies of requests in flight. Further ones get a 429. Default: 128 MiB. At least 32 MiB. */
  bodyMemory?: number;
  /** Most bytes of stored responses. Zero stores none. Default: 256 MiB. */
  responseMemory?: number;
  /** Names besides its own that a server on loopback answers to, such as a reverse proxy's. */
  allowHosts?: readonly string[];
  /** Origins whose pages may call the server, such as "http://localhost:3000", or "*". Default: none. */
  corsOrigins?: readonly string[];
  /** Hosts that images may be fetched from, such as "cdn.example.com" or "10.0.0.5:9000". Default: none. */
  imageHosts?: readonly string[];
  /** How long the images of a request may take to be fetched. Default: 10. */
  imageFetchSeconds?: number;
  /** Sampling, thinking and template variables for requests that give none of their own. */
  defaults?: RequestDefaults;
  /** Is told, in a sentence for a log, the first time that a field is passed over. Default: `console.warn`. */
  onNotice?: (message: string) => void;
  /** Is told of each request when it has ended, but for those of probes and the page. */
  onRequest?: (record: RequestRecord) => void;
}

/** A server's options, checked and with their defaults. */
export type Settings = Required<Omit<ServerOptions, "apiKey" | "onRequest">> & Pick<ServerOptions, "onRequest">;

export function settingsOf(options: ServerOptions): Settings {
  const { host = DEFAULTS.host, port = DEFAULTS.port, allowHosts = [], corsOrigins = [] } = options;
  const { maxQueue = DEFAULTS.maxQueue, stallSeconds = DEFAULTS.stallSeconds } = options;
  const { bodyMemory = DEFAULTS.bodyMemory, responseMemory = DEFAULTS.responseMemory } = options;
  const apiKeys = [options.apiKey ?? [], options.apiKeys ?? []].flat();
  // Node takes an empty host for every interface, and an unset shell variable is all it takes to give one.
  if (host === "") throw new RangeError("the host is empty; give an address, such as 0.0.0.0 for every interface");
  // An empty list of keys would leave the server open.
  if (apiKeys.includes("") || (options.apiKeys && apiKeys.length === 0)) {
    throw new RangeError("the API key is empty; give a key, or leave the option out");
  }
  if (!(maxQueue >= 0)) throw new RangeError(`maxQueue is ${maxQueue}; give a number from 0`);
  if (!(stallSeconds > 0 && stallSeconds <= 86_400)) {
    throw new RangeError(`stallSeconds is ${stallSeconds}; give a number above 0, up to a day`);
  }
  const { imageHosts = [], imageFetchSeconds = DEFAULTS.imageFetchSeconds } = options;
  if (!(Number.isInteger(imageFetchSeconds) && imageFetchSeconds >= 1 && imageFetchSeconds <= 86_400)) {
    throw new RangeError(`imageFetchSeconds is ${imageFetchSeconds}; give a whole number from 1, up to a day`);
  }
  if (!(bodyMemory >= MAX_BODY_BYTES)) {
    throw new RangeError(`bodyMemory is ${bodyMemory}; give at least the ${MAX_BODY_BYTES} bytes of the largest body`);
  }
  if (!(Number.isSafeInteger(responseMemory) && responseMemory >= 0)) {
    throw new RangeError(`responseMemory is ${responseMemory}; give a whole number of bytes from 0`);
  }
  return {
    ...{ host, port, apiKeys, maxQueue, stallSeconds, bodyMemory, responseMemory },
    allowHosts: allowHosts.map(hostnameOf),
    corsOrigins: corsOrigins.map(originOf),
    imageHosts: imageHosts.map(imageHostOf),
    imageFetchSeconds,
    defaults: checkDefaults(options.defaults ?? {}),
    onNotice: options.onNotice ?? ((message) => console.warn(message)),
    onRequest: options.onRequest,
  };
}

function hostnameOf(given: string): string {
  const hostname = URL.parse(given.includes("://") ? given : `http://${given}`)?.hostname;
  if (hostname) return hostname;
  throw new RangeError(`"${given}" is no host's name; give one such as llm.example.com`);
}

/** A name as URLs spell it, with the port if one was given. */
function imageHostOf(given: string): string {
  const [, name, port = ""] = /^(\[[\da-f:.]+\]|[^\s/:@*?#\\]+)(:\d+)?$/i.exec(given) ?? [];
  const hostname = name && URL.parse(`http://${name}`)?.hostname;
  if (hostname) return hostname + port;
  throw new RangeError(`"${given}" is no host; give one such as cdn.example.com or 10.0.0.5:9000, without a scheme`);
}

/** The origin as a browser sends it. `URL.origin` is "null" for the custom schemes of editors and desktop apps. */
function originOf(given: string): string {
  if (given === "*") return given;
  const url = URL.parse(given);
  if (url?.host) return `${url.protocol}//${url.host}`;
  throw new RangeError(`"${given}" is no origin; give one such as http://localhost:3000, or *`);
}
