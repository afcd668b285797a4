import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export interface HubSettings {
  readonly endpoint: string;
  readonly token: string | undefined;
  readonly offline: boolean;
  /** Downloads, shared with Hugging Face's own tools. */
  readonly hubCache: string;
  /** Files that libraries derive from downloads. */
  readonly assetsCache: string;
}

const folder = (path: string): string => resolve(path.replace(/^~(?=$|[/\\])/, homedir));

/** Reads the variables that Hugging Face's own tools read. */
export function hubSettings(env: NodeJS.ProcessEnv): HubSettings {
  const home = folder(env.HF_HOME || join(env.XDG_CACHE_HOME || "~/.cache", "huggingface"));
  const login = join(home, "token");
  return {
    endpoint: (env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, ""),
    token: (env.HF_TOKEN || (existsSync(login) ? readFileSync(login, "utf8") : "")).trim() || undefined,
    offline: /^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? ""),
    hubCache: folder(env.HF_HUB_CACHE || join(home, "hub")),
    assetsCache: folder(env.HF_ASSETS_CACHE || join(home, "assets")),
  };
}
