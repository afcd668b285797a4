// What `luce serve` writes to stderr while it serves.
import type { RequestRecord } from "../../http/request-meter.ts";
import type { PromptProgress } from "./prompt-progress.ts";

export type LogFormat = "text" | "json" | "none";

export interface ServerLog {
  request(record: RequestRecord): void;
  prompt(progress: PromptProgress): void;
  notice(message: string): void;
}

/** The version of the JSON lines. */
const VERSION = 1;

function requestLine(record: RequestRecord): string {
  const { promptTokens, cachedTokens, completionTokens, firstTokenSeconds, tokensPerSecond, error } = record;
  const cached = cachedTokens === undefined ? "" : ` (${cachedTokens} cached)`;
  const facts = [
    promptTokens !== undefined && `${promptTokens} tokens read${cached}, ${completionTokens} written`,
    firstTokenSeconds !== undefined && `first after ${firstTokenSeconds.toFixed(2)} s`,
    tokensPerSecond !== undefined && `${tokensPerSecond.toFixed(1)} tokens/s`,
    error && `failed: ${error}`,
  ];
  const head = `${record.method} ${record.route} ${record.status} in ${record.seconds.toFixed(2)} s`;
  return [head, ...facts].filter(Boolean).join(", ");
}

const rounded = (_key: string, value: unknown): unknown => (typeof value === "number" ? +value.toFixed(3) : value);

/** "none" leaves only the notices. */
export function serverLog(format: LogFormat): ServerLog {
  const write = (type: string, facts: object, line: string): void => {
    const time = new Date().toISOString();
    if (format === "json") console.error(JSON.stringify({ version: VERSION, time, type, ...facts }, rounded));
    // A client chooses the names of fields, which must not be able to start a line or move the cursor.
    else if (format === "text" || type === "notice") console.error(`${time} ${line.replace(/\p{Cc}/gu, " ")}`);
  };
  return {
    request: (record) => write("request", record, requestLine(record)),
    prompt: ({ id, tokens, tokensPerSecond }) => {
      const line = `prompt ${id}: ${tokens} tokens computed so far, ${Math.round(tokensPerSecond)} tokens/s`;
      write("prompt", { id, tokens, tokensPerSecond }, line);
    },
    notice: (message) => write("notice", { message }, `note: ${message}`),
  };
}
