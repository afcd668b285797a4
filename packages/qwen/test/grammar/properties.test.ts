// Random schemas under a random model, judged by Ajv. LUCE_SCHEMA_CASES sets how many.
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { afterAll, describe, expect, test } from "vitest";
import { allows, END, maskedModel, seededRandom, writeCall } from "../support/masked-model.ts";
import { randomSchema } from "../support/random-schemas.ts";

const seeds = Array.from({ length: Number(process.env.LUCE_SCHEMA_CASES ?? 60) }, (_, seed) => seed);
const models = { xml: maskedModel("xml"), json: maskedModel("json") };
afterAll(() => Promise.all(Object.values(models).map(({ model }) => model.close())));

const ajv = addFormats(new Ajv({ strict: false, ownProperties: true, validateSchema: false }));
const expectValid = (schema, json) => expect(ajv.validate(schema, JSON.parse(json)), json).toBe(true);

/** Names the seed and the schema of a case that fails. */
async function forEachSchema(options, check) {
  for (const seed of seeds) {
    const made = randomSchema(seededRandom(seed), options);
    await check(made, seed).catch((cause) => {
      throw new Error(`seed ${seed}: ${cause.message}\n${JSON.stringify(made.schema)}`, { cause });
    });
  }
}

test("every finished answer is valid", async () => {
  let finished = 0;
  await forEachSchema({}, async ({ schema }, seed) => {
    const { text, reason } = await models.xml.draw({ format: { schema } }, seed);
    if (reason === "length") return;
    finished++;
    expectValid(schema, text);
  });
  expect(finished).toBeGreaterThan(0.8 * seeds.length);
});

test("every valid value is allowed, in any tokens", async () => {
  await forEachSchema({}, async ({ schema, value }, seed) => {
    const json = JSON.stringify(value());
    expectValid(schema, json);
    expect(await models.xml.replay({ format: { schema } }, json, { seed })).toMatchObject({ text: json });
  });
});

describe.each(["xml", "json"])("with calls in %s", (form) => {
  const requestFor = (parameters) => ({ tools: [{ name: "say", parameters }], toolChoice: { name: "say" } });

  test("every finished call is valid", async () => {
    let finished = 0;
    await forEachSchema({ isObject: true }, async ({ schema }, seed) => {
      const { calls, reason } = await models[form].draw(requestFor(schema), seed);
      if (reason === "length") return;
      finished++;
      expectValid(schema, calls[0].arguments);
    });
    expect(finished).toBeGreaterThan(0.7 * seeds.length);
  });

  test("every valid call is allowed, in any order and any tokens, and arrives valid", async () => {
    await forEachSchema({ isObject: true }, async ({ schema, value }, seed) => {
      const values = Object.fromEntries(Object.entries(value()).toReversed());
      const request = seed % 2 ? requestFor(schema) : { tools: [{ name: "say", parameters: schema, strict: true }] };
      const { calls } = await models[form].replay(request, writeCall(form, "say", values), { seed });
      expect(calls).toHaveLength(1);
      expectValid(schema, calls[0].arguments);
    });
  });
});

test("a look ahead gives the masks that follow, whatever was looked at before, and forced tokens are allowed", async () => {
  let forcedTokens = 0;
  await forEachSchema({}, async ({ schema, value }, seed) => {
    const random = seededRandom(seed);
    let foreseen = [];
    const onMask = async (mask, grammar, rest) => {
      if (foreseen.length > 0) expect(foreseen.shift().allowed.join()).toBe(mask.allowed.join());
      const stray = Array.from({ length: 3 }, () => random(128));
      expect((await grammar.lookAhead(stray)).length > 0).toBe(allows(mask, stray[0]));
      expect(await grammar.lookAhead(mask.forced)).toHaveLength(mask.forced.length);
      forcedTokens += mask.forced.length;
      if (foreseen.length > 0) return;
      const drafts = rest.slice(0, 3);
      foreseen = [...(await grammar.lookAhead(drafts))];
      expect(foreseen).toHaveLength(drafts.filter((token) => token !== END).length);
    };
    await models.xml.replay({ format: { schema } }, JSON.stringify(value()), { seed, onMask });
  });
  expect(forcedTokens).toBeGreaterThan(seeds.length);
});
