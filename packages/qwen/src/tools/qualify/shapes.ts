import type { TensorSpec } from "@luce/ggml";
import type { ModelShapes } from "@luce/ggml/checks";
import type { ModelConfig } from "../../models/description.ts";
import { mixerOf } from "../../models/layers.ts";
import { expertsOf, layerOf } from "../../runtime/weights.ts";

type Product = ModelShapes["products"][number];

function distinct<T>(shapes: readonly T[]): T[] {
  return [...new Map(shapes.map((shape) => [JSON.stringify(shape), shape])).values()];
}

/** The operations of `models/layers.ts`, with the weights as they lie on the device. */
export function modelShapes(config: ModelConfig, specs: Record<string, TensorSpec>): ModelShapes {
  const { attention, delta, experts, vocabulary, width } = config;
  const layers = [...new Set(Object.keys(specs).flatMap((name) => layerOf(name) ?? []))];
  const product = (prefix: string, names: string[], rest: Partial<Product>): Product => {
    const weights = names.map((name) => specs[`${prefix}${name}.weight`]!);
    const matrices = weights.map(({ type, shape, productOnly }) => ({ type, height: shape[1]!, productOnly }));
    return { width: weights[0]!.shape[0]!, matrices, ...rest };
  };
  const gate = attention.gated ? ({ input: "sigmoidGate", headSize: attention.headSize } as const) : {};
  const products = layers.flatMap((layer) => {
    const prefix = `blk.${layer}.`;
    const from = (...names: string[]): Product => product(prefix, names, { input: "norm" });
    const into = (name: string, input: Partial<Product>): Product =>
      product(prefix, [name], { ...input, residual: true });
    return [
      ...(mixerOf(config, layer) === "attention"
        ? [from("attn_q", "attn_k", "attn_v"), into("attn_output", gate)]
        : [
            from("attn_qkv", "attn_gate", "ssm_beta", "ssm_alpha"),
            into("ssm_out", { input: "gatedNorm", headSize: delta!.headSize }),
          ]),
      ...(experts ? [] : [from("ffn_gate", "ffn_up"), into("ffn_down", { input: "swiglu" })]),
      ...(layer === config.layers.length ? [product(prefix, ["nextn.eh_proj"], {})] : []),
    ];
  });
  products.push(
    product("", [specs["output.weight"] ? "output" : "token_embd"], { input: "norm", maxRows: 32, precise: true }),
  );
  const mixtures = (experts ? layers : []).flatMap((layer) => {
    const types = (suffix: string) => {
      const typeOf = (name: string): string => specs[`blk.${layer}.ffn_${name}_${suffix}.weight`]!.type;
      return { gate: typeOf("gate"), up: typeOf("up"), down: typeOf("down") };
    };
    const { count, picks, sharedWidth } = experts!;
    const shared = { hidden: sharedWidth, types: types("shexp") };
    const whole = { width, hidden: config.ffnWidth, experts: count, picks, types: types("exps"), shared };
    return expertsOf(specs, layer).gate.productOnly ? [whole, { ...whole, places: Math.ceil(count / 3) }] : [whole];
  });
  return {
    attention: {
      ...attention,
      kvType: "F16",
      normed: attention.qkNorm !== false,
      rope: {
        base: attention.ropeBase,
        dimensions: attention.ropeDimensions,
        pairing: attention.ropePairing,
        sections: attention.ropeSections,
      },
    },
    delta,
    products: distinct(products),
    mixtures: distinct(mixtures),
    vocabulary,
  };
}
