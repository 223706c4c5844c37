// Comforts on top of forms that work without scripts.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];
const FOCUSABLE = "a, button, summary, [tabindex]";

// What is typed into a form survives a reload, until the server has accepted that form. It stays in this tab,
// and signing out clears it.
function keepDrafts() {
  const saved = document.body.dataset.saved.split(" ");
  for (const [key, draft] of Object.entries(sessionStorage)) {
    if (saved.some((once) => once && draft.startsWith(`{"once":"${once}"`))) sessionStorage.removeItem(key);
  }
  for (const form of all("form[data-keep]")) {
    const key = `${document.body.dataset.person}:${form.dataset.keep}`;
    const fields = [...form.querySelectorAll("textarea, select, input:not([type=hidden])")];
    const ticks = (field) => ["checkbox", "radio"].includes(field.type);
    const id = (field) => (ticks(field) ? `${field.name}=${field.value}` : field.name);
    const read = () => Object.fromEntries(fields.map((field) => [id(field), ticks(field) ? field.checked : field.value]));
    const keep = () => sessionStorage.setItem(key, JSON.stringify({ once: form.elements.once.value, values: read() }));
    const kept = JSON.parse(sessionStorage.getItem(key))?.values;
    if (kept) {
      for (const field of fields) {
        if (!(id(field) in kept) || kept[id(field)] === read()[id(field)]) continue;
        field[ticks(field) ? "checked" : "value"] = kept[id(field)];
        form.closest("details")?.setAttribute("open", "");
        form.querySelector("[data-restored]")?.removeAttribute("hidden");
      }
      keep();
    }
    form.addEventListener("input", keep);
  }
  for (const form of all("[data-forget]")) form.addEventListener("submit", () => sessionStorage.clear());
}

// 1 to 4 choose a rating and correct it, until another character begins the reasons. From then on they need Alt.
// Ctrl+Enter submits, and Enter sends a chat message.
function onKey(event) {
  // Safari ends an input method's composition before it sends the Enter that chose the word, and marks that with 229.
  if (event.isComposing || event.repeat || (event.keyCode === 229 && event.key === "Enter")) return;
  const typing = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  const command = event.ctrlKey || event.metaKey;
  if (event.key === "Enter") {
    const sends = event.target.matches("[data-enter-sends]") && !event.shiftKey && matchMedia("not (pointer: coarse)").matches;
    const form = event.target.form ?? document.querySelector("[data-rating]");
    if (form && (command || sends)) {
      event.preventDefault();
      form.requestSubmit();
    }
    return;
  }
  const digit = /^(?:Digit|Numpad)([1-4])$/.exec(event.code)?.[1];
  const choice = digit && document.querySelector(`[data-rating] [name=rating][value="${digit}"]`);
  // The same keys give signs, such as the quotation mark that reasons may begin with.
  if (choice && !command && (event.altKey || (!typing && /^\p{Nd}$/u.test(event.key)))) {
    event.preventDefault();
    choice.click();
    if (!typing) choice.focus();
  } else if (event.target.matches("[name=rating]") && !command && /^(\S|Dead|Process)$/u.test(event.key)) {
    event.target.form.elements.reasons?.focus();
  }
}

async function awaitReply(url, then, pause = 300) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  try {
    const response = await fetch(url);
    if (response.redirected || !(await response.json()).waiting) return location.replace(then);
  } catch {
    // The server may be restarting. The message is stored, so keep asking.
  }
  awaitReply(url, then, Math.min(pause * 1.2, 2000));
}

// A job's page keeps itself up to date. A part is replaced only when it has changed, and what was open stays open.
async function follow(pause = 400) {
  const url = document.querySelector("[data-live]")?.dataset.live;
  if (!url) return;
  await new Promise((resolve) => setTimeout(resolve, pause));
  try {
    const response = await fetch(url);
    if (response.redirected || response.status === 404) return location.replace(url);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of all("[data-part]")) {
      const fresh = page.querySelector(`[data-part="${part.dataset.part}"]`);
      if (!fresh && response.ok) return location.replace(url);
      if (!fresh || fresh.dataset.shown === part.dataset.shown) continue;
      for (const open of part.querySelectorAll("details[open][id]")) page.getElementById(open.id)?.setAttribute("open", "");
      const focused = [...part.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
      delete part.dataset.live;
      Object.assign(part.dataset, fresh.dataset);
      part.replaceChildren(...[...fresh.children].filter((child) => child.localName !== "noscript"));
      part.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
      labelCells();
    }
  } catch {
    // The server may be restarting. The job goes on without it.
  }
  follow(Math.min(pause * 1.2, 2000));
}

function limitUploads() {
  for (const field of all("[data-most-bytes]")) {
    field.addEventListener("change", () => {
      const over = [...field.files].reduce((sum, file) => sum + file.size, 0) > field.dataset.mostBytes;
      field.setCustomValidity(over ? `Choose at most ${field.dataset.mostBytes / 2 ** 20} MB at a time.` : "");
    });
  }
}

// A page opens where its reader goes on, such as at the start of the last reply, wherever the focus is.
function goToStart() {
  const [start] = all("[data-start]");
  const [form] = all("[data-focus]");
  if (matchMedia("not (pointer: coarse)").matches) form?.querySelector("textarea, button").focus({ preventScroll: true });
  if (!start || all("main > [role=alert]").length) return;
  history.scrollRestoration = "manual";
  const end = (form ?? start).getBoundingClientRect().bottom + 24 - innerHeight;
  scrollBy(0, Math.min(start.getBoundingClientRect().top - 16, end));
}

// On a phone a table's rows become blocks, in which each cell names its column.
function labelCells() {
  for (const table of all("[data-stack-on-phone]")) {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("tbody td")) {
      if (cell.textContent.trim()) cell.dataset.label = headings[cell.cellIndex];
    }
    table.classList.add("stacked");
  }
}

function offerCopies() {
  for (const button of all("[data-copy]")) {
    button.hidden = !navigator.clipboard;
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(button.dataset.copy);
      button.textContent = "Copied";
    });
  }
  for (const link of all("[data-file]")) {
    link.href = URL.createObjectURL(new Blob(["\ufeff", link.dataset.file], { type: "text/csv" }));
    link.hidden = false;
  }
}

document.addEventListener("keydown", onKey);
// A page that the browser kept for its Back button holds forms that have been sent.
addEventListener("pageshow", (event) => event.persisted && location.reload());
for (const marker of all("[data-await]")) awaitReply(marker.dataset.await, marker.dataset.then);
if (matchMedia("(max-width: 56rem)").matches) for (const part of all("[data-fold-on-phone]")) part.open = false;
for (const link of all(".menu [aria-current]")) link.parentElement.scrollLeft = link.offsetLeft - 60;
follow();
limitUploads();
offerCopies();
labelCells();
keepDrafts();
goToStart();
