// Prometheus metrics. Where vLLM has the same figure, it has vLLM's name, which routers and dashboards look for.
import type { Activity, Model } from "@luce/qwen";
import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import { type Events, watchedModel } from "./watch.ts";

type MetricSpec = [name: string, help: string, read: (activity: Activity, model: Model) => number];

const GAUGES: MetricSpec[] = [
  ["vllm:num_requests_running", "Requests that hold a slot", ({ running }) => running],
  ["vllm:num_requests_waiting", "Requests that wait for a slot or for pages", ({ waiting }) => waiting],
  [
    "vllm:kv_cache_usage_perc",
    "The share of the KV pool that running requests hold, from 0 to 1",
    ({ heldTokens }, { info }) => heldTokens / info.kvTokens,
  ],
];

const COUNTERS: MetricSpec[] = [
  ["vllm:prefix_cache_queries_total", "Prompt tokens of admitted requests", ({ totals }) => totals.promptTokens],
  ["vllm:prefix_cache_hits_total", "Prompt tokens that the cache had", ({ totals }) => totals.cachedTokens],
  ["vllm:prompt_tokens_total", "Prompt tokens of admitted requests", ({ totals }) => totals.promptTokens],
  ["vllm:generation_tokens_total", "Tokens generated", ({ totals }) => totals.outputTokens],
  ["vllm:num_preemptions_total", "Times that a request gave up its pages", ({ totals }) => totals.preemptions],
  ["vllm:spec_decode_num_draft_tokens_total", "Drafts checked", ({ totals }) => totals.draftedTokens],
  ["vllm:spec_decode_num_accepted_tokens_total", "Drafts accepted", ({ totals }) => totals.acceptedTokens],
  ["luce_failed_steps_total", "Steps that failed on the device", ({ totals }) => totals.failedSteps],
];

/** From 1 ms to 17 minutes. */
const SECONDS = exponentialBuckets(0.001, 2, 21);

export class Metrics {
  readonly #registry = new Registry();
  readonly #firstToken = this.#histogram("vllm:time_to_first_token_seconds", "From a request to its first token");
  readonly #interToken = this.#histogram("vllm:inter_token_latency_seconds", "From one token of an answer to the next");
  readonly #endToEnd = this.#histogram("vllm:e2e_request_latency_seconds", "From a request to the end of its answer");
  readonly #responses = new Counter({
    name: "luce_responses_total",
    help: "Responses to POST requests, by status",
    labelNames: ["status"],
    registers: [this.#registry],
  });

  #histogram(name: string, help: string): Histogram {
    return new Histogram({ name, help, buckets: SECONDS, registers: [this.#registry] });
  }

  /** Registers the model's gauges and counters, and returns a wrapper of it that records latencies. */
  instrument(model: Model): Model {
    const registers = [this.#registry];
    this.#registry.setDefaultLabels({ model_name: model.info.name });
    for (const [name, help, read] of GAUGES) {
      const collect = (): void => gauge.set(read(model.activity(), model));
      const gauge: Gauge = new Gauge({ name, help, registers, collect });
    }
    for (const [name, help, read] of COUNTERS) {
      const collect = (): void => {
        counter.reset();
        counter.inc(read(model.activity(), model));
      };
      const counter: Counter = new Counter({ name, help, registers, collect });
    }
    return watchedModel(model, (events) => this.#timed(events));
  }

  async *#timed(events: Events): Events {
    const start = performance.now() / 1000;
    const lastTokens: number[] = [];
    for await (const event of events) {
      const now = performance.now() / 1000;
      if (event.type === "finish") this.#endToEnd.observe(now - start);
      if (event.type === "text") {
        const last = lastTokens[event.choice ?? 0];
        (last === undefined ? this.#firstToken : this.#interToken).observe(now - (last ?? start));
        lastTokens[event.choice ?? 0] = now;
      }
      yield event;
    }
  }

  count(status: number): void {
    this.#responses.inc({ status });
  }

  async response(): Promise<Response> {
    return new Response(await this.#registry.metrics(), { headers: { "content-type": this.#registry.contentType } });
  }
}
