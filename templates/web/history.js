// The inspector. It is served after page.js.

// A page that answers a form cannot be reloaded or gone back to without a warning. So the form is sent from here, and
// its fields are kept in the tab's history, and out of the address.
function inspector(form) {
  const unreached = document.querySelector("[data-unreached]");
  let latest = 0;

  const inspect = async () => {
    const fields = Object.fromEntries(new FormData(form));
    const own = ++latest;
    history.replaceState({ fields }, "", form.action);
    document.getElementById("inspected").ariaBusy = "true";
    const html = await fetch(form.action, { method: "POST", body: new URLSearchParams(fields) })
      .then((response) => response.text())
      .catch(() => "");
    if (own !== latest) return;
    document.getElementById("inspected").ariaBusy = "false";
    const answer = new DOMParser().parseFromString(html, "text/html");
    const isInspector = answer.getElementById("inspected") !== null;
    unreached.hidden = isInspector;
    if (isInspector) {
      for (const id of ["inspected", "beside"]) document.getElementById(id).replaceWith(answer.getElementById(id));
    } else {
      // Such as a sign-in that has ended.
      const reason = answer.querySelector("[role=alert], main h1")?.textContent ?? "The server did not answer.";
      unreached.textContent = `${reason.trim()} Your message is still here.`;
    }
  };

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    inspect();
  });
  const kept = history.state?.fields;
  if (kept) {
    for (const [name, value] of Object.entries(kept)) form.elements[name].value = value;
    if (kept.instructions) form.querySelector("details").open = true;
    inspect();
  }
}

document.addEventListener("DOMContentLoaded", () => document.querySelectorAll("[data-inspect]").forEach(inspector));

// It scrolls without a new entry in the history, which would lack the form's fields.
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-shows-layer]");
  if (!link) return;
  event.preventDefault();
  const layer = document.getElementById(link.hash.slice(1));
  layer.open = true;
  layer.scrollIntoView();
  layer.querySelector("summary").focus({ preventScroll: true });
});
