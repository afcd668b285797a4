import { expect, test } from "vitest";
import { clientOf, serveFake } from "./fake-model.ts";

const user = (content) => ({ role: "user", content });
const said = (content) => ({ role: "assistant", content });
const reference = ({ output }) => ({ type: "item_reference", id: output[0].id });
const DROPPED = { status: 400, code: "previous_response_not_found", param: "previous_response_id" };

test("a response goes on from the ones before it, without their instructions", async () => {
  const { client, model } = await serveFake();
  const first = await client.responses.create({ input: "say 1", instructions: "Be brief." });
  const second = await client.responses.stream({ input: "say 2", previous_response_id: first.id }).finalResponse();
  await client.responses.create({ input: "say 3", previous_response_id: second.id });
  expect(second).toMatchObject({ store: true, previous_response_id: first.id });
  expect(model.requests[2].messages).toEqual([user("say 1"), said("1"), user("say 2"), said("2"), user("say 3")]);
});

test("a response can be read until it is deleted, and its items go with it", async () => {
  const { client, model } = await serveFake();
  const made = await client.responses.create({ input: "say 1" });
  expect(await client.responses.retrieve(made.id)).toEqual(made);
  const referring = () => client.responses.create({ input: [reference(made), { id: made.output[0].id }, user("a")] });
  await referring();
  expect(model.requests[1].messages).toEqual([said("1\n\n1"), user("a")]);

  await client.responses.delete(made.id);
  await expect(client.responses.retrieve(made.id)).rejects.toThrow(`404 Response with id '${made.id}' not found.`);
  await expect(referring()).rejects.toThrow(`404 Item with id '${made.output[0].id}' not found.`);
  await expect(client.responses.create({ input: "a", previous_response_id: made.id })).rejects.toMatchObject(DROPPED);
});

test.each([
  [{ store: false }, {}],
  [{}, { responseMemory: 0 }],
])("nothing is stored for a request with %j on a server with %j", async (fields, options) => {
  const { client } = await serveFake(options);
  const { id } = await client.responses.create({ input: "a", ...fields });
  await expect(client.responses.retrieve(id)).rejects.toMatchObject({ status: 404 });
});

test("only the key that made a response can use it", async () => {
  const { server, client } = await serveFake({ apiKey: "mine", apiKeys: ["theirs"] });
  const made = await client.responses.create({ input: "a" });
  const other = clientOf(server.url, "theirs").responses;
  await expect(other.retrieve(made.id)).rejects.toMatchObject({ status: 404 });
  await expect(other.delete(made.id)).rejects.toMatchObject({ status: 404 });
  await expect(other.create({ input: [reference(made)] })).rejects.toMatchObject({ status: 404 });
  await expect(other.create({ input: "a", previous_response_id: made.id })).rejects.toMatchObject(DROPPED);
  expect((await client.responses.retrieve(made.id)).id).toBe(made.id);
});

test("a full store drops what was used longest ago", async () => {
  const { client } = await serveFake({ responseMemory: 100_000 });
  const first = await client.responses.create({ input: "a" });
  let last = first;
  for (let turn = 0; turn < 10; turn++)
    last = await client.responses.create({ input: [reference(first), user("a".repeat(10_000))] });
  await expect(client.responses.create({ input: "a", previous_response_id: first.id })).rejects.toMatchObject(DROPPED);
  expect((await client.responses.retrieve(last.id)).id).toBe(last.id);
});

test("a client that stops a stream can still refer to what it got", async () => {
  const { client, model } = await serveFake();
  let id = "";
  for await (const event of await client.responses.create({ input: "hang", stream: true })) {
    id = event.item_id;
    if (event.delta) break;
  }
  await expect.poll(() => model.running).toBe(0);
  await client.responses.create({ input: [{ type: "item_reference", id }, user("a")] });
  expect(model.requests[1].messages).toEqual([said("Hi"), user("a")]);
});

test("references can't multiply an item past the size of a body", async () => {
  const { client } = await serveFake();
  const made = await client.responses.create({ input: "a", ignore_eos: true, max_output_tokens: 4000 });
  await expect(client.responses.create({ input: Array(8000).fill(reference(made)) })).rejects.toMatchObject({
    status: 413,
  });
});
