import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Token `i` of an answer depends on the prompt alone, so two mocks agree until one is told to part. */
function tokenAt(body, i, partAt) {
  return (JSON.stringify(body.prompt ?? body.messages).length + i + Number(i >= partAt)) % 1000;
}

/**
 * An OpenAI-style server on loopback that records what it is asked. `intercept(body, response, index)` may answer a
 * request itself, by returning true.
 */
export async function startMock(options = {}) {
  const { port = 0, firstMs = 0, gapMs = 0, ids = true, partAt = Infinity, apiKey, intercept } = options;
  const seen = { bodies: [], running: 0, mostRunning: 0 };

  async function stream(body, response) {
    const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    if (body.messages) send({ choices: [{ delta: { role: "assistant" } }] });
    for (let i = 0; i < body.max_tokens; i++) {
      const wait = i === 0 ? firstMs : gapMs;
      if (wait > 0) await sleep(wait);
      const token = tokenAt(body, i, partAt);
      const said = body.messages ? { delta: { content: ` t${token}` } } : { text: ` t${token}` };
      send({ choices: [{ ...said, token_ids: ids ? [token] : undefined }] });
    }
    send({ choices: [{ text: "", finish_reason: "length" }] });
    send({ choices: [], usage: { prompt_tokens: body.prompt?.length ?? 7, completion_tokens: body.max_tokens } });
    response.end("data: [DONE]\n\n");
  }

  const server = createServer(async (request, response) => {
    if (request.url === "/health") return response.end("{}");
    if (apiKey && request.headers.authorization !== `Bearer ${apiKey}`) return response.writeHead(401).end("no key");
    if (request.url === "/v1/models") return response.end('{"data":[{"id":"mock"}]}');
    if (!/^\/v1(\/chat)?\/completions$/.test(request.url)) return response.writeHead(404).end();
    const body = await json(request);
    const index = seen.bodies.push(body) - 1;
    if (await intercept?.(body, response, index)) return;
    seen.mostRunning = Math.max(seen.mostRunning, ++seen.running);
    await stream(body, response);
    seen.running--;
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, seen, close };
}
