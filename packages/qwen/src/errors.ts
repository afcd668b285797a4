/** A model that can't be found, read or run. */
export class ModelError extends Error {
  override readonly name = "ModelError";
}

/** A request that can't be served as it is. No other request is affected. */
export class RequestError extends Error {
  override readonly name = "RequestError";
  /** The field at fault, as the request spells it. */
  readonly field: string;

  constructor(field: string, message: string) {
    super(message);
    this.field = field;
  }
}
