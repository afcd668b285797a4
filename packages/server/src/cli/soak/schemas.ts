// The schemas of the soak. zod states them and checks the answers, so the check shares no code with the server's.
import * as z from "zod";
import type { Random } from "./random.ts";

/** Enough for the longest answer at a token for each character, with all the white space that a grammar allows. */
export const SCHEMA_TOKENS = 600;

const PROPERTIES: readonly ((random: Random) => z.ZodType)[] = [
  () => z.enum(["red", "green", "blue"]),
  (random) => {
    const least = random(2000) - 1000;
    return z
      .int()
      .min(least)
      .max(least + random(300));
  },
  (random) => z.string().regex(new RegExp(`^[a-f]{${1 + random(4)}}-[0-9]{1,3}$`)),
  () => z.array(z.boolean()).min(1).max(2),
  () => z.strictObject({ done: z.boolean() }).nullable(),
];

/** Each holds its request's number, so an answer that got another request's masks is not valid. */
export function schemaOf(random: Random, number: number): z.ZodType {
  const value = PROPERTIES[random(PROPERTIES.length)]!(random);
  return z.strictObject({ id: z.literal(number), value });
}
