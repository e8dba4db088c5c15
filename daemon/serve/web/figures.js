// Names, numbers and times, written as profctl writes them.

/**
 * @typedef {object} Envelope
 * @property {{since: number, until: number}} window
 * @property {string} kind
 * @property {number} samples
 * @property {number} seconds
 * @property {number} [events]
 * @property {{processes: number, hosts?: number, pid?: number, comm?: string}} subject
 * @property {Quality} quality
 * @property {{code: string, message: string}[]} warnings
 * @property {Envelope} [base]
 *
 * @typedef {object} Quality
 * @property {number} lost
 * @property {number} shown
 * @property {number} user_seconds
 * @property {number} recorded_seconds
 * @property {{since: number, until: number, cause: string}[]} gaps
 */

// eslint-disable-next-line no-control-regex
const DISTURBING = /[\0-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g;

/**
 * Spells out the characters that would hide, reorder or break a name.
 * @param {string} name
 */
export function shown(name) {
  return name.replace(DISTURBING, (letter) =>
    [...new TextEncoder().encode(letter)]
      .map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`)
      .join(""),
  );
}

/** @param {number} share */
export function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} [many]
 */
export function counted(count, one, many = `${one}s`) {
  return `${Math.round(count).toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** @param {number} value */
export function decimal(value) {
  if (value > 0 && value < 0.0005) return "<0.001";
  return value >= 1000
    ? Math.round(value).toLocaleString("en")
    : value.toFixed(value > 0 && value < 0.0095 ? 3 : 2);
}

/** @param {Envelope} reply */
export function rateUnit(reply) {
  return reply.events !== undefined ? "events/s" : reply.kind === "wall" ? "threads" : "cores";
}

/**
 * @param {number} amount in seconds, or events
 * @param {Envelope} reply
 */
export function rate(amount, reply) {
  return decimal(amount / (reply.quality.recorded_seconds || Infinity));
}

/** @param {number} seconds */
export function day(seconds) {
  return new Date(seconds * 1000).toLocaleDateString("sv");
}

/** @param {number} seconds */
export function clock(seconds) {
  return new Date(seconds * 1000).toLocaleTimeString("sv");
}

/**
 * In the browser's zone, with dates unless it all lies in today.
 * @param {{since: number, until: number}} window
 */
export function spanText({ since, until }) {
  const zone = new Date(until * 1000).toLocaleTimeString("en", { timeZoneName: "short" });
  const oneDay = day(since) === day(until);
  const start = oneDay && day(since) === day(Date.now() / 1000) ? "" : `${day(since)} `;
  return (
    `${start}${clock(since)}–${oneDay ? "" : `${day(until)} `}${clock(until)} ` +
    zone.split(" ").pop()
  );
}
