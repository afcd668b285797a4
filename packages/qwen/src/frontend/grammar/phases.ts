// The parts of a constrained answer. Each is a generator that yields the mask for a token, and is given that token.
import type { Matcher } from "@luce/llguidance";
import type { TokenMask } from "../../scheduler/request.ts";
import { CodeTracker } from "../output/code-tracker.ts";
import { type Constraints, constrainsAnswer, constrainsCalls } from "./constraints.ts";
import { allows, type GrammarVocabulary } from "./vocabulary.ts";

/** Its look-ahead stops at the end of the phase, which only shortens a draft. */
export interface Position extends TokenMask {
  readonly lookAhead?: (drafts: readonly number[]) => readonly TokenMask[] | Promise<readonly TokenMask[]>;
}

export type Phase<Result = void> = AsyncGenerator<Position, Result, number>;

/** Reads free text, token by token. `step` gives undefined at the token that ends the phase. */
async function* scan<State>(
  start: State,
  step: (state: State, token: number) => State | undefined,
  maskAt: (state: State) => TokenMask,
): Phase<{ state: State; token: number }> {
  const masksAfter = (state: State, [draft, ...drafts]: readonly number[]): TokenMask[] => {
    const { allowed } = maskAt(state);
    const next = draft === undefined || (allowed && !allows(allowed, draft)) ? undefined : step(state, draft);
    return next === undefined ? [] : [maskAt(next), ...masksAfter(next, drafts)];
  };
  for (let state = start; ; ) {
    const token = yield { ...maskAt(state), lookAhead: masksAfter.bind(null, state) };
    const next = step(state, token);
    if (next === undefined) return { state, token };
    state = next;
  }
}

async function* force(vocabulary: GrammarVocabulary, text: string): Phase {
  const tokens = await vocabulary.tokenizer.encode(text);
  yield* scan(
    0,
    (index) => (index + 1 < tokens.length ? index + 1 : undefined),
    (index) => ({ allowed: vocabulary.maskOf([tokens[index]!]), forced: tokens.slice(index) }),
  );
}

/** Up to and with `</think>`, which is forced once the budget is spent. */
async function* reasoning(vocabulary: GrammarVocabulary, constraints: Constraints): Phase {
  const { tokenizer } = vocabulary;
  // The turn can't end here, and the model can't make a call here, or either would escape its grammar.
  const allowed = constrainsAnswer(constraints) || constrainsCalls(constraints) ? vocabulary.text.slice() : undefined;
  const callTag = tokenizer.addedId("<tool_call>");
  if (allowed && callTag !== undefined && constrainsCalls(constraints)) allowed[callTag >> 5]! &= ~(1 << callTag);

  const endTag = tokenizer.addedId("</think>");
  const tailAfter = (tail: string, token: number): string | undefined => {
    // Where the tag has a token, it does not count if it is spelled in several.
    const text = (endTag === undefined ? tail.slice(-"</think>".length) : "") + tokenizer.decode([token]);
    return text.includes("</think>") ? undefined : text;
  };
  if (constraints.reasoning === "possible") yield* force(vocabulary, "<think>");
  if (constraints.budget > 0) {
    const { state, token } = yield* scan(
      { left: constraints.budget, tail: "" },
      ({ left, tail: before }, next) => {
        const tail = tailAfter(before, next);
        return tail === undefined || left === 1 ? undefined : { left: left - 1, tail };
      },
      ({ left }) => (allowed ? { allowed } : { free: left }),
    );
    if (tailAfter(state.tail, token) === undefined) return;
  }
  yield* force(vocabulary, constrainsAnswer(constraints) ? "\n</think>" : "\n</think>\n\n");
}

/** Follows a matcher, which it frees, up to a stop token. With `untilEnd` it returns where the grammar ends. */
async function* follow(vocabulary: GrammarVocabulary, matcher: Matcher, untilEnd: boolean): Phase {
  const lookAhead = async (drafts: readonly number[]): Promise<TokenMask[]> =>
    (await matcher.lookAhead(drafts)).filter(({ ended }) => !(untilEnd && ended));
  try {
    for (let mask = await matcher.advance([]); !(untilEnd && mask.ended); ) {
      const token = yield { ...mask, lookAhead };
      if (vocabulary.stopTokens.includes(token)) return;
      mask = await matcher.advance([token]);
    }
  } finally {
    matcher.free();
  }
}

/** Free text, in which each call is held to its grammar. It finds calls where the parser does: not in quoted code. */
async function* textAndCalls(vocabulary: GrammarVocabulary, call: Promise<Matcher>, answerStart = ""): Phase {
  const { tokenizer } = vocabulary;
  const callTag = tokenizer.addedId("<tool_call>");
  const untaggedCall = callTag === undefined ? /^\s*(?:<tool_call>(.*)|(<function=.*))/ : /^\s*()(<function=.*)/;
  const code = new CodeTracker();
  code.push(answerStart);
  /** In the middle of a line, the tag is a mention unless a line end follows it. */
  let followsTag = false;
  const lookAhead = (drafts: readonly number[]): TokenMask[] => {
    const isNearCall = followsTag || /^\s*<[a-z_]*$/.test(code.line);
    const count = isNearCall ? 0 : drafts.findIndex((draft) => tokenizer.decode([draft]).includes("<"));
    return drafts.slice(0, count < 0 ? drafts.length : count).map(() => ({}));
  };

  /** If the token begins a call, it gives the call's text so far, from after the opening tag. */
  const read = (token: number): string | undefined => {
    const text = tokenizer.decode([token]);
    if (followsTag && text.startsWith("\n")) return text;
    followsTag = token === callTag && !code.quotesCall();
    if (followsTag && code.line.trim() === "") return "";
    const wasSeen = !text.includes("\n") && untaggedCall.test(code.line);
    code.push(text);
    const [found, afterTag, bare] = (!wasSeen && untaggedCall.exec(code.line)) || [];
    return found === undefined || code.quotesCall() ? undefined : bare ? `\n${bare}` : afterTag;
  };

  for (;;) {
    const begun = read(yield { lookAhead });
    if (begun === undefined) continue;
    followsTag = false;
    const matcher = await (await call).fork(begun);
    if (!matcher) continue;
    yield* follow(vocabulary, matcher, true);
    code.push("\n");
  }
}

/** `start` is the matcher that `GrammarCompiler` gives for the constraints, if they are more than a budget. */
export async function* answerPhases(
  vocabulary: GrammarVocabulary,
  constraints: Constraints,
  start?: Promise<Matcher>,
): Phase {
  if (constraints.reasoning !== "none") yield* reasoning(vocabulary, constraints);
  if (constrainsAnswer(constraints)) yield* follow(vocabulary, (await (await start!).fork(""))!, false);
  else if (start) yield* textAndCalls(vocabulary, start, constraints.answerStart);
}
