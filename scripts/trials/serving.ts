// `luce serve` as a process of its own, for the trials in this folder.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

export interface Serving extends Disposable {
  readonly url: string;
  readonly child: ChildProcess;
}

export async function serve(...flags: string[]): Promise<Serving> {
  const cli = join(import.meta.dirname, "../../packages/server/src/cli.ts");
  const words = ["--conditions=luce-source", cli, "serve", "--port", "0", ...flags];
  const child = spawn(process.execPath, words, { stdio: ["ignore", "pipe", "inherit"] });
  const [line] = await once(child.stdout, "data");
  return { url: String(line).trim().split(" ").at(-1)!, child, [Symbol.dispose]: () => void child.kill("SIGKILL") };
}

export function post(url: string, body: unknown, more: Record<string, string> = {}): Promise<Response> {
  const headers = { "content-type": "application/json", ...more };
  return fetch(url, { method: "POST", headers, body: body instanceof Uint8Array ? body : JSON.stringify(body) });
}
