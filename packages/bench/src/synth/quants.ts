import { Random } from "../random.ts";
import {
  BF16,
  type BlockType,
  F32,
  IQ2_S,
  IQ2_XS,
  IQ2_XXS,
  IQ3_S,
  IQ3_XXS,
  IQ4_NL,
  IQ4_XS,
  MXFP4,
  Q2_K,
  Q3_K,
  Q4_0,
  Q4_K,
  Q5_K,
  Q6_K,
  Q8_0,
} from "./blocks.ts";

/** What a matrix is to a quantiser. The "sensitive" ones are those to which Q4_K_M gives more bits. */
export type Role = "embedding" | "lmHead" | "sensitive" | "other";

/** How many of a published file's matrices have each type, where it is not known which ones. */
type Counts = [type: BlockType, matrices: number][];

/** The types of a file's matrices. Each has the type of the first rule that names it, or else that of its role. */
export interface QuantMix {
  /** llama.cpp's number for the quantisation. */
  fileType: number;
  rules?: [name: RegExp, type: BlockType][];
  lmHead: BlockType;
  /** By default `base`. */
  embedding?: BlockType;
  /** By default `base`. */
  sensitive?: BlockType;
  base: BlockType | Counts;
}

/** What llama.cpp's quantiser writes by default. */
const STANDARD = {
  Q4_K_M: { fileType: 15, base: Q4_K, sensitive: Q6_K, lmHead: Q6_K },
  IQ4_XS: { fileType: 30, base: IQ4_XS, lmHead: Q6_K },
  Q8_0: { fileType: 7, base: Q8_0, lmHead: Q8_0 },
  BF16: { fileType: 32, base: BF16, lmHead: BF16 },
} satisfies Record<string, QuantMix>;

const GATES = /^ssm_(alpha|beta)$/;

function expertMix(fileType: number, gateAndUp: BlockType, down: BlockType, lmHead: BlockType): QuantMix {
  return {
    fileType,
    rules: [
      [GATES, F32],
      [/down_exps$/, down],
      [/_exps$/, gateAndUp],
    ],
    base: Q8_0,
    lmHead,
  };
}

/** The mixes of the 27B's and the 35B-A3B's files on the hub. */
export const PUBLISHED = {
  unsloth_q4_k_m: {
    ...STANDARD.Q4_K_M,
    rules: [
      [GATES, F32],
      [/^ssm_out$/, Q5_K],
    ],
  },
  ud_q4_k_xl: {
    fileType: 15,
    rules: [[GATES, Q8_0]],
    lmHead: Q6_K,
    embedding: Q4_K,
    base: [
      [Q5_K, 191],
      [IQ4_XS, 70],
      [Q4_K, 68],
      [Q6_K, 55],
      [Q8_0, 14],
      [IQ4_NL, 6],
      [Q3_K, 3],
      [IQ3_S, 1],
    ],
  },
  ud_q2_k_xl: {
    fileType: 10,
    rules: [[GATES, Q8_0]],
    lmHead: Q4_K,
    embedding: Q2_K,
    base: [
      [IQ3_XXS, 112],
      [IQ2_S, 67],
      [IQ3_S, 57],
      [IQ2_XXS, 48],
      [Q2_K, 42],
      [IQ2_XS, 34],
      [IQ4_XS, 25],
      [Q4_K, 23],
    ],
  },
  q4_0: {
    fileType: 2,
    rules: [
      [GATES, F32],
      [/^ssm_out$/, Q5_K],
    ],
    base: Q4_0,
    lmHead: Q6_K,
  },
  moe_ud_q4_k_m: expertMix(15, Q4_K, Q5_K, Q6_K),
  moe_ud_iq4_xs: expertMix(30, IQ3_S, IQ4_XS, Q6_K),
  moe_mxfp4: expertMix(38, MXFP4, Q5_K, Q8_0),
} satisfies Record<string, QuantMix>;

export type Quant = keyof typeof STANDARD | keyof typeof PUBLISHED;
export const QUANTS: Record<Quant, QuantMix> = { ...STANDARD, ...PUBLISHED };

/** Each type as often as it was counted, in an order that no seed changes, so that all such files are equally fast. */
function shuffled(counts: Counts): BlockType[] {
  const types = counts.flatMap(([type, matrices]) => Array<BlockType>(matrices).fill(type));
  const keys = new Random("types").uniform(types.length);
  return [...types.keys()].sort((a, b) => keys[a]! - keys[b]!).map((index) => types[index]!);
}

/** Returns a function that gives each matrix of one file its type, when called in the order of the file. */
export function typeChooser(mix: QuantMix): (name: string, role: Role) => BlockType {
  const bases = Array.isArray(mix.base) ? shuffled(mix.base) : [mix.base];
  let dealt = 0;
  return (name, role) =>
    mix.rules?.find(([pattern]) => pattern.test(name))?.[1] ??
    (role === "other" ? undefined : mix[role]) ??
    bases[dealt++ % bases.length]!;
}
