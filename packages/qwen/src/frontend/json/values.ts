export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** Checks the nesting depth and the number of values. It stops at the first excess, so it ends on a cyclic value too. */
export function isWithin(root: unknown, depth: number, values: number): boolean {
  let left = values;
  const fits = (value: unknown, levels: number): boolean => {
    if (--left < 0) return false;
    if (typeof value !== "object" || value === null) return true;
    return levels > 0 && Object.values(value).every((inner) => fits(inner, levels - 1));
  };
  return fits(root, depth);
}
