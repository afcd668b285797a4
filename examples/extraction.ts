// A typed object from free text: node examples/extraction.ts [MODEL]
import { extract, loadModel } from "@luce/qwen";
import { z } from "zod";

await using model = await loadModel(process.argv[2] ?? "hf:HuggingFaceTB/SmolLM2-135M-Instruct");

const Person = z.object({ name: z.string(), age: z.int(), city: z.string() });
const text = "Maria is 34 years old and lives in Lisbon.";
const person = await extract(model, Person, text, { temperature: 0, thinking: false, maxTokens: 100 });

console.log(`${person.name} of ${person.city} will be ${person.age + 1} next year.`);
