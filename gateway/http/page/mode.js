// Chooses the kind of query, and how it is compared.

import { call } from "./api.js";
import { byId, narrowScreen } from "./dom.js";
import { state, update } from "./state.js";

/** The kind of query that each tab makes. */
const KINDS = { picture: "image", sketch: "sketch", palette: "palette" };

/** As the gateway describes them. */
let modes = [];
/** Each kind of query remembers its own mode. */
const modeOf = {};

export async function loadModes() {
  if (!modes.length) ({ modes } = await call("ListModes", {}));
  chooseSource(state.source);
}

export function chooseSource(source) {
  for (const radio of byId("source").elements) {
    radio.checked = radio.value === source;
    byId(radio.value).hidden = !radio.checked;
  }
  const offered = modes.filter(({ queries }) => queries.includes(KINDS[source]));
  const usual = offered.find(({ default_for }) => default_for.includes(KINDS[source]));
  const chosen = offered.find(({ name }) => name === modeOf[source]) ?? usual;
  const { name = "", description = "", mirrors = false } = chosen ?? {};
  byId("matching").hidden = source === "palette";
  byId("mode").replaceChildren(...offered.map((mode) => new Option(mode.title, mode.name)));
  byId("mode").value = name;
  byId("mode-hint").textContent = description;
  byId("mirroring").hidden = !mirrors;
  update({ source, mode: name, mirror: mirrors && byId("mirror").checked });
}

byId("source").onchange = ({ target }) => chooseSource(target.value);
byId("matching").onchange = () => {
  modeOf[state.source] = byId("mode").value;
  chooseSource(state.source);
};
const foldOptions = () => (byId("options").open = !narrowScreen.matches);
narrowScreen.addEventListener("change", foldOptions);
foldOptions();
chooseSource(state.source);
