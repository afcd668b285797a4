import { byId, call, element } from "./api.js";

/** @typedef {{ role: string, content: string, reasoning_content?: string }} Message */

/** @type {Message[]} */
let history = [];
/** @type {AbortController | undefined} */
let running;

/**
 * @param {Response} response
 * @returns {AsyncGenerator<any>}
 */
async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice("data: ".length));
  }
}

/**
 * @param {Message[]} messages
 * @param {Message} answer Filled in as it comes.
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
async function stream(messages, answer, signal) {
  const [thought, text, note] = [element("div", {}), element("div", {}), element("small", {}, "Waiting…")];
  const details = element("details", { hidden: true, open: true }, element("summary", {}, "Reasoning"), thought);
  const turns = byId("turns");
  turns.append(element("article", { className: "assistant" }, details, text, note));
  turns.scrollTop = turns.scrollHeight;
  const request = {
    messages,
    stream: true,
    stream_options: { include_usage: true },
    enable_thinking: byId("think").checked,
  };
  try {
    const response = await call("v1/chat/completions", { method: "POST", body: JSON.stringify(request), signal });
    for await (const { error, choices, usage } of chunksOf(response)) {
      if (error) throw new Error(error.message);
      const following = turns.scrollHeight - turns.scrollTop - turns.clientHeight < 40;
      const { content, reasoning_content } = choices[0]?.delta ?? {};
      answer.content += content ?? "";
      answer.reasoning_content += reasoning_content ?? "";
      if (content) text.append(content);
      if (reasoning_content) thought.append(reasoning_content);
      details.hidden = !answer.reasoning_content;
      note.textContent = usage
        ? `${usage.prompt_tokens} prompt tokens, ${usage.prompt_tokens_details.cached_tokens} cached; ${usage.completion_tokens} written`
        : "";
      if (following) turns.scrollTop = turns.scrollHeight;
    }
  } catch (error) {
    note.textContent = signal.aborted ? "Stopped" : error.message;
    note.classList.toggle("error", !signal.aborted);
  }
}

byId("ask").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return;
  const question = { role: "user", content: byId("question").value };
  const answer = { role: "assistant", content: "", reasoning_content: "" };
  const messages = history;
  byId("question").value = "";
  byId("turns").append(element("article", { className: "user" }, question.content));
  running = new AbortController();
  [byId("send").hidden, byId("stop").hidden] = [true, false];
  await stream([...messages, question], answer, running.signal);
  [byId("send").hidden, byId("stop").hidden] = [false, true];
  running = undefined;
  // A question that got nothing goes back into the box, to be sent again.
  if (answer.content || answer.reasoning_content) messages.push(question, answer);
  else byId("question").value ||= question.content;
});

byId("question").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("ask").requestSubmit();
});

byId("stop").addEventListener("click", () => running?.abort());

byId("clear").addEventListener("click", () => {
  running?.abort();
  history = [];
  byId("turns").replaceChildren();
});
