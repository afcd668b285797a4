/** @type {(value: number) => string} */
export const whole = (value) => Math.round(value).toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * A small figure keeps one decimal.
 * @type {(value: number) => string}
 */
export const figure = (value) => (value > 0 && value < 99.95 ? value.toFixed(1) : whole(value));

/** @type {(milliseconds: number) => string} */
export const duration = (ms) => (ms < 999.5 ? `${ms < 9.95 ? ms.toFixed(1) : whole(ms)} ms` : `${figure(ms / 1000)} s`);
