import type { Answer } from "../../api.ts";

/** An answer that is not what was asked for. */
export class AnswerError extends Error {
  override readonly name = "AnswerError";
  readonly code: "answer_cut" | "answer_invalid" | "too_many_rounds";
  /** What the model did say. */
  readonly answer: Answer;

  constructor(code: AnswerError["code"], message: string, answer: Answer) {
    super(message);
    this.code = code;
    this.answer = answer;
  }
}
