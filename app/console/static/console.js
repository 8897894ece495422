// What every page shares: htmx's requests and replies, and a few conveniences in forms.
import "./forms.js";
import { csrfHeader } from "./requests.js";

const on = (name, handle) => document.addEventListener(name, handle);
const each = (selector, handle) => document.querySelectorAll(selector).forEach(handle);

on("htmx:configRequest", ({ detail }) => Object.assign(detail.headers, csrfHeader));

on("htmx:beforeRequest", ({ detail: { elt, xhr, target } }) => {
  each("[aria-invalid]", (field) => field.removeAttribute("aria-invalid"));
  const bar = elt.querySelector("progress");
  if (!bar) return;
  target.replaceChildren();
  bar.hidden = false;
  xhr.addEventListener("loadend", () => (bar.hidden = true));
});

on("htmx:afterSwap", ({ detail: { target } }) => {
  if (!target.matches(".outcome")) return;
  target.scrollIntoView({ block: "nearest" });
  target.querySelector("[data-copy]")?.focus();
  const name = target.querySelector("[data-field]")?.dataset.field;
  const field = name && target.closest("form")?.querySelector(`[name="${CSS.escape(name)}"]`);
  if (field) {
    field.setAttribute("aria-invalid", "true");
    field.focus();
  }
});

on("htmx:sendError", ({ detail: { target } }) => {
  const note = { className: "note bad", textContent: "Postern does not answer. Try again." };
  target.replaceChildren(Object.assign(document.createElement("p"), note));
});

on("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  if (!navigator.clipboard) return; // an insecure page has none, and the selection must do
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
});

on("click", ({ target }) => target.matches("[data-print]") && print());

on("change", ({ target }) => {
  if (target.name !== "false_accept_rate") return;
  each("[data-rate]", (dot) => dot.classList.toggle("chosen", dot.dataset.rate === target.value));
});

each("[data-local-zone]", (field) => (field.value = Intl.DateTimeFormat().resolvedOptions().timeZone));
each("[data-from-fragment]", (field) => (field.value = location.hash.slice(1)));

// An id follows the name, until it is typed in itself.
on("input", ({ target }) => {
  const id = target.form?.querySelector("[data-from-name]");
  if (target === id) id.removeAttribute("data-from-name");
  else if (id && target.name === "name") id.value = target.value.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-") ?? "";
});
