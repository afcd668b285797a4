/** A schema that is malformed, or too complex to follow. */
export class SchemaError extends Error {
  override readonly name = "SchemaError";
}
