// Draws why a result matched: paired objects on both pictures, the place found, costs and metadata.

import { boxElement, within } from "./boxes.js";
import { element, hint } from "./dom.js";
import { previewFrame } from "./previews.js";
import { TERM_NAMES, termsOf } from "./terms.js";

/** More outlines than there are colours would hide the pictures, so the later pairs show only when pointed at. */
const PAIR_COLOURS = ["#ff4fa3", "#22d3ee", "#ffd60a", "#7dea4c", "#ff8a3d", "#c4a2ff"];
const BACKDROP_SPAN = 0.95;

export function explanationOf(result, found, collection) {
  // An image that was deleted during the search has none.
  const { explanation = { pairs: [], costs: {}, agreeing_components: [] } } = result;
  const frames = { query: found.query.view(), result: previewFrame(collection, result.id) };
  if (result.box) frames.result.append(boxElement(within(result.box, result.indexed_box), "place"));
  const terms = result.explanation ? termsOf(found.weights) : [];
  const pairs = pairsOf(explanation, found);
  const rows = pairs.map((pair, rank) => outlinePair(pair, rank, frames, result, found.mode, terms));
  const notes = [result.box && "dashed where the query lies", explanation.mirrored && "mirrored"].filter(Boolean);
  return [
    figure(frames.query, "Query"),
    figure(frames.result, ["Result", ...notes].join(", ")),
    element(
      "div",
      { className: "facts", tabIndex: 0, role: "group", ariaLabel: "Costs and metadata" },
      costList(result.score, explanation, terms),
      rows.length > 0 && pairTable(rows, terms),
      metadataList(result),
    ),
  ];
}

function figure(frame, caption) {
  const stage = element("div", { className: "stage" }, frame);
  return element("figure", {}, stage, element("figcaption", { className: "hint" }, caption));
}

const isBackdrop = ({ box }) => Math.max(box.right - box.left, box.bottom - box.top) > BACKDROP_SPAN;

/** Closest first, but backdrops last, because their outlines say little. */
function pairsOf({ pairs }, { query_objects, weights }) {
  const costOf = ({ costs }) => termsOf(weights).reduce((sum, term) => sum + weights[term] * costs[term], 0);
  return pairs
    .map((pair) => ({ ...pair, wanted: query_objects.find(({ id }) => id === pair.query_object) }))
    .sort((first, second) => isBackdrop(first.wanted) - isBackdrop(second.wanted) || costOf(first) - costOf(second));
}

/** Outlines a pair in both frames, and returns its row of the table. */
function outlinePair({ wanted, image_object, costs }, rank, frames, result, mode, terms) {
  const badge = () => element("span", { className: "badge" }, String(rank + 1));
  const kind = rank < PAIR_COLOURS.length ? "pair" : "pair minor";
  const outlines = [frames.result.appendChild(boxElement(within(image_object.box, result.indexed_box), kind, badge()))];
  // A wanted colour has no place in the query.
  if (mode !== "colors") outlines.push(frames.query.appendChild(boxElement(wanted.box, kind, badge())));

  const chips = [wanted, image_object].map(({ color }) =>
    element("span", { className: "chip", title: color, style: { background: color } }),
  );
  const row = element(
    "tr",
    { tabIndex: 0 },
    element("th", { scope: "row" }, element("span", { className: "row" }, badge(), ...chips)),
    ...terms.map((term) => element("td", {}, costs[term].toFixed(2))),
  );
  const single = (isOn) => () => outlines.forEach((outline) => outline.classList.toggle("singled", isOn));
  row.onpointerenter = row.onfocus = single(true);
  row.onpointerleave = row.onblur = single(false);
  for (const node of [row, ...outlines]) node.style.setProperty("--pair", PAIR_COLOURS[rank] ?? "#e4e4e7");
  return row;
}

function costList(score, { costs, agreeing_components, shares = {} }, terms) {
  const bars = terms.map((term) =>
    element(
      "label",
      { className: "slider" },
      TERM_NAMES[term],
      element("progress", { value: costs[term] }),
      element("span", { className: "figure" }, costs[term].toFixed(2)),
    ),
  );
  return element(
    "section",
    { className: "costs" },
    element("h3", {}, `Score ${score.toFixed(3)}`),
    bars.length > 0 && hint("Costs, from 0 (the same) to 1"),
    ...bars,
    "text" in shares && hint(`The words make ${Math.round(100 * shares.text)}% of the distance.`),
    agreeing_components.length > 0 && hint(`Agrees in ${agreeing_components.join(", ")}.`),
  );
}

function pairTable(rows, terms) {
  const headings = ["Pair", ...terms.map((term) => TERM_NAMES[term])].map((name) =>
    element("th", { scope: "col" }, name),
  );
  return element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows));
}

function valueText({ list, ...single }) {
  return list ? list.values.map(valueText).join(", ") : String(Object.values(single)[0]);
}

function metadataList({ id, metadata }) {
  const entries = Object.entries({ id: { text: id }, ...metadata }).flatMap(([name, value]) => [
    element("dt", {}, name),
    element("dd", {}, valueText(value)),
  ]);
  return element("dl", { ariaLabel: "Metadata" }, ...entries);
}
