// The two side panels lie beside the chat where there is room for them, and over it where there is not.
import { byId } from "../dom.js";
import { chatOpened } from "../state/chats.js";
import { preferences, setPreferences } from "../state/preferences.js";

/**
 * @param {string} id
 * @param {string} minWidth From this width of the window on, the panel lies beside the chat.
 * @returns {void}
 */
function mountPanel(id, minWidth) {
  const [panel, toggle, close] = [byId(id), byId(`toggle-${id}`), byId(`close-${id}`)];
  const hasRoom = matchMedia(`(min-width: ${minWidth})`);

  /** @param {boolean} open */
  function show(open) {
    panel.hidden = !open;
    panel.classList.toggle("overlay", !hasRoom.matches);
    toggle.ariaExpanded = String(open);
  }

  /** @param {boolean} open */
  function choose(open) {
    show(open);
    if (hasRoom.matches) setPreferences({ panels: { ...preferences().panels, [id]: open } });
    else (open ? close : toggle).focus();
  }

  const restore = () => show(hasRoom.matches && (preferences().panels[id] ?? true));
  const covers = () => !hasRoom.matches && !panel.hidden;
  restore();
  hasRoom.addEventListener("change", restore);
  toggle.addEventListener("click", () => choose(Boolean(panel.hidden)));
  close.addEventListener("click", () => choose(false));
  chatOpened.listen(restore);
  addEventListener("keydown", ({ key }) => key === "Escape" && covers() && choose(false));
  // The shade around an overlay is the body's own.
  document.body.addEventListener("click", ({ target }) => target === document.body && covers() && choose(false));
}

/** @returns {void} */
export function mountPanels() {
  mountPanel("sidebar", "56rem");
  mountPanel("engine", "76rem");
}
