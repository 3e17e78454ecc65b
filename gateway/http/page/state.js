// What the parts of the page share.

export const state = {
  /** As ListCollections describes it. */
  collection: null,
  filter: "",
  /** Which of the next three is the query. Each is null, or {message, view}: an API Query, and its drawing function. */
  source: "picture",
  picture: null,
  sketch: null,
  palette: null,
  words: "",
  /** A name that ListModes gives. */
  mode: "",
  mirror: false,
  /** Null for the mode's own. */
  weights: null,
  /** "liked" or "disliked", by image id. */
  verdicts: new Map(),

  loading: true,
  /** Null, or {error, retry}. */
  failure: null,
  /** The images on show with what they answer; see search.js. */
  found: null,
  /** The id of the result that is open beside the query. */
  opened: null,
};

const watchers = [];

/** Calls `react` whenever one of the named parts is replaced. */
export function watch(names, react) {
  watchers.push({ names, react });
}

export function update(changes) {
  const changed = Object.keys(changes).filter((name) => state[name] !== changes[name]);
  Object.assign(state, changes);
  for (const { names, react } of watchers) {
    if (names.some((name) => changed.includes(name))) react();
  }
}
