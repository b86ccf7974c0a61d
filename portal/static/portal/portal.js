// Every page works without this script. It keeps figures fresh and adds copy buttons.

const main = document.querySelector("main");

// A page with `data-refresh` fetches itself again, and swaps in each `data-live` part that has changed.
async function refresh() {
  const response = await fetch(location.href, {
    headers: { "X-Refresh": "1" },
    signal: AbortSignal.timeout(10_000),
  });
  if (response.redirected || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next && next.innerHTML !== part.innerHTML && !isBeingSelected(part)) swap(part, next);
  }
}

function isBeingSelected(part) {
  const selection = getSelection();
  return !selection.isCollapsed && part.contains(selection.anchorNode);
}

function swap(part, next) {
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const scrolled = [...part.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  part.replaceChildren(...next.childNodes);
  part.querySelectorAll(".scroll").forEach((box, position) => (box.scrollLeft = scrolled[position] ?? 0));
  if (focused) part.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

async function keepFresh(milliseconds) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (document.hidden) continue;
    main.dataset.connection = await refresh().then(() => "up", () => "down");
  }
}

if (main.dataset.refresh) {
  main.dataset.connection = "up";
  keepFresh(1000 * main.dataset.refresh);
}

// On a phone the sections are one row, which may have to scroll to show the current one.
const section = document.querySelector("nav [aria-current]");
if (section) section.parentNode.scrollLeft = section.offsetLeft - (innerWidth - section.offsetWidth) / 2;

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = button.dataset.copied;
  });
}

// Reloading a page that shows a new secret must not post the form again and make another.
const shownOnce = document.querySelector("[data-shown-once]");
if (shownOnce) history.replaceState(null, "", shownOnce.dataset.shownOnce);
