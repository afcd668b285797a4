export type { ServerOptions } from "./http/options.ts";
export type { RequestRecord } from "./http/request-meter.ts";
export { type RunningServer, startServer } from "./http/server.ts";
export type { RequestDefaults } from "./protocols/defaults.ts";
