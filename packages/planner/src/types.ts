/** One request, as the planner sees it. Prefill and decode both close the gap from `computed` to `known`. */
export interface Sequence {
  readonly id: number;
  readonly promptLength: number;
  /** Prompt tokens plus generated ones. A token that a running step is still sampling may be counted. */
  readonly known: number;
  /** Tokens whose KV and state exist. Above zero, the sequence holds one slot and the pages that they fill. */
  readonly computed: number;
  /**
   * While `computed` is zero: the tokens that a prefix cache has, after which the first run starts. Look up all but the
   * last token, whose logits are needed. A hit on all `known` tokens is ignored, and the run starts at 0.
   */
  readonly cached?: number;
  /** Its cached or computed pages that others hold too. Admission doesn't take them, nor preemption free them. */
  readonly sharedPages?: number;
  /**
   * The request that it is part of. Groups take turns, and a waiting one that doesn't fit is passed by others. Give
   * every sequence a group, or none: without groups, admission is first come, first served.
   */
  readonly group?: number | string;
}

export interface State {
  /** Oldest first. When a sequence ends, the waiting ones of its group move to the end. */
  readonly sequences: readonly Sequence[];
  /** Tokens in a page. */
  readonly pageSize: number;
  readonly freePages: number;
  readonly freeSlots: number;
  /** If states and pages share one pool: what a sequence's slot takes from `freePages`, and gives back. Default: 0. */
  readonly pagesPerSlot?: number;
  /** The engine's measured prefill speed. `maxDecodeStallMs` has no effect without it. */
  readonly promptTokensPerMs?: number;
}

/** A sequence's segment of a step: its tokens from `from` up to, but without, `from + count`. */
export interface Run {
  readonly id: number;
  readonly from: number;
  readonly count: number;
}

export interface Plan {
  /** Decodes first, then prompt slices; each kind in turn. They fit once `preempt` is released. */
  readonly runs: readonly Run[];
  /** Sequences that give up their pages and slot before this step, and are computed again later. */
  readonly preempt: readonly number[];
}

/** A run with its tokens. `from` is the number of tokens that the engine has computed for this sequence. */
export interface Slice {
  readonly id: number;
  readonly from: number;
  readonly tokens: readonly number[];
  /** Whether the logits after the last token are wanted. */
  readonly wantLogits: boolean;
}

/** What the planner needs of an engine. */
export interface Engine {
  /** Computes all slices as one step, and gives the wanted logits by sequence id. */
  run(slices: readonly Slice[]): Promise<Map<number, Float32Array>>;
  /** Forgets a sequence, so that its pages and slot can be used again. */
  release(id: number): void;
}
