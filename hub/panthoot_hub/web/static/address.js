// What the user has chosen to see. It is kept only in the page's address, so it outlasts a reload and can be sent on.

const ANY = /./;
const DAY = { test: (text) => /^(19|2\d)\d\d-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) };
const FILTERS = {
  station: ANY, label: ANY, verdict: /^(unreviewed|reviewed|confirmed|rejected|unsure)$/, shadow: /^(only|beside)$/,
  first_day: DAY, last_day: DAY,
};
const CHOICES = { ...FILTERS, rows: /^[1-9]\d{0,4}$/, tab: /^(map|stations|charts)$/, incident: /^\d{1,15}$/ };
export const FILTER_NAMES = Object.keys(FILTERS);

const pairsOf = (view, names) => names.filter((name) => view[name]).map((name) => [name, view[name]]);

/** Each choice is a text, which is empty if it is not made or makes no sense. */
export function readAddress() {
  const given = new URLSearchParams(location.search);
  return Object.fromEntries(Object.entries(CHOICES).map(([name, form]) => [name, form.test(given.get(name) ?? "") ? given.get(name) : ""]));
}

export function writeAddress(view, isStep) {
  const query = String(new URLSearchParams(pairsOf(view, Object.keys(CHOICES))));
  history[isStep ? "pushState" : "replaceState"](null, "", query ? `?${query}` : location.pathname);
}

export const filtersOf = (view) => new URLSearchParams(pairsOf(view, FILTER_NAMES));
