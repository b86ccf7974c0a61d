// Show only the fields that the chosen kind of override takes, and say what it will do.
document.addEventListener("DOMContentLoaded", () => {
  const select = document.querySelector("select[data-kinds]");
  if (!select) return;
  const kinds = JSON.parse(select.dataset.kinds);
  const parts = new Set(Object.values(kinds).flatMap((kind) => [...kind.required, ...kind.optional]));

  function show() {
    const { required = [], optional = [], effect } = kinds[select.value] ?? {};
    for (const part of parts) {
      const row = document.querySelector(`.form-row.field-${part}`);
      const isTaken = required.includes(part) || optional.includes(part);
      row.classList.toggle("hidden", !isTaken);
      row.querySelector("label").classList.toggle("required", required.includes(part));
      document.getElementById(`id_${part}`).disabled = !isTaken;
    }
    if (effect) document.querySelector("#id_kind_helptext > div").textContent = effect;
  }
  select.addEventListener("change", show);
  show();
});
