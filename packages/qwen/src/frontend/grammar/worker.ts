// The thread behind `TaskRunner`.
import { serveCalls } from "../threads/worker-client.ts";
import { runTask } from "./tasks.ts";

serveCalls(runTask);
