// Comforts on top of pages that work without them; only the import needs a script. Text is never set as markup.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Before the first paint, so that a chosen theme does not flash.
root.dataset.theme = document.cookie.match(/memstrata-theme=(light|dark)/)?.[1] ?? "";
keep("memstrata-zone", Intl.DateTimeFormat().resolvedOptions().timeZone);

function keep(name, value) {
  document.cookie = `${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
}

function unfold(element) {
  for (let box = element?.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
}

function themeSwitch(button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "" : next;
    keep("memstrata-theme", root.dataset.theme);
  });
}

function signIn(form) {
  const takeLink = () => {
    const link = location.hash.startsWith("#msl-") ? location.hash.slice(1) : history.state?.link;
    if (!link) return;
    form.elements.key.value = link;
    history.replaceState({ link }, "", location.pathname); // Out of the address, but there after a reload.
    form.querySelector("[data-by-key]").hidden = true;
    form.querySelector("[data-by-link]").hidden = false;
    // It waits for a click, or any site could sign its visitors in as a user of its choice.
    form.querySelector("button").focus();
  };
  takeLink();
  addEventListener("hashchange", takeLink);
  form.addEventListener("submit", () => history.replaceState(null, ""));
}

function enterSends(field) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.form.requestSubmit(field.form.querySelector("button.primary"));
  });
}

function filter(field) {
  field.hidden = false;
  field.addEventListener("input", () => {
    const wanted = field.value.toLowerCase().split(/\s+/);
    for (const row of all("[data-filtered]")) {
      const text = (row.querySelector(".words") ?? row).textContent.toLowerCase();
      row.hidden = !wanted.every((word) => text.includes(word));
    }
    const isEmpty = (within) => !within.querySelector("[data-filtered]:not([hidden])");
    for (const group of all("[data-filter-group]")) group.hidden = isEmpty(group);
    for (const group of all("details[data-filter-group]")) group.open = field.value !== "";
    for (const note of all("[data-filter-none]")) note.hidden = !isEmpty(document);
  });
}

function copy(button) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const field = document.getElementById(button.dataset.copy);
    field.select();
    try {
      await navigator.clipboard.writeText(field.value);
      button.textContent = "Copied";
    } catch {
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected"; // Plain HTTP has no clipboard API.
    }
  });
}

function importer(form) {
  const input = form.querySelector("input[type=file]");
  const [box, bar, step, outcome, onward] = ["[data-progress]", "progress", "#import-step", "[data-outcome]", "[data-imported]"]
    .map((selector) => form.querySelector(selector));
  const warn = (event) => event.preventDefault();

  const progress = (doing, done, total) => {
    if (total) bar.value = done / total;
    else bar.removeAttribute("value");
    step.textContent = `${doing}${total ? `: ${Math.floor((100 * done) / total)}%.` : "…"} Keep this page open.`;
  };
  const finish = (lines, good) => {
    removeEventListener("beforeunload", warn);
    outcome.replaceChildren(...lines.map((line) => Object.assign(document.createElement("p"), { textContent: line })));
    outcome.className = `notice ${good ? "good" : "bad"}`;
    [box.hidden, outcome.hidden, onward.hidden, input.disabled, input.value] = [true, false, !good, false, ""];
  };
  // An export brings its switches and scopes along.
  const refreshState = async () => {
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    const state = page.getElementById("state");
    if (state) document.getElementById("state").replaceWith(state);
  };
  const latest = (request) => {
    if (request.getResponseHeader("Content-Type")?.startsWith("text/html")) {
      const alert = new DOMParser().parseFromString(request.responseText, "text/html").querySelector("[role=alert]");
      return { error: { message: alert?.textContent ?? `The server answered ${request.status}. Reload this page.` } };
    }
    try {
      return JSON.parse(request.responseText.slice(-20000).trimEnd().split("\n").pop());
    } catch {
      return {};
    }
  };

  input.addEventListener("change", () => {
    const [file] = input.files;
    if (!file) return;
    if (file.size > form.dataset.limit) return finish([`${file.name} is too large for this page. Use memstrata import.`], false);
    const url = new URL(form.action);
    url.searchParams.set("name", file.name);
    const request = new XMLHttpRequest(); // Unlike fetch, it reports the upload's progress.
    request.upload.addEventListener("progress", (event) => progress(`Uploading ${file.name}`, event.loaded, event.total));
    request.addEventListener("progress", () => {
      const { done, total } = latest(request);
      if (done !== undefined) progress(`Importing ${file.name}`, done, total);
    });
    request.addEventListener("loadend", () => {
      const { lines, error } = latest(request);
      finish(lines ?? [error?.message ?? "The connection broke. Choose the file again, and the import resumes."], !!lines);
      if (request.status === 200) refreshState();
    });
    [box.hidden, outcome.hidden, onward.hidden, input.disabled] = [false, true, true, true];
    progress(`Uploading ${file.name}`, 0, 0);
    addEventListener("beforeunload", warn);
    request.open("POST", url);
    request.send(file);
  });
}

document.addEventListener("DOMContentLoaded", () => {
  all("[data-theme-switch]").forEach(themeSwitch);
  all("[data-sign-in]").forEach(signIn);
  all("[data-enter-sends]").forEach(enterSends);
  all("[data-filter]").forEach(filter);
  all("[data-copy]").forEach(copy);
  all("[data-import]").forEach(importer);
  for (const each of all("[data-needs-script]")) each.hidden = false;
  unfold(document.getElementById(location.hash.slice(1))?.closest("li"));
  for (const button of all("[data-busy]")) {
    button.form.addEventListener("submit", () => (button.textContent = button.dataset.busy));
  }
});

// After the jump to the anchor, which takes the focus from an autofocus field.
addEventListener("load", () => {
  for (const field of all("[data-focus]")) {
    field.focus();
    field.setSelectionRange(field.value.length, field.value.length);
  }
});

document.addEventListener("click", (event) => {
  for (const popup of all("[data-popup][open]")) popup.open = popup.contains(event.target);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.isComposing) return;
  const popup = document.querySelector("[data-popup][open]");
  if (popup) {
    popup.open = false;
    popup.querySelector("summary").focus();
  } else {
    const cancel = document.querySelector("[data-escape]");
    const form = cancel?.closest("form");
    const hasInput = form && ("typed" in form.dataset || all("textarea", form).some((each) => each.value !== each.defaultValue));
    if (!hasInput) cancel?.click();
  }
});
