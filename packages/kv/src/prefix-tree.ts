/** @internal A node exists where a value is stored or where keys diverge, so every leaf has a value. */
export interface TreeNode<Value> {
  /** All tokens from the root. */
  readonly tokens: Int32Array;
  readonly children: Map<number, TreeNode<Value>>;
  readonly values: Set<Value>;
  parent: TreeNode<Value> | undefined;
}

function attach<Value>(parent: TreeNode<Value>, child: TreeNode<Value>): TreeNode<Value> {
  parent.children.set(child.tokens[parent.tokens.length]!, child);
  child.parent = parent;
  return child;
}

function newNode<Value>(tokens: Int32Array): TreeNode<Value> {
  return { tokens, children: new Map(), values: new Set(), parent: undefined };
}

/** @internal The values at and under a node, leaving out one child. */
export function* valuesUnder<Value>(top: TreeNode<Value>, except?: TreeNode<Value>): Generator<Value, void> {
  const stack = [top];
  for (let node = stack.pop(); node; node = stack.pop()) {
    yield* node.values;
    for (const child of node.children.values()) if (child !== except) stack.push(child);
  }
}

/** A radix tree of values, keyed by tokens. It keeps the keys without copying them, so they must not change. */
export class PrefixTree<Value> {
  readonly #root = newNode<Value>(new Int32Array());
  readonly #nodes = new Map<Value, TreeNode<Value>>();

  /** @internal `last` is the deepest node that prefixes `tokens`. Keys under `beyond` share `common` tokens with it. */
  follow(tokens: Int32Array): { last: TreeNode<Value>; beyond: TreeNode<Value>; common: number } {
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
  nodeOf(value: Value): TreeNode<Value> {
    return this.#nodes.get(value)!;
  }

  add(tokens: Int32Array, value: Value): void {
    const { last, beyond, common } = this.follow(tokens);
    let node = last;
    if (beyond !== last) {
      node = attach(last, newNode(tokens.subarray(0, common)));
      attach(node, beyond);
    }
    if (common < tokens.length) node = attach(node, newNode(tokens));
    node.values.add(value);
    this.#nodes.set(value, node);
  }

  delete(value: Value): void {
    let node = this.#nodes.get(value);
    this.#nodes.delete(value);
    node?.values.delete(value);
    for (; node?.parent && node.values.size === 0 && node.children.size < 2; node = node.parent) {
      const [only] = node.children.values();
      if (only) attach(node.parent, only);
      else node.parent.children.delete(node.tokens[node.parent.tokens.length]!);
    }
  }

  /** The other values, each with the length of the prefix that its key shares with this one's, longest first. */
  *neighbours(value: Value): Generator<{ value: Value; common: number }, void> {
    let visited: TreeNode<Value> | undefined;
    for (let node = this.#nodes.get(value); node; visited = node, node = node.parent) {
      for (const other of valuesUnder(node, visited)) {
        if (other !== value) yield { value: other, common: node.tokens.length };
      }
    }
  }
}
