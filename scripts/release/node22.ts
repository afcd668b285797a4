// Node 22 has no disposable stacks, so the build puts these in the place of the globals.
import { AsyncDisposableStack as Stack } from "@whatwg-node/disposablestack";

export { DisposableStack } from "@whatwg-node/disposablestack";

export class AsyncDisposableStack extends Stack {
  /** The library's own method gives no promise if it has nothing to wait for. */
  override async disposeAsync(): Promise<void> {
    await super.disposeAsync();
  }
}
