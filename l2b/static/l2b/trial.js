// Trying a rule or a contract: send the form as it stands, and show the answer below it.
document.addEventListener("DOMContentLoaded", () => {
  const button = document.getElementById("l2b-try");
  if (!button) return;
  const result = document.getElementById("l2b-trial");

  button.addEventListener("click", async () => {
    button.disabled = true;
    result.classList.remove("l2b-stale");
    result.textContent = "Replaying…";
    try {
      // A redirect leads to the login page.
      const options = { method: "POST", body: new FormData(button.form), redirect: "error" };
      const response = await fetch(button.dataset.url, options);
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      result.innerHTML = await response.text();
    } catch (error) {
      result.textContent = `The replay failed (${error.message}). Check that you are still logged in, and try again.`;
    } finally {
      button.disabled = false;
    }
  });
  // Through jQuery, because the client and carrier pickers send no other event.
  django.jQuery(button.form).on("input change", () => result.classList.add("l2b-stale"));
});
