// Many questions at once. They share steps: node examples/batch.ts [MODEL]
import { ask, loadModel } from "@luce/qwen";

await using model = await loadModel(process.argv[2] ?? "hf:HuggingFaceTB/SmolLM2-135M-Instruct");

const countries = ["France", "Japan", "Italy", "Egypt"];
const options = { system: "Answer in one sentence.", temperature: 0, thinking: false, maxTokens: 12 };
const answers = await Promise.all(countries.map((name) => ask(model, `What is the capital of ${name}?`, options)));

for (const [index, { text }] of answers.entries()) console.log(`${countries[index]}: ${text}`);
console.log(`Up to ${Math.max(...model.activity().steps.map(({ decodes }) => decodes))} answers shared a step.`);
