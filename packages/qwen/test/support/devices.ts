import { listDevices } from "@luce/ggml";

export const DEVICES = listDevices().map(({ name }) => name);
