// Access control: the API key, and on loopback a check of the Host and Origin headers.
import { createHash, timingSafeEqual } from "node:crypto";
import { BlockList, isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import { HttpError } from "../protocols/errors.ts";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

export function isLoopback(host: string): boolean {
  const address = host.replace(/^\[(.*)\]$/, "$1");
  const family = isIP(address);
  return family ? LOOPBACK.check(address, family === 4 ? "ipv4" : "ipv6") : /(^|\.)localhost\.?$/.test(host);
}

/**
 * A browser lets any page post to loopback, and read the answers if the page's name resolves there (DNS rebinding). So
 * the Host must be loopback or allowed, and an Origin must be the server's own page or an allowed one.
 */
export function checkHostAndOrigin(hosts: readonly string[], origins: readonly string[]): MiddlewareHandler {
  return (c, next) => {
    const { host, hostname } = new URL(c.req.url);
    if (!isLoopback(hostname) && !hosts.includes(hostname)) {
      throw new HttpError(403, "foreign_host", `the Host ${hostname} is not this machine; add it with --allow-host`);
    }
    const origin = c.req.header("origin");
    if (origin === undefined || origins.includes("*") || origins.includes(origin)) return next();
    const page = URL.parse(origin);
    if (page && (page.host === host || hosts.includes(page.hostname))) return next();
    throw new HttpError(403, "foreign_origin", `pages from ${origin} may not ask; add it with --cors-origin`);
  };
}

/** Sets `owner` to the place of the request's key in `apiKeys`. */
export function requireKey(apiKeys: readonly string[]): MiddlewareHandler {
  // Digests have one length, so the comparison takes the same time whatever is offered.
  const digest = (text = ""): Buffer => createHash("sha256").update(text).digest();
  const expected = apiKeys.map((key) => digest(key));
  return (c, next) => {
    const offered = [/^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1], c.req.header("x-api-key")];
    const owner = offered
      .map((key) => digest(key))
      .map((given) => expected.findIndex((known) => timingSafeEqual(given, known)))
      .find((place) => place >= 0);
    if (owner === undefined) {
      throw new HttpError(
        401,
        "invalid_api_key",
        'the API key is missing or wrong; send "Authorization: Bearer <key>"',
      );
    }
    c.set("owner", owner);
    return next();
  };
}
