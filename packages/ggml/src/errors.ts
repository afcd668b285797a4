/** A call that is wrong in itself: a shape that doesn't fit, an index out of range, a disposed handle. */
export class GraphError extends Error {
  override readonly name = "GraphError";
  readonly code = "invalid_argument";
}

/** A device that is missing, full or lost, or that lacks an operation. */
export class DeviceError extends Error {
  override readonly name = "DeviceError";
  /** A full device can still do smaller work. A lost one does nothing more until the process restarts. */
  readonly kind: "full" | "lost" | "other";
  readonly code: "device_full" | "device_lost" | "device_error";

  constructor(message: string, options: ErrorOptions & { kind?: DeviceError["kind"] } = {}) {
    super(message, options);
    this.kind = options.kind ?? "other";
    this.code = this.kind === "other" ? "device_error" : `device_${this.kind}`;
  }
}

export function ensure(condition: unknown, message: () => string): asserts condition {
  if (!condition) throw new GraphError(message());
}

export function ensureInteger(name: string, value: number, least: number, most: number): void {
  ensure(
    Number.isInteger(value) && value >= least && value <= most,
    () => `${name} is ${value}; it must be a whole number from ${least} to ${most}`,
  );
}
