// The inspector, conversations and admin pages. It is served after page.js.

document.addEventListener("click", (event) => {
  const layer = event.target.closest(".legend a");
  if (layer) document.getElementById(layer.hash.slice(1)).open = true;
});
