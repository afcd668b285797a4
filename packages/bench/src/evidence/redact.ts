import { hostname } from "node:os";

const SECRET_NAME = String.raw`[\w-]*(?:key|token|secret|password)|-hft`;
/** `--api-key VALUE`, `--api-key=VALUE` and `HF_TOKEN=VALUE`, but not `--kv-tokens 4096`. */
const SECRET = new RegExp(
  String.raw`(?<=^|[\s'"?&])((?=-)(?:${SECRET_NAME})['"]?\s+(?!-)|(?:${SECRET_NAME})=)('[^']*'|"[^"]*"|[^\s'"]+)`,
  "gi",
);
const URL_AUTHORITY = /(?<=\bhttps?:\/\/)(?:[^\s/]*@)?(\[[^\]]*\]|[^\s/:'"]+)/gi;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/i;

function wholeWord(word: string): RegExp {
  return new RegExp(String.raw`(?<![\w-])${word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?![\w-])`, "g");
}

/** A function that takes secrets and host names out of text, also where a server's error repeats them. */
export function redactor(servers: string[], apiKey: string | undefined): (text: string) => string {
  const found = (pattern: RegExp, group: number): string[] =>
    servers.flatMap((server) => [...server.matchAll(pattern)].map((match) => match[group]!));
  const secrets = [apiKey, ...found(SECRET, 2).map((value) => value.replace(/^['"]|['"]$/g, ""))];
  const hosts = [hostname(), ...found(URL_AUTHORITY, 1)].filter((host) => !LOOPBACK.test(host));
  return (text) => {
    let clean = text.replace(SECRET, "$1<secret>");
    clean = clean.replace(URL_AUTHORITY, (_, host: string) => (LOOPBACK.test(host) ? host : "<host>"));
    for (const secret of secrets) if (secret) clean = clean.replace(wholeWord(secret), "<secret>");
    for (const host of hosts) if (host) clean = clean.replace(wholeWord(host), "<host>");
    return clean;
  };
}
