/** @internal A node stands where a value is, or where lists part. So every leaf has a value. */
export interface Branch<Value> {
  /** All tokens from the root. */
  readonly tokens: Int32Array;
  readonly children: Map<number, Branch<Value>>;
  readonly values: Set<Value>;
  parent: Branch<Value> | undefined;
}

function attach<Value>(parent: Branch<Value>, child: Branch<Value>): Branch<Value> {
  parent.children.set(child.tokens[parent.tokens.length]!, child);
  child.parent = parent;
  return child;
}

function branch<Value>(tokens: Int32Array): Branch<Value> {
  return { tokens, children: new Map(), values: new Set(), parent: undefined };
}

/** @internal The values at and under a node, leaving out one child. */
export function* valuesUnder<Value>(top: Branch<Value>, except?: Branch<Value>): Generator<Value, void> {
  const stack = [top];
  for (let node = stack.pop(); node; node = stack.pop()) {
    yield* node.values;
    for (const child of node.children.values()) if (child !== except) stack.push(child);
  }
}

/** Values under lists of tokens, found by common beginnings. It keeps the lists, so they must not change. */
export class PrefixTree<Value> {
  readonly #root = branch<Value>(new Int32Array());
  readonly #places = new Map<Value, Branch<Value>>();

  /** @internal `last` is the deepest node that `tokens` starts with. All lists under `beyond` share `common` tokens. */
  follow(tokens: Int32Array): { last: Branch<Value>; beyond: Branch<Value>; common: number } {
    for (let last = this.#root; ; ) {
      let common = last.tokens.length;
      const next = last.children.get(tokens[common]!);
      if (!next) return { last, beyond: last, common };
      const end = Math.min(next.tokens.length, tokens.length);
      while (common < end && next.tokens[common] === tokens[common]) common++;
      if (common < next.tokens.length) return { last, beyond: next, common };
      last = next;
    }
  }

  /** @internal */
  placeOf(value: Value): Branch<Value> {
    return this.#places.get(value)!;
  }

  add(tokens: Int32Array, value: Value): void {
    const { last, beyond, common } = this.follow(tokens);
    let node = last;
    if (beyond !== last) {
      node = attach(last, branch(tokens.subarray(0, common)));
      attach(node, beyond);
    }
    if (common < tokens.length) node = attach(node, branch(tokens));
    node.values.add(value);
    this.#places.set(value, node);
  }

  delete(value: Value): void {
    let node = this.#places.get(value);
    this.#places.delete(value);
    node?.values.delete(value);
    for (; node?.parent && node.values.size === 0 && node.children.size < 2; node = node.parent) {
      const [only] = node.children.values();
      if (only) attach(node.parent, only);
      else node.parent.children.delete(node.tokens[node.parent.tokens.length]!);
    }
  }

  /** The other values, each with how many tokens it shares with this one: the most first. */
  *neighbours(value: Value): Generator<{ value: Value; common: number }, void> {
    let visited: Branch<Value> | undefined;
    for (let node = this.#places.get(value); node; visited = node, node = node.parent) {
      for (const other of valuesUnder(node, visited)) {
        if (other !== value) yield { value: other, common: node.tokens.length };
      }
    }
  }
}
