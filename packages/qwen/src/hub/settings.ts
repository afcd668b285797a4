import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export interface HubSettings {
  readonly endpoint: string;
  readonly token: string | undefined;
  readonly offline: boolean;
  /** Present if a proxy applies. An empty string stands for none. */
  readonly proxies: { readonly httpProxy: string; readonly httpsProxy: string; readonly noProxy: string } | undefined;
  /** Downloads, shared with Hugging Face's own tools. */
  readonly hubCache: string;
  /** Files that libraries derive from downloads. */
  readonly assetsCache: string;
}

/** A cache that several users share may hold a token that only one of them can read. */
function storedToken(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** As in Python, a name may have any case, and the lower-case one wins. */
function proxies(env: NodeJS.ProcessEnv, endpoint: string): HubSettings["proxies"] {
  const variable = (name: string): string =>
    env[name] ?? Object.entries(env).find(([key, value]) => value && key.toLowerCase() === name)?.[1] ?? "";
  const proxyFor = (scheme: string): string => {
    const proxy = variable(`${scheme}_proxy`) || variable("all_proxy");
    return !proxy || proxy.includes("://") ? proxy : `http://${proxy}`;
  };
  // undici would also send HTTPS through a proxy that is only meant for HTTP.
  const httpProxy = endpoint.startsWith("http:") ? proxyFor("http") : "";
  const httpsProxy = proxyFor("https");
  const noProxy = variable("no_proxy");
  const noneApplies = !(httpProxy || httpsProxy) || noProxy.split(",").some((host) => host.trim() === "*");
  return noneApplies ? undefined : { httpProxy, httpsProxy, noProxy };
}

/** Reads the variables that Hugging Face's own tools read. */
export function hubSettings(env: NodeJS.ProcessEnv): HubSettings {
  const expanded = (path: string): string =>
    resolve(path.replace(/^~(?=$|[/\\])/, homedir).replace(/\$(\w+)|\$\{(\w+)\}/g, (all, a, b) => env[a ?? b] ?? all));
  const home = expanded(env.HF_HOME || join(env.XDG_CACHE_HOME || "~/.cache", "huggingface"));
  const endpoint = (env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  const tokenPath = expanded(env.HF_TOKEN_PATH || join(home, "token"));
  return {
    endpoint,
    token: (env.HF_TOKEN || env.HUGGING_FACE_HUB_TOKEN || storedToken(tokenPath)).trim() || undefined,
    offline: /^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? ""),
    proxies: proxies(env, endpoint),
    hubCache: expanded(env.HF_HUB_CACHE || join(home, "hub")),
    assetsCache: expanded(env.HF_ASSETS_CACHE || join(home, "assets")),
  };
}
