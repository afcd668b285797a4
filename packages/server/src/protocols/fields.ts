// Parts that the schemas of all request bodies are made of. They follow one rule: pass over what has no bearing on the
// answer, do what can be done, and refuse only what would otherwise give a wrong answer.
import { RequestError } from "@luce/qwen";
import * as z from "zod";
import type { Call } from "./call.ts";

const MAX_PASSED_OVER = 64;
const MAX_NAME_LENGTH = 64;

/** Of the body being checked. Zod hands no context to its schemas, but it checks a body synchronously. */
const passedOver = new Set<string>();

let imageHosts: readonly string[] | undefined;

/** For use inside a schema: the hosts that images may come from, or nothing if the model can't see. */
export function imageHostsIfSeeing(): readonly string[] | undefined {
  return imageHosts;
}

/** For use inside a schema: records that the request has something, such as a "field", that is not acted on. */
export function passOver(kind: string, name: string): undefined {
  if (passedOver.size < MAX_PASSED_OVER)
    passedOver.add(`the ${kind} ${JSON.stringify(name.slice(0, MAX_NAME_LENGTH))}`);
}

export function checkBody<Body>(call: Call, schema: z.ZodType<Body>): Body {
  const { json, onPassedOver } = call;
  imageHosts = call.model.info.maxImageTokens ? call.imageHosts : undefined;
  passedOver.clear();
  const { data, error } = schema.safeParse(json);
  if (error) {
    const issue = error.issues[0]!;
    throw fieldError(z.core.toDotPath(issue.path), issue.message);
  }
  for (const what of passedOver) onPassedOver(what);
  return data;
}

export function fieldError(field: string, reason: string): RequestError {
  return new RequestError(field, `${field || "the body"}: ${reason}`);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Is not copied, so it keeps every key in its place, even `__proto__`. */
export const jsonObject = z.custom<Record<string, unknown>>(isObject, { error: "expected an object" });

/** A field that is worth no line in the log: every client sends it, or it comes from Luce's own replies. */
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

const lowerCase = (value: unknown): unknown => (typeof value === "string" ? value.toLowerCase() : value);

/** One of these words, in any letter case. */
export function oneOf<const Word extends string>(words: readonly Word[], error?: string): z.ZodType<Word> {
  return z.preprocess(lowerCase, z.enum(words, { error }));
}

export type FieldsOf<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

/** An object in which null means absent. Unknown fields are passed over. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<FieldsOf<Shape>> {
  return z.preprocess((value) => {
    if (!isObject(value)) return value;
    const known: Record<string, unknown> = {};
    for (const [name, field] of Object.entries(value)) {
      if (field === null) continue;
      if (Object.hasOwn(shape, name)) known[name] = field;
      else passOver("field", name);
    }
    return known;
  }, z.object(shape));
}

/** Checks a value by the schema that `choose` picks for it. Unlike a union's, an error names the field at fault. */
export function chosen<Schema extends z.ZodType>(choose: (value: unknown) => Schema): z.ZodType<z.output<Schema>> {
  return z.unknown().transform((value, context) => {
    const { data, error } = choose(value).safeParse(value);
    if (error) context.addIssue({ ...error.issues[0]! });
    return data as z.output<Schema>;
  });
}

/**
 * An object whose kind is named by its field `key`, in any letter case. A schema in `kinds` gets the other fields. An
 * unknown kind goes whole to `otherwise`, or is refused with that text.
 */
export function variants<Kinds extends Record<string, z.ZodType>, Other = never>(
  key: string,
  kinds: Kinds,
  otherwise: z.ZodType<Other> | string = `expected one of ${Object.keys(kinds).join(", ")}`,
): z.ZodType<z.output<Kinds[keyof Kinds]> | Other> {
  const withoutKey = ({ [key]: _, ...rest }: Record<string, unknown>): object => rest;
  const known = new Map(Object.entries(kinds).map(([kind, schema]) => [kind, z.preprocess(withoutKey, schema)]));
  const other = typeof otherwise === "string" ? z.object({ [key]: z.custom(() => false, otherwise) }) : otherwise;
  const schema = chosen((value) => known.get(lowerCase(Object(value)[key]) as string) ?? other);
  return schema as z.ZodType<z.output<Kinds[keyof Kinds]> | Other>;
}

/** For `variants`: an object of an unknown `type` is passed over. */
export function skipped(kind: string): z.ZodType<undefined> {
  return z.object({ type: z.string() }).transform(({ type }) => passOver(kind, type));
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

/** Gives an object the `type` that it may leave out. */
export function defaultType<Schema extends z.ZodType>(type: string, schema: Schema): z.ZodType<z.output<Schema>> {
  return z.preprocess((value) => (isObject(value) ? { ...value, type: value.type ?? type } : value), schema);
}
