export { BenchError } from "./errors.ts";
export { type SyntheticModelOptions, syntheticQuants, syntheticShapes, writeSyntheticModel } from "./synth/write.ts";
