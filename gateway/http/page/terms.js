// The sides of a match, which have a weight and a cost each.

export const TERM_NAMES = {
  color: "Colour",
  shape: "Shape",
  texture: "Texture",
  layout: "Layout",
  model: "Model",
  text: "Words",
};

/** Those that a search's weights say it used. */
export const termsOf = (weights) => Object.keys(TERM_NAMES).filter((term) => term in (weights ?? {}));
