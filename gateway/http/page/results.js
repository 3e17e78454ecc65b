// The grid of images, and what stands in for it when there are none.

import { byId, counted, element, hint, iconButton, shortName } from "./dom.js";
import { verdictButtons } from "./feedback.js";
import { searchByStored } from "./picture.js";
import { previewFrame } from "./previews.js";
import { loadCollections } from "./scope.js";
import { loadMore } from "./search.js";
import { state, update, watch } from "./state.js";
import { wholeQuery } from "./words.js";

const INDEX_COMMAND = "intarsia index FOLDER --collection NAME";

/** By id. They are reused from one search to the next, so that live results do not flicker. */
let cards = new Map();

export const resultActions = (id) => [
  ...verdictButtons(id),
  iconButton("search", `Search by ${shortName(id)}`, () => searchByStored(id)),
];

export const focusCard = (id) => cards.get(id)?.querySelector(".stage").focus();

function newCard(id) {
  const onclick = () => (state.found.query ? update({ opened: id }) : searchByStored(id));
  return element(
    "li",
    { className: "card" },
    element("button", { className: "stage", onclick }, previewFrame(state.collection, id)),
    element("span", { className: "name", title: id }, shortName(id)),
    element("div", { className: "row" }, element("span", { className: "score" }), ...resultActions(id)),
  );
}

function showCards() {
  const { results = [], query, isContinued } = state.found ?? {};
  const [focused, earlierCount] = [document.activeElement, cards.size];
  cards = new Map(results.map(({ id }) => [id, cards.get(id) ?? newCard(id)]));
  for (const { id, score } of results) {
    const card = cards.get(id);
    card.querySelector(".stage").ariaLabel = `${query ? "Open" : "Search by"} ${shortName(id)}`;
    card.querySelector(".row").hidden = !query;
    card.querySelector(".score").textContent = score?.toFixed(3);
  }
  byId("cards").replaceChildren(...cards.values());
  if (isContinued && focused === byId("more")) focusCard(results[earlierCount]?.id);
  else if (byId("cards").contains(focused)) focused.focus({ preventScroll: true });
  if (!isContinued) byId("results").scrollTop = 0;
}

function markOpened() {
  for (const [id, card] of cards) card.ariaCurrent = id === state.opened;
}

function summary({ query, results, total, next_page_token }) {
  if (!query) return `${counted(total, "image")}${total ? ". Pick one to search by it." : ""}`;
  return `${next_page_token ? "The best " : ""}${counted(results.length, "result")}`;
}

/** The title and the contents of the notice, if one is due. */
function notice() {
  const { loading, failure, collection, found, filter } = state;
  const button = (label, onclick) => element("button", { onclick }, label);
  const howToIndex = [hint("Add a folder of images with:"), element("code", {}, INDEX_COMMAND)];
  if (failure) {
    const cause = element("p", { className: "error" }, failure.error.message);
    return ["That did not work", cause, button("Try again", failure.retry)];
  }
  if (found?.results.length) return [];
  if (loading) return ["Loading…"];
  if (!collection) return ["No collections yet", ...howToIndex, button("Look again", loadCollections)];
  if (filter) return ["No images match", hint("Loosen the filter, or remove it.")];
  return ["This collection is empty", ...howToIndex];
}

function showStatus() {
  const { found, loading, failure } = state;
  const [title, ...contents] = notice();
  byId("results").ariaBusy = loading;
  byId("title").textContent = wholeQuery() ? "Results" : "Browse";
  byId("summary").textContent = found ? (loading ? "Loading…" : summary(found)) : "";
  byId("notice").replaceChildren(...(title ? [element("h3", {}, title), ...contents] : []));
  byId("more").hidden = !found?.next_page_token || Boolean(failure);
}

byId("more").onclick = loadMore;
watch(["found"], showCards);
watch(["found", "opened"], markOpened);
watch(["found", "loading", "failure"], showStatus);
showStatus();
