// A chat in the terminal that streams its answers and remembers what was said: node examples/chat.ts [MODEL]
import { createInterface } from "node:readline";
import { Conversation, loadModel } from "@luce/qwen";

await using model = await loadModel(process.argv[2] ?? "hf:HuggingFaceTB/SmolLM2-135M-Instruct");
const chat = new Conversation(model, {
  system: "Answer in one sentence.",
  temperature: 0,
  thinking: false,
  maxTokens: 100,
});

process.stdout.write("> ");
for await (const line of createInterface({ input: process.stdin })) {
  for await (const event of chat.stream(line)) {
    if (event.type === "text") process.stdout.write(event.text);
  }
  process.stdout.write("\n> ");
}
