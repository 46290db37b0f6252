// Keeps what a person has typed until it is sent: across loads of the page, and when its form has gone.
"use strict";

const FIELDS = "form[hx-post] :is(textarea, input:not([type]))";
const draftsKey = `drafts ${location.pathname}`;
const nameOf = (field) => `${field.form.getAttribute("id")} ${field.name}`;
// The form on its way to the API, whose text is not lost if the answer is what takes the form away.
let sending = null;
let watched = [];
let orphans = {};

function typedIn(scope) {
  const fields = [...scope.querySelectorAll(FIELDS)];
  return fields.filter((field) => field.value.trim() && field.value !== field.defaultValue);
}

function keepDrafts() {
  const stillTyped = watched.filter((field) => field.value.trim() && field.value !== field.defaultValue);
  const inFlight = stillTyped.filter((field) => sending?.contains(field));
  for (const field of stillTyped) {
    if (!field.isConnected && !inFlight.includes(field)) orphans[nameOf(field)] = field.value;
  }
  watched = [...new Set([...inFlight, ...typedIn(document)])];
  const drafts = Object.fromEntries(watched.map((field) => [nameOf(field), field.value]));
  sessionStorage[draftsKey] = JSON.stringify({ ...orphans, ...drafts });
  const [panel, text] = [byId("unsent"), Object.values(orphans).join("\n\n")];
  panel.hidden = !text;
  if (panel.querySelector("textarea").value !== text) panel.querySelector("textarea").value = text;
}

function restoreDrafts() {
  orphans = JSON.parse(sessionStorage[draftsKey] ?? "{}");
  for (const field of document.querySelectorAll(FIELDS)) {
    if (nameOf(field) in orphans) {
      field.value = orphans[nameOf(field)];
      field.form.dataset.edited = "yes";
      field.closest("details")?.setAttribute("open", "");
      delete orphans[nameOf(field)];
    }
  }
  keepDrafts();
}

// A page that only names a problem has no forms, and the drafts wait for the one that has.
if (["200", "404"].includes(byId("page").dataset.status)) {
  restoreDrafts();
  document.addEventListener("input", keepDrafts);
  document.addEventListener("reset", () => setTimeout(keepDrafts));
  document.addEventListener("htmx:afterSwap", keepDrafts);
}
byId("unsent").querySelector("button").addEventListener("click", () => {
  orphans = {};
  keepDrafts();
});
document.addEventListener("submit", ({ target }) => target.getAttribute("id") === "sign-out" && sessionStorage.clear());
