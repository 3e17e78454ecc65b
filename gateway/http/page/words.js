// The query's words, which go alone or with its picture, drawing or colours.

import { byId, element } from "./dom.js";
import { state, update, watch } from "./state.js";

const input = byId("words");
const readsText = () => Boolean(state.collection?.models.some(({ reads_text }) => reads_text));
const takeWords = () => update({ words: readsText() ? input.value.trim() : "" });

/** The whole query, in the form of its other parts, or null. */
export function wholeQuery() {
  const { words, [state.source]: rest } = state;
  if (!words) return rest;
  return { message: { ...rest?.message, text: words }, view: rest?.view ?? (() => element("q", {}, words)) };
}

// Not at each keystroke, since half a word means something else.
byId("words-form").onsubmit = input.onchange = (event) => {
  event.preventDefault();
  takeWords();
};
input.oninput = () => {
  if (!input.value) takeWords();
};
watch(["collection"], () => {
  byId("words-form").hidden = !readsText();
  takeWords();
});
