// Keeps `state.found` in step with the query, or with the collection while there is none.

import { call } from "./api.js";
import { state, update, watch } from "./state.js";
import { wholeQuery } from "./words.js";

const PAGE_SIZE = 30;
/** Changes that come this close together make one request. */
const PAUSE_MILLISECONDS = 80;

let latest = new AbortController();

/** Abandons any earlier request. With `earlier`, fetches the page that follows it. */
async function load(earlier = null) {
  if (!state.collection) return;
  latest.abort();
  const { signal } = (latest = new AbortController());
  update({ loading: true, failure: null });
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  try {
    signal.throwIfAborted();
    const query = wholeQuery();
    const scope = { collection: state.collection.name, filter: state.filter ? { expression: state.filter } : null };
    const page = await (query ? search : browse)(scope, earlier?.next_page_token, signal);
    signal.throwIfAborted();
    const results = [...(earlier?.results ?? []), ...page.results];
    update({ loading: false, found: { ...page, results, query, mode: state.mode, isContinued: Boolean(earlier) } });
  } catch (error) {
    if (!signal.aborted) update({ loading: false, found: earlier, failure: { error, retry: () => load(earlier) } });
  }
}

function search(scope, page_token, signal) {
  const { mode, mirror, weights, verdicts } = state;
  const judged = (wanted) => [...verdicts].filter(([, verdict]) => verdict === wanted).map(([id]) => ({ id }));
  const query = wholeQuery().message;
  const mode_name = state[state.source] ? mode : "";
  const request = { ...scope, query, mode_name, mirror, weights, top_k: PAGE_SIZE, page_token };
  return call("Search", { ...request, liked: judged("liked"), disliked: judged("disliked") }, signal);
}

async function browse(scope, page_token, signal) {
  const [{ images, next_page_token }, { count }] = await Promise.all([
    call("ListImages", { ...scope, page_size: PAGE_SIZE, page_token }, signal),
    call("CountImages", scope, signal),
  ]);
  return { results: images, next_page_token, total: Number(count) };
}

export function loadMore() {
  if (!state.loading) load(state.found);
}

const QUERY_PARTS = ["source", "picture", "sketch", "palette", "words", "mode", "mirror", "weights", "verdicts"];
watch(["collection", "filter", ...QUERY_PARTS], () => load());
