// Parts that the schemas of all request bodies are made of.
import { RequestError } from "@luce/qwen";
import * as z from "zod";

export const tokenCount = z.int().min(1);
export const jsonObject = z.record(z.string(), z.unknown(), { error: "expected an object" });
export const effort = z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]);

/** The sampling fields that have the same names in every protocol. */
export const samplingFields = {
  temperature: z.number().min(0).optional(),
  top_p: z.number().gt(0).max(1).optional(),
  // vLLM's clients say -1 for off.
  top_k: z
    .int()
    .min(-1)
    .transform((count) => Math.max(count, 0))
    .optional(),
  stream: z.boolean().optional(),
};

/** A field with no bearing on the answer. */
export const ignored = z.unknown().optional();

/** A field for a feature that Luce lacks. Clients send these by default, so values that mean "off" are accepted. */
export function unsupported(...off: unknown[]): z.ZodOptional<z.ZodUnknown> {
  const accepted = off.map((value) => JSON.stringify(value));
  const error = `this is not supported; leave it out${off.length > 0 ? ` or send ${accepted[0]}` : ""}`;
  return z
    .unknown()
    .refine((value) => accepted.includes(JSON.stringify(value)), { error })
    .optional();
}

function withoutNulls(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}

export function nullsAbsent<Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema>> {
  return z.preprocess(withoutNulls, schema);
}

/** An object in which null means absent. Unknown fields are refused, since ignoring one could change the answer. */
export function fields<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape, z.core.$strict>>> {
  return nullsAbsent(z.strictObject(shape));
}

/** Like `z.array`, but it stops at the first bad item instead of building an issue for each of a million. */
export function list<Item extends z.ZodType>(item: Item, error = "expected a list"): z.ZodType<z.output<Item>[]> {
  return z.custom<unknown[]>(Array.isArray, { error }).transform((values, context) => {
    const items: z.output<Item>[] = [];
    for (const value of values) {
      const result = item.safeParse(value);
      if (!result.success) {
        const issue = result.error.issues[0]!;
        context.addIssue({ ...issue, path: [items.length, ...issue.path] });
        return z.NEVER;
      }
      items.push(result.data);
    }
    return items;
  });
}

export function nonEmptyList<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return list(item).refine(({ length }) => length > 0, { error: "expected at least one item" });
}

/** A list of content parts. A plain string counts as one part of type `textType`. */
export function parts<Part extends z.ZodType>(textType: string, part: Part): z.ZodType<z.output<Part>[]> {
  return z.preprocess(
    (value) => (typeof value === "string" ? [{ type: textType, text: value }] : value),
    list(part, "expected text or a list of parts"),
  );
}

export const TEXT_ONLY = "this model reads only text, not images, audio or files";

/** Text, or parts of text with one of these types. */
export function textContent(separator: string, ...types: [string, ...string[]]): z.ZodType<string> {
  const part = z.object({ type: z.enum(types, { error: `expected "${types[0]}"; ${TEXT_ONLY}` }), text: z.string() });
  return parts(types[0], part).transform((list) => list.map(({ text }) => text).join(separator));
}

export function checkBody<Body>(body: unknown, schema: z.ZodType<Body>): Body {
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  const issue = error.issues[0]!;
  const unknown = issue.code === "unrecognized_keys";
  const field = z.core.toDotPath(unknown ? [...issue.path, issue.keys[0]!] : issue.path);
  throw new RequestError(
    field,
    `${field || "the body"}: ${unknown ? "this is not a known field; leave it out" : issue.message}`,
  );
}
