// Keeps the filters' fields and what the page shows in step.

// After Back, a browser may restore text that was typed for the next page.
window.addEventListener("pageshow", ({ persisted }) => {
  if (persisted) document.getElementById("filters")?.reset();
});

// A chip applies the text that has been typed but not submitted, rather than drop it.
document.addEventListener("click", ({ target }) => {
  const chip = target.closest("a.chip");
  const form = document.getElementById("filters");
  if (!chip || !form) return;
  const url = new URL(chip.href);
  for (const field of form.querySelectorAll("input:not([type=hidden]), select")) {
    if (field.value) {
      url.searchParams.set(field.name, field.value);
    } else {
      url.searchParams.delete(field.name);
    }
  }
  chip.href = url;
});
