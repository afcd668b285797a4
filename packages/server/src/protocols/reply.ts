/** A stream of server-sent events, before they are framed. */
export interface StreamReply {
  readonly chunks: AsyncIterator<object, void>;
  /** If true, each event is named by its `type` and the stream just ends. If false, none is, and `[DONE]` follows. */
  readonly named: boolean;
  /** Makes the last event of a stream that has failed. */
  failure(error: unknown): object;
}

/** What a protocol answers: a value, its JSON text, or a stream. A bad request throws instead, before any stream. */
export type Reply = { readonly json: object | string } | StreamReply;
