export type { ProductShape } from "./checks/product.ts";
export { type Timing, type TunedProduct, tuneProduct } from "./tune-product.ts";
export { saveTuning } from "./tuning/file.ts";
export type { ProductTuning } from "./tuning/table.ts";
