// What is being looked at. It lives in the URL's fragment, so links and Back work.

/** @type {(view: URLSearchParams) => void} */
let onView = () => {};

export function currentView() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * @param {Record<string, string | number | undefined>} changes an empty value removes its key
 * @param {{replace?: boolean}} [how]
 */
export function go(changes, { replace = false } = {}) {
  const view = currentView();
  for (const [key, value] of Object.entries(changes)) {
    if (value === "" || value === undefined) view.delete(key);
    else view.set(key, String(value));
  }
  if (String(view) !== String(currentView())) {
    history[replace ? "replaceState" : "pushState"](null, "", `#${view}`);
  }
  onView(view);
}

/** @param {(view: URLSearchParams) => void} show is called now, and at every change */
export function followView(show) {
  onView = show;
  addEventListener("hashchange", () => show(currentView()));
  show(currentView());
}
