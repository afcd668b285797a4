import { Tensor } from "../tensor.ts";
import { type InputForm, inputForms } from "./route.ts";
import { aligned, heightOf } from "./support.ts";

/** In the order of `Activation::Mode` in the GPU library. */
const modes = ["plain", "norm", "swiglu", "sigmoidGate", "gatedNorm", "halfSwiglu", "layerNorm", "gelu"] as const;
/** A row in F16 is followed by its scale, padded so that rows stay aligned for tensor cores. */
const halfRowPadding = 64;
/** In the order of `Round::Mode`. */
const roundModes = ["norm", "sigmoidGate", "gatedNorm", "fromHalves", "fromBfloats"] as const;
/** The kernel that rounds has heads of this size, or of a multiple of it. */
const sideColumns = 128;
/** The other kernels read a head four columns at a time. */
const vectorColumns = 4;
const gatedNormSize = 128;
/** `step_columns` and `most_outlier_steps` in the GPU library. */
const [stepColumns, maxOutlierSteps] = [256, 4];

interface Recipe {
  readonly mode: (typeof modes)[number];
  /** [size, heads, rows] */
  readonly x: Tensor;
  readonly gate?: Tensor;
  readonly weight?: Tensor;
  readonly bias?: Tensor;
  readonly epsilon?: number;
}

/** GELU's approximation by tanh, as x · σ(2u). On the CPU, ggml's own looks it up in a table of halves. */
function geluTanh(x: Tensor): Tensor {
  const factor = 2 * Math.sqrt(2 / Math.PI);
  const slope = x.mul(x).scale(0.044715 * factor, factor);
  return slope.mul(x).sigmoid().mul(x);
}

function asOneHead(x: Tensor): Tensor {
  return x.expect("an activation", "F32").heads(x.shape[0]);
}

/** Whether a GPU kernel that takes `columns` of a head at a time can compute this. A gated norm's heads have one size. */
function headsFit({ mode, x }: Recipe, columns: number): boolean {
  return mode === "gatedNorm" ? x.shape[0] === gatedNormSize : x.shape[0] % columns === 0;
}

/** silu(gate) ⊙ up in `halve`'s layout. `both` has gate and up side by side in F16, as computed from `firstInput`. */
export function halveSwiglu(both: Tensor, firstInput: Tensor, extent: number): Tensor {
  const [columns, rows] = both.shape;
  return new Tensor(both.graph, "F16", [columns / 2 + halfRowPadding, rows], {
    op: "halve",
    sources: [both, firstInput],
    params: [extent, modes.indexOf("halfSwiglu"), 0],
  });
}

/** A row of `TiledInput` has a header of 16 bytes, and as many for the block scales of every 128. */
function tiledRowBytes(width: number, form: InputForm, outlierSteps = 0): number {
  return 16 + (form === "halves" ? 2 : 1) * (width + width / 8) + 2 * stepColumns * outlierSteps;
}

/** Whether this input of a tiled product may have steps set apart, which the product then has to add. */
export function hasOutliers({ node }: Tensor): boolean {
  return Boolean(node.params![5]);
}

/** A mixture's entries, for `roundRows`. */
export interface Entries {
  readonly routing: Tensor;
  readonly count: number;
  readonly sharedForm: InputForm;
}

interface RoundOptions {
  readonly entries?: Entries;
  /**
   * Keeps a row's few massive steps in F16, so that they don't cost the others their precision. The product must be by
   * one matrix, and give F32.
   */
  readonly setsOutliersApart?: boolean;
}

/** The result of `halve` or of a gated product, as the input of a tiled product. */
export function roundRows(x: Tensor, extent: number, form: InputForm, options: RoundOptions = {}): Tensor {
  const { entries, setsOutliersApart } = options;
  const [mode, padding] = x.type === "F16" ? (["fromHalves", halfRowPadding] as const) : (["fromBfloats", 0] as const);
  const width = x.shape[0] - padding;
  const forms = [form, entries?.sharedForm ?? form].map((each) => inputForms.indexOf(each));
  const halfOfSteps = Math.floor(width / stepColumns / 2);
  const outlierSteps = setsOutliersApart && form === "rotated" ? Math.min(maxOutlierSteps, halfOfSteps) : 0;
  return new Tensor(x.graph, "I8", [tiledRowBytes(width, form, outlierSteps), entries?.count ?? x.shape[1]], {
    op: "roundInput",
    sources: [x, undefined, undefined, entries?.routing],
    params: [extent, roundModes.indexOf(mode), 0, ...forms, outlierSteps],
  });
}

/** The input of a product, not yet computed: a GPU fuses its norm or gate with the conversion to F16 or to bytes. */
export class Activation {
  readonly width: number;
  readonly rows: number;
  readonly #recipe: Recipe;

