// The thread behind `TaskRunner`.
import { parseOrdered } from "../json/ordered.ts";
import { serveCalls } from "../threads/worker-client.ts";
import { runTask, type Task } from "./tasks.ts";

serveCalls((task: string) => runTask(parseOrdered(task) as Task));
