export { type RunningServer, type ServerOptions, startServer } from "./http/server.ts";
