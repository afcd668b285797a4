export { KvLedger, type KvLedgerOptions, type Want } from "./ledger.ts";
export { type Copier, type Match, PrefixCache, type SnapshotSlots } from "./prefix-cache.ts";
export { PrefixTree } from "./prefix-tree.ts";
