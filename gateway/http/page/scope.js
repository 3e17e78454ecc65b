// Chooses the images to search: a collection and a filter.

import { call } from "./api.js";
import { byId } from "./dom.js";
import { loadModes } from "./mode.js";
import { state, update, watch } from "./state.js";

const picker = byId("collection");
const filter = byId("filter");

export async function loadCollections() {
  update({ loading: true, failure: null });
  try {
    const [{ collections }] = await Promise.all([call("ListCollections"), loadModes()]);
    picker.replaceChildren(...collections.map(({ name }) => new Option(name, name)));
    picker.disabled = !collections.length;
    picker.onchange = () => {
      history.replaceState(null, "", `?${new URLSearchParams({ collection: picker.value })}`);
      update({ collection: collections[picker.selectedIndex], found: null });
    };
    const wanted = new URLSearchParams(location.search).get("collection") ?? "default";
    const collection = collections.find(({ name }) => name === wanted) ?? collections[0];
    picker.value = collection?.name;
    update(collection ? { collection } : { loading: false });
  } catch (error) {
    update({ loading: false, failure: { error, retry: loadCollections } });
  }
}

// Not at each keystroke, since half an expression is an error.
byId("filter-form").onsubmit = filter.onchange = (event) => {
  event.preventDefault();
  update({ filter: filter.value.trim() });
};
filter.oninput = () => {
  if (!filter.value) update({ filter: "" });
};
watch(["failure"], () => (filter.ariaInvalid = state.failure?.error.reason === "BAD_FILTER"));
