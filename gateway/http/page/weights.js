// A slider for each weight that the last search used.

import { byId, element } from "./dom.js";
import { state, update, watch } from "./state.js";
import { TERM_NAMES, termsOf } from "./terms.js";

const sliders = Object.entries(TERM_NAMES).map(([term, name]) => {
  const input = element("input", { type: "range", min: 0, max: 1, step: 0.01, ariaLabel: `${name} weight` });
  const figure = element("span", { className: "figure" });
  return { term, input, figure, row: element("label", { className: "slider" }, name, input, figure) };
});

function show() {
  // After a failure the user's weights stay on show, since they may be its cause.
  const used = state.found ? state.found.weights : state.weights;
  // They are left as set: the gateway's are rescaled, which would move a slider under the hand.
  const weights = { ...used, ...state.weights };
  const terms = termsOf(weights).filter((term) => used && (term in used || weights[term] === 0));
  byId("weights").hidden = terms.length < 2;
  byId("reset-weights").ariaDisabled = !state.weights;
  for (const { term, input, figure, row } of sliders) {
    row.hidden = !terms.includes(term);
    input.value = weights[term] ?? 0;
    figure.textContent = input.valueAsNumber.toFixed(2);
  }
}

const reset = () => update({ weights: null });

byId("sliders").append(...sliders.map(({ row }) => row));
byId("sliders").oninput = () => {
  // All are sent, because one left out would keep a default of another scale.
  const shown = sliders.filter(({ row }) => !row.hidden);
  update({ weights: Object.fromEntries(shown.map(({ term, input }) => [term, input.valueAsNumber])) });
};
byId("reset-weights").onclick = reset;
watch(["source", "words", "mode", "collection"], reset);
watch(["found", "weights"], show);
