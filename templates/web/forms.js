// Forms that lose nothing: drafts, Back and reload, double clicks, and lists of boxes to tick.

// A draft stays in this tab until its form is accepted or cancelled.
const draftKey = (form, name = form.dataset.draft) => `draft ${name} ${form.getAttribute("action").split("#")[0]}`;
const draftKeys = (form) => [form.dataset.draft, form.dataset.alsoSends].filter(Boolean).map((name) => draftKey(form, name));

function keepDraft(form) {
  const fields = all("[data-kept]", form);
  const nameOf = (field) => (field.type === "checkbox" ? `${field.name} ${field.value}` : field.name);
  const stateOf = (field) => (field.type === "checkbox" ? "checked" : "value");
  const save = () => {
    const draft = Object.fromEntries(fields.map((field) => [nameOf(field), field[stateOf(field)]]));
    sessionStorage.setItem(draftKey(form), JSON.stringify(draft));
  };
  if ("typed" in form.dataset) save();
  const draft = JSON.parse(sessionStorage.getItem(draftKey(form)) ?? "{}");
  for (const field of fields.filter((each) => nameOf(each) in draft)) {
    field[stateOf(field)] = draft[nameOf(field)];
    if (field.type === "date" && field.value) unfold(field);
  }
  form.addEventListener("input", save);
  form.addEventListener("change", save);
  form.addEventListener("submit", () => sessionStorage.setItem("sent", JSON.stringify(draftKeys(form))));
  form.querySelector("[data-discard]")?.addEventListener("click", () => draftKeys(form).forEach((key) => sessionStorage.removeItem(key)));
  // A yes that was asked for one text does not hold for another.
  form.querySelector("textarea")?.addEventListener("input", () => form.querySelector(".notice.ask")?.remove());
}

function dropSentDrafts() {
  // Not after a refusal, nor after Back or a reload, which may come from the browser's own error page.
  const isRefusal = root.dataset.posted === "[]";
  if (!isRefusal && performance.getEntriesByType("navigation")[0].type === "navigate") {
    JSON.parse(sessionStorage.getItem("sent") ?? "[]").forEach((key) => sessionStorage.removeItem(key));
  }
  sessionStorage.removeItem("sent");
}

// A browser asks before it sends a form again, or shows an error. So the answer to a form becomes a plain entry of the
// history, which holds the form if it was only a preview. That keeps a topic or a pasted text out of every address.
function surviveBackAndReload() {
  if (root.dataset.posted) {
    history.replaceState({ posted: JSON.parse(root.dataset.posted) }, "", location.href);
  } else if (history.state?.posted?.length) {
    const form = Object.assign(document.createElement("form"), { method: "post", action: location.href, hidden: true });
    for (const [name, value] of history.state.posted) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    document.querySelector("main").hidden = true;
    document.body.appendChild(form).submit();
  } else if (new URLSearchParams(location.search).has("done")) {
    // "Deleted" or "Saved" is news only once.
    const address = new URL(location.href);
    address.searchParams.delete("done");
    history.replaceState(history.state, "", address);
  }
}

function ticks(form) {
  const boxesIn = (within) => all("input[type=checkbox]:not([data-tick-all])", within);
  const masters = all("[data-tick-all]", form).map((master) => [master, boxesIn(master.closest("[data-tick-group], form"))]);
  const update = () => {
    for (const [master, boxes] of masters.filter(([, boxes]) => boxes.length)) {
      master.checked = boxes.some((box) => box.checked);
      master.indeterminate = master.checked && !boxes.every((box) => box.checked);
    }
    const boxes = boxesIn(form);
    const count = boxes.filter((box) => box.checked).length;
    form.querySelector("[data-tick-count]").textContent = boxes.length ? `${count} of ${boxes.length}` : "";
    for (const button of all("[data-needs-tick]", form)) button.disabled = !count;
  };
  form.addEventListener("input", (event) => {
    const [master, boxes] = masters.find(([each]) => each === event.target) ?? [];
    if (master && boxes.length) {
      const checked = !boxes.every((box) => box.checked);
      for (const box of boxes) box.checked = checked;
    }
    update();
  });
  update();
}

// The server's count holds while everything is ticked. After that, only the ticks can be counted here.
function countRemoved(headline) {
  const form = document.querySelector("[data-ticks]");
  if (!form) return;
  const everything = headline.textContent;
  const counted = (selector, thing) => {
    const number = all(selector, form).filter((box) => box.checked).length;
    return number ? `${number} ${thing}${number === 1 ? "" : "s"}` : "";
  };
  const update = () => {
    const isWhole = !form.querySelector("[name=goes]:not(:checked)");
    const facts = counted(".ticks input", "fact");
    const conversations = counted("[data-tick-all]", "conversation");
    const ticked = [facts, conversations && `the ticked words in ${conversations}`].filter(Boolean).join(" and ");
    headline.textContent = isWhole ? everything : ticked || "no facts and no messages";
    for (const note of all("[data-if-unticked]")) note.hidden = isWhole;
  };
  form.addEventListener("input", update);
  update();
}

document.addEventListener("DOMContentLoaded", () => {
  dropSentDrafts();
  if (document.querySelector("[data-erased]")) sessionStorage.clear();
  surviveBackAndReload();
  all("[data-draft]").forEach(keepDraft);
  all("[data-ticks]").forEach(ticks);
  all("[data-removed]").forEach(countRemoved);
  for (const form of all("[data-sign-out]")) form.addEventListener("submit", () => sessionStorage.clear());
});

// The second click of a double click would send the form again, or hit whatever the next page has in that place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button:not(.switch)")) event.preventDefault();
});

// A page that the browser kept for Back may show what has been deleted since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
