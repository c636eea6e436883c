// Small helpers for the page. Text only ever enters it as text, never as HTML.

export const part = (name) => document.getElementById(`pg-${name}`);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Give a `<select>` these `[value, label]` options. */
export function fill(select, options, value) {
  select.replaceChildren(...[...options].map(([key, label]) => new Option(label, key)));
  select.value = value;
  return select;
}

/** Set a part's text. Writing the same text again would make a screen reader repeat it. */
export function say(name, text, isError = false) {
  if (part(name).textContent !== text) part(name).textContent = text;
  part(name).classList.toggle("pg-error", isError);
}
