import type { TensorSpec } from "@luce/ggml";
import type { ModelShapes } from "@luce/ggml/checks";
import type { ModelConfig } from "../description.ts";

type Product = ModelShapes["products"][number];

/** The operations of `graph/forward.ts`, with the weights as they lie on the device. */
export function modelShapes(config: ModelConfig, specs: Record<string, TensorSpec>): ModelShapes {
  const { attention, delta, vocabulary } = config;
  const product = (prefix: string, names: string[], rest: Partial<Product>): Product => {
    const weights = names.map((name) => specs[`${prefix}${name}.weight`]!);
    const matrices = weights.map(({ type, shape, productOnly }) => ({ type, height: shape[1]!, productOnly }));
    return { width: weights[0]!.shape[0]!, matrices, ...rest };
  };
  const gate = attention.gated ? ({ input: "sigmoidGate", headSize: attention.headSize } as const) : {};
  const products = config.layers.flatMap((mixer, layer) => {
    const prefix = `blk.${layer}.`;
    const from = (...names: string[]): Product => product(prefix, names, { input: "norm" });
    const into = (name: string, input: Partial<Product>): Product =>
      product(prefix, [name], { ...input, residual: true });
    return [
      ...(mixer === "attention"
        ? [from("attn_q", "attn_k", "attn_v"), into("attn_output", gate)]
        : [
            from("attn_qkv", "attn_gate", "ssm_beta", "ssm_alpha"),
            into("ssm_out", { input: "gatedNorm", headSize: delta!.headSize }),
          ]),
      from("ffn_gate", "ffn_up"),
      into("ffn_down", { input: "swiglu" }),
    ];
  });
  products.push(product("", [specs["output.weight"] ? "output" : "token_embd"], { input: "norm", maxRows: 32 }));
  return {
    attention: {
      ...attention,
      kvType: "F16",
      normed: config.architecture !== "llama",
      rope: { base: attention.ropeBase, dimensions: attention.ropeDimensions, pairing: attention.ropePairing },
    },
    delta,
    products: [...new Map(products.map((shape) => [JSON.stringify(shape), shape])).values()],
    vocabulary,
  };
}
