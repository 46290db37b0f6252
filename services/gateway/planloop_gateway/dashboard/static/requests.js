// Keeps each request where it is being read, so that a click meant for one cannot land on another.
"use strict";

const topOf = (card) => Math.round(card.querySelector(BUTTONS)?.getBoundingClientRect().top ?? 0);
const cards = () => [...document.querySelectorAll(".waits, .gone")];
let before = [];

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.elt.id !== "page") return;
  before = cards().map((card) => ({
    id: card.id,
    top: topOf(card),
    height: card.getBoundingClientRect().height,
    stand: card.matches(".gone") ? card : standIn(card),
  }));
  for (const card of document.querySelectorAll(".gone")) card.remove();
});

function standIn(card) {
  const stand = Object.assign(document.createElement("section"), { className: "card gone" });
  stand.append(Object.assign(document.createElement("h2"), { textContent: "This no longer waits for you" }));
  const link = card.querySelector(".for");
  if (link) stand.append(link.cloneNode(true));
  const close = Object.assign(document.createElement("button"), { textContent: "Close the gaps" });
  close.addEventListener("click", ({ detail: clicks }) => {
    if (clicks > 1) return;
    for (const gap of document.querySelectorAll(".gone")) gap.remove();
    rest();
  });
  stand.append(close);
  return stand;
}

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (detail.requestConfig.elt.id !== "page") return;
  // A request that has gone leaves a gap of its size, for as long as one that stood below it is still there.
  let below = null;
  for (const { id, height, stand } of before.toReversed()) {
    if (id && byId(id)) {
      below = byId(id);
    } else if (below) {
      stand.style.height = `${height}px`;
      below.before(stand);
      below = stand;
    }
  }
  const tops = new Map(before.map(({ id, top }) => [id, top]));
  for (const card of document.querySelectorAll(".waits")) {
    if (!(Math.abs(tops.get(card.id) - topOf(card)) < 8)) rest(card);
  }
  showRest();
});
