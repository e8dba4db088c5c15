// Asks the daemon, with the token that `profctl ui` put in the link.

/** @typedef {Record<string, string | number | string[] | undefined>} Params */

const TOKEN_KEY = "profd-token";

/**
 * It is kept for other tabs too, and so need not be in a link that is passed on.
 * @param {string} token
 */
export function keepToken(token) {
  localStorage.setItem(TOKEN_KEY, token);
}

/**
 * @param {string} method
 * @param {Params} params
 */
function urlFor(method, params) {
  const query = new URLSearchParams();
  for (const [key, values] of Object.entries(params)) {
    for (const value of [values ?? []].flat()) query.append(key, String(value));
  }
  return `api/v1/${method}?${query}`;
}

/**
 * @param {string} method
 * @param {Params} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function ask(method, params, signal) {
  const headers = {
    Authorization: `Bearer ${encodeURIComponent(localStorage.getItem(TOKEN_KEY) ?? "")}`,
  };
  const response = await fetch(urlFor(method, params), { headers, signal }).catch(() => {
    throw new Error("profd does not answer: is it running, and is the ssh tunnel still open?");
  });
  if (response.status === 401)
    throw new Error("For a link that works, run on that host: profctl ui");
  const reply = await response
    .json()
    .catch(() => ({ error: { message: `the reply is damaged (HTTP ${response.status})` } }));
  if (reply.error) throw new Error(reply.error.message);
  return reply;
}

/** Feeds one part of the page. It asks only when the question changes, and drops stale answers. */
export class Feed {
  #url = "";
  #abort = new AbortController();
  /** @type {Promise<any>} */
  #reply = Promise.resolve();
  #turn = 0;

  /**
   * @param {HTMLElement} part
   * @param {(problem: Error) => void} complain
   */
  constructor(part, complain) {
    this.part = part;
    this.complain = complain;
  }

  forget() {
    this.#url = "";
  }

  /**
   * @param {string} method
   * @param {Params} params
   * @param {(reply: any) => void} show
   */
  async load(method, params, show) {
    const turn = ++this.#turn,
      url = urlFor(method, params);
    if (url !== this.#url) {
      this.#url = url;
      this.#abort.abort();
      this.#abort = new AbortController();
      this.#reply = ask(method, params, this.#abort.signal);
    }
    this.part.setAttribute("aria-busy", "true");
    const reply = await this.#reply.catch((problem) => problem);
    if (turn !== this.#turn) return;
    this.part.setAttribute("aria-busy", "false");
    // What it had is no answer to this question.
    this.part.classList.toggle("failed", reply instanceof Error);
    if (reply instanceof Error) {
      this.forget();
      this.complain(reply);
    } else {
      show(reply);
    }
  }
}
