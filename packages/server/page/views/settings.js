// The dialog for the system prompt and sampling. Its number fields have the names that a request has for them.
import { byId } from "../dom.js";
import { preferences, setPreferences } from "../state/preferences.js";

/** @returns {void} */
export function mountSettings() {
  const [dialog, form] = [byId("settings", HTMLDialogElement), byId("settings-form", HTMLFormElement)];
  const [systemBox, opener] = [byId("system", HTMLTextAreaElement), byId("open-settings")];
  const numbers = [...form.querySelectorAll("input")];

  function markIfSet() {
    const { system, sampling } = preferences();
    opener.classList.toggle("set", system !== "" || Object.keys(sampling).length > 0);
  }

  markIfSet();
  opener.addEventListener("click", () => {
    const { system, sampling } = preferences();
    systemBox.value = system;
    for (const input of numbers) input.value = String(sampling[input.name] ?? "");
    dialog.showModal();
  });
  byId("cancel-settings").addEventListener("click", () => dialog.close());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const given = numbers.filter(({ value }) => value !== "").map(({ name, valueAsNumber }) => [name, valueAsNumber]);
    setPreferences({ system: systemBox.value.trim(), sampling: Object.fromEntries(given) });
    markIfSet();
    dialog.close();
  });
}