  private constructor(recipe: Recipe) {
    const [size, heads, rows] = recipe.x.shape;
    recipe.x.expect("an activation", "F32", [size, heads, rows]);
    recipe.gate?.expect("a gate", "F32", recipe.x.shape);
    recipe.weight?.expect("the weight of a norm", "F32", [size]);
    recipe.bias?.expect("a bias", "F32", [size]);
    this.width = size * heads;
    this.rows = rows;
    this.#recipe = recipe;
  }

  /** x, [width, rows], as it is. */
  static of(x: Tensor): Activation {
    return new Activation({ mode: "plain", x: asOneHead(x) });
  }

  /** weight ⊙ rmsNorm(x) */
  static norm(x: Tensor, weight: Tensor, epsilon: number): Activation {
    return new Activation({ mode: "norm", x: asOneHead(x), weight, epsilon });
  }

  /** weight ⊙ layerNorm(x) + bias */
  static layerNorm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: number): Activation {
    return new Activation({ mode: "layerNorm", x: asOneHead(x), weight, bias, epsilon });
  }

  /** gelu(x + bias), in its approximation by tanh */
  static gelu(x: Tensor, bias: Tensor): Activation {
    return new Activation({ mode: "gelu", x: asOneHead(x), bias });
  }

  /** silu(gate) ⊙ up */
  static swiglu(gate: Tensor, up: Tensor): Activation {
    return new Activation({ mode: "swiglu", x: asOneHead(up), gate: asOneHead(gate) });
  }

  /** σ(gate) ⊙ x, both [size, heads, rows], with the heads joined. */
  static sigmoidGate(x: Tensor, gate: Tensor): Activation {
    return new Activation({ mode: "sigmoidGate", x, gate });
  }

  /** silu(gate) ⊙ weight ⊙ rmsNorm(x) for each head of [size, heads, rows], with the heads joined. */
  static gatedNorm(x: Tensor, gate: Tensor, weight: Tensor, epsilon: number): Activation {
    return new Activation({ mode: "gatedNorm", x, gate, weight, epsilon });
  }

  /** F32 [width, rows], in stock operations. */
  compute(): Tensor {
    const { mode, x, gate, weight, bias, epsilon = 0 } = this.#recipe;
    if (bias) {
      const result = weight ? x.layerNorm(epsilon).mul(weight).add(bias) : geluTanh(x.add(bias));
      return result.reshape(this.width, this.rows);
    }
    const normed = weight ? x.rmsNorm(epsilon).mul(weight) : x;
    if (!gate) return normed.reshape(this.width, this.rows);
    const gated =
      mode === "sigmoidGate" ? x.mul(gate.sigmoid()) : gate.dense().derive("swiglu", x.shape, [normed.dense()]);
    return gated.reshape(this.width, this.rows);
  }

  /** @internal Converts to F16, with a power-of-two scale for each row, so that no outlier overflows. */
  halve(extent: number): Tensor {
    const { mode, x, gate, weight, bias, epsilon = 0 } = this.#recipe;
    if (!headsFit(this.#recipe, vectorColumns)) return Activation.of(this.compute()).halve(extent);
    return new Tensor(x.graph, "F16", [this.width + halfRowPadding, this.rows], {
      op: "halve",
      sources: [x, gate, weight, bias].map((tensor) => tensor && aligned(tensor)),
      params: [extent, modes.indexOf(mode), epsilon],
    });
  }

  /** @internal The product of a lone row, which computes that row too. Gives nothing for an activation that it lacks. */
  loneRowProduct(matrices: readonly Tensor[], residual: Tensor | undefined, extent: number): Tensor | undefined {
    const { mode, x, gate, weight, epsilon = 0 } = this.#recipe;
    const fits = headsFit(this.#recipe, vectorColumns);
    if (!fits || !["norm", "swiglu", "sigmoidGate", "gatedNorm"].includes(mode)) return undefined;
    const [ownX, ownGate, ownWeight] = [x, gate, weight].map((tensor) => tensor && aligned(tensor));
    return new Tensor(x.graph, "F32", [heightOf(matrices), 1], {
      op: "loneRow",
      sources: [
        ownX,
        residual?.dense(),
        ownGate,
        ...Array.from({ length: 5 }, (_, index) => matrices[index]),
        ownWeight,
      ],
      params: [extent, modes.indexOf(mode), epsilon],
    });
  }

  /** @internal Converts to the input of a tiled product by `matrices`. Values that no norm bounds can be massive. */
  round(extent: number, form: InputForm, matrices: readonly Tensor[]): Tensor {
    const { mode, x, gate, weight, epsilon = 0 } = this.#recipe;
    const index = (roundModes as readonly string[]).indexOf(mode);
    if (index < 0 || !headsFit(this.#recipe, sideColumns))
      return roundRows(this.halve(extent), extent, form, { setsOutliersApart: matrices.length === 1 });
    return new Tensor(x.graph, "I8", [tiledRowBytes(this.width, form), this.rows], {
      op: "roundInput",
      sources: [x, gate, weight].map((tensor) => tensor && aligned(tensor)),
      params: [extent, index, epsilon, inputForms.indexOf(form)],
    });
  }
}
