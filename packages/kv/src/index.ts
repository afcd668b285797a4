export { KvLedger, type KvLedgerOptions, type Want } from "./ledger.ts";
