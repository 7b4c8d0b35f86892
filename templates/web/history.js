// The inspector. It is served after page.js.

// It scrolls without a new entry in the history, which would lack the form that this page answers.
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-shows-layer]");
  if (!link) return;
  event.preventDefault();
  const layer = document.getElementById(link.hash.slice(1));
  layer.open = true;
  layer.scrollIntoView();
  layer.querySelector("summary").focus({ preventScroll: true });
});
