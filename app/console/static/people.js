// The address follows the filter, so that Back and a reload show the same list.
document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr, successful } }) => {
  if (successful && elt.matches("[role=search]")) history.replaceState(null, "", xhr.responseURL);
});
