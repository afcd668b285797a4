// The prompt that a request would run. vllm-router asks each replica for it, to find the one that has its beginning.
import type { Model } from "@luce/qwen";
import * as chat from "../openai/chat-request.ts";
import * as responses from "../responses/request.ts";
import { flattenTools } from "../responses/tools.ts";
import { readBody } from "./fields.ts";

export async function renderChat(model: Model, request: Request): Promise<Response> {
  const asked = chat.chatRequestOf(await readBody(request, chat.chatBody));
  return Response.json({ token_ids: await model.tokenizeChat({ ...asked, signal: request.signal }) });
}

export async function renderResponse(model: Model, request: Request): Promise<Response> {
  const body = await readBody(request, responses.responsesBody);
  const asked = responses.chatRequestOf(body, flattenTools(body.tools));
  return Response.json({ token_ids: await model.tokenizeChat({ ...asked, signal: request.signal }) });
}
