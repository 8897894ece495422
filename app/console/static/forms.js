// What keeps a slip harmless, on every page: one request for a double click, and no lost typing.
// Whatever has data-keep outlives the save of another form, while it holds edits or a secret.
const on = (name, handle, options) => document.addEventListener(name, handle, options);
const busy = new WeakSet();
let isLeaving = false;
const ANSWERS = "form[hx-get] .outcome"; // to a question, which a save or an edit makes stale

on("input", ({ target }) => target.form?.querySelector(ANSWERS)?.replaceChildren());

// A quick answer can put something else under the pointer before the second click.
on(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, a") || event.target.closest(".keypad")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

on("htmx:confirm", (event) => {
  const { elt, verb, target } = event.detail;
  if (verb === "get") return;
  const replacesSecret = () => target.querySelector("[data-final]");
  const question = "This replaces what is shown here only once. Have you copied it?";
  if (busy.has(elt) || (replacesSecret() && !confirm(question))) event.preventDefault();
});

on("htmx:beforeRequest", ({ detail: { elt, xhr } }) => {
  busy.add(elt);
  xhr.addEventListener("loadend", () => {
    // After a save it stays busy, until the page that shows the result replaces it.
    if (!xhr.getResponseHeader("HX-Trigger")) busy.delete(elt);
  });
});

function isEdited(field) {
  if (field.options) {
    const first = [...field.options].findIndex((option) => option.defaultSelected);
    return field.selectedIndex !== Math.max(first, 0);
  }
  const isTicked = ["checkbox", "radio"].includes(field.type);
  return isTicked ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

const isDone = (part) => part.querySelector("[data-final]");
const hasEdits = (part) => !isDone(part) && [...part.querySelectorAll("input, select, textarea")].some(isEdited);
const parts = (root) => [...root.querySelectorAll("#main [data-keep]:not([data-keep] *)")];

on("saved", async ({ target, detail }) => {
  target.closest("form")?.removeAttribute("data-keep");
  document.querySelectorAll(ANSWERS).forEach((answer) => answer.replaceChildren());
  const toKeep = () => parts(document).filter((part) => hasEdits(part) || isDone(part));
  isLeaving = detail.leaves;
  if (isLeaving) return;
  if (!toKeep().length) return location.reload();
  const reply = await fetch(location.href).catch(() => null);
  const page = new DOMParser().parseFromString(reply?.ok ? await reply.text() : "", "text/html");
  const main = page.getElementById("main");
  if (!main) return location.reload();
  const places = new Map(parts(page).map((part) => [part.dataset.keep, part]));
  const [old, kept] = [document.getElementById("main"), toKeep()];
  old.replaceWith(main);
  for (const part of kept) places.get(part.dataset.keep)?.replaceWith(part);
  htmx.process(main);
});

addEventListener("beforeunload", (event) => {
  if (!isLeaving && parts(document).some((part) => !part.matches("[hx-get]") && hasEdits(part))) event.preventDefault();
});
