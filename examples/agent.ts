// A model that calls functions until it can answer: node examples/agent.ts MODEL
import { Conversation, defineTool, loadModel } from "@luce/qwen";
import { z } from "zod";

const stock = { bolts: 120, nuts: 45 };
const part = z.enum(["bolts", "nuts"]);

const count = defineTool({
  name: "count",
  description: "Gives how many of a part are in stock.",
  parameters: z.object({ part }),
  run: ({ part }) => stock[part],
});

const order = defineTool({
  name: "order",
  description: "Orders more of a part.",
  parameters: z.object({ part, quantity: z.int().positive() }),
  run({ part, quantity }) {
    stock[part] += quantity;
    return `Ordered ${quantity} ${part}.`;
  },
});

// SmolLM2, which the other examples take by default, can't call tools.
const source = process.argv[2];
if (!source) throw new Error("give a model that calls tools, such as a GGUF of Qwen3.5");
await using model = await loadModel(source);
const agent = new Conversation(model, { tools: [count, order], maxRounds: 5 });

for await (const event of agent.stream("Order enough nuts that we have 100.")) {
  if (event.type === "text") process.stdout.write(event.text);
  if (event.type === "toolResult") console.log(`${event.call.name}(${event.call.arguments}) → ${event.content}`);
}
console.log(`\nIn stock: ${stock.nuts} nuts.`);
