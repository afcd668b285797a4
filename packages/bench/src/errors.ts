/** A problem with the caller's input or with a server under test. The message is meant for the user. */
export class BenchError extends Error {
  override name = "BenchError";
}
