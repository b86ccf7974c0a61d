// Shows the preview without leaving the page, so that the chosen file is still there to import.
const form = document.getElementById("import");
const preview = document.getElementById("preview");
const progress = form.querySelector("progress");

form.addEventListener("change", () => preview.replaceChildren());

form.addEventListener("submit", async (event) => {
  progress.style.display = "";
  if (event.submitter?.name === "import") return;
  event.preventDefault();
  preview.replaceChildren();
  try {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const result = page.getElementById("preview");
    if (!result) throw new Error(response.redirected ? "you are logged out" : `HTTP ${response.status}`);
    for (const fallback of result.querySelectorAll("noscript")) fallback.remove();
    preview.replaceChildren(...result.childNodes);
  } catch (error) {
    preview.textContent = `The preview failed (${error.message}). Reload the page and choose the file again.`;
  } finally {
    progress.style.display = "none";
  }
});
