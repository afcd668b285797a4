// What llama-server's common flags mean to Luce. Each key has the spellings of one flag, or of several alike.

/** Flags that work. Each gives Luce's flag for a value, or nothing where the value asks for the default. */
export const TRANSLATED: Readonly<Record<string, (value: string) => string | undefined>> = {
  "-np --parallel": (count) => (/^-\d+$/.test(count) ? undefined : `--max-sequences=${count}`),
  "-t": (count) => (/^(-\d+|0)$/.test(count) ? undefined : `--threads=${count}`),
  "-c --ctx-size": (tokens) => (tokens === "0" ? undefined : `--kv-tokens=${tokens}`),
  "-hf -hfr --hf-repo": (repo) => `--model=hf:${repo}`,
  "-mm": (file) => `--mmproj=${file}`,
  "--image-max-tokens": (tokens) => `--max-image-tokens=${tokens}`,
};

export interface Unneeded {
  readonly reason: string;
  /** Matches the next word if that is the flag's value. */
  readonly value?: RegExp;
  /** A value that asks for something other than what Luce does anyway. */
  readonly except?: { readonly value: RegExp; readonly advice: string };
}

const NUMBER = /^-?\d+$/;

/** Flags that are passed over with a note, since they ask for what Luce does or decides by itself. */
export const UNNEEDED: Readonly<Record<string, Unneeded>> = {
  "-ngl --gpu-layers --n-gpu-layers": {
    reason: "layers go to the GPU as far as they fit, which --memory limits",
    value: /^(-?\d+|auto|all)$/,
    except: { value: /^0$/, advice: "use --device cpu" },
  },
  "-fa --flash-attn": { reason: "attention is fused wherever the device can", value: /^(on|off|auto|[01])$/ },
  "-fit --fit": { reason: "sizes come from the free memory", value: /^(on|off)$/ },
  "-cmoe --cpu-moe": { reason: "experts that don't fit stay on the host" },
  "-ncmoe --n-cpu-moe": { reason: "experts that don't fit stay on the host", value: NUMBER },
  "-b --batch-size -ub --ubatch-size": { reason: "the planner sizes each step", value: NUMBER },
  "-tb --threads-batch --threads-http": { reason: "--threads is the only count of threads", value: NUMBER },
  "-cb --cont-batching": { reason: "requests always share steps" },
  "-kvu --kv-unified": { reason: "requests always share one pool" },
  "--mmproj-auto": { reason: "a repository's projector is used unless --no-mmproj is given" },
  "--mmproj-offload --no-mmproj-offload": { reason: "the projector stays on the host unless the GPU has ample room" },
  "--jinja": { reason: "the model's Jinja template is always used" },
  "--metrics": { reason: "/metrics is always served" },
  "--cache-prompt": { reason: "the prefix cache is on" },
  "--cache-reuse -ctxcp --ctx-checkpoints": { reason: "the prefix cache places its own snapshots", value: NUMBER },
  "--no-context-shift": { reason: "the context is never shifted" },
  "--mlock --mmap --no-mmap": { reason: "Luce chooses how to load the weights" },
  "--reasoning-format": {
    reason: "reasoning always comes in a field of its own",
    value: /^[a-z-]+$/,
    except: { value: /^(none|deepseek-legacy)$/, advice: "reasoning can't be left in the text; see --no-thinking" },
  },
};

/** Flags that stop the command, since to pass over them would be to run something else than was asked for. */
export const ADVICE: Readonly<Record<string, string>> = {
  "-a --alias": "use --name",
  "-ctk --cache-type-k -ctv --cache-type-v": "use --kv-type, which sets both",
  "-dev -mg --main-gpu -sm --split-mode": "use --device, such as CUDA1 or CUDA0,CUDA1",
  "-ts --tensor-split": "use --split, which counts layers",
  "-ot --override-tensor -fitt --fit-target": "use --memory; what doesn't fit goes to the host",
  "-hff --hf-file": "use --model hf:owner/repo:FILE",
  "-mu --model-url": "download the file, and use --model",
  "-hft --hf-token": "set HF_TOKEN",
  "--offline": "set HF_HUB_OFFLINE=1",
  "-n --predict --n-predict": "use --max-tokens",
  "--temp": "use --temperature",
  "--repeat-penalty": "use --repetition-penalty",
  "-s --seed": "give the seed with each request",
  "-rea --reasoning": "use --thinking or --no-thinking",
  "--reasoning-budget": "use --thinking-budget, or --no-thinking",
  "--reasoning-preserve": "use --preserve-thinking",
  "--chat-template": "use --chat-template-file",
  "--cors-origins": "use --cors-origin",
  "-to --timeout": "use --stall-seconds",
  "--kv-unified-per-slot": "use --context",
  "-cram --cache-ram": "use --host-snapshot-memory",
  "--no-cache-prompt": "use --no-prefix-cache",
  "-md --model-draft --spec-draft-model -hfd --hf-repo-draft":
    "use --draft for a DFlash draft, or --mtp for an MTP head",
  "--spec-type --spec-draft-n-max --spec-draft-n-min --draft-max --draft-min":
    "none is needed, since drafts are on and size themselves; --no-speculation turns them off",
  "-v --verbose -lv --verbosity --log-disable --log-jsonl --log-file": "use --log-format; the log goes to stderr",
  "--context-shift": "Luce never drops tokens; a request must fit --context",
  "--models-dir --models-preset --models-max": "a server has one model; put llama-swap in front of several",
  "--ssl-key-file --ssl-cert-file": "Luce speaks plain HTTP; put a reverse proxy in front of it",
  "--embedding --embeddings --rerank --reranking": "Luce only generates text",
  "--lora --lora-scaled": "Luce loads no adapters; merge it into the model",
};
