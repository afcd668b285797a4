// The model's name, and what keeps the server from answering.
/** @import { Trouble } from "../state/server.js" */
import { byId, setText } from "../dom.js";
import { serverPolled, tryKey } from "../state/server.js";
import { whole } from "../text/format.js";

/** @type {Record<Trouble, [status: string, explanation: string]>} */
const TROUBLES = {
  offline: ["Offline", "The server is not answering. This page reconnects by itself when it is back."],
  loading: ["Loading", "The server is loading its model."],
  draining: ["Shutting down", "The server is finishing its answers, and takes no new messages."],
  lost: ["Device lost", "The server has lost its GPU, and has to be restarted."],
  needsKey: ["Locked", "This server needs its API key."],
  wrongKey: ["Locked", "That API key is wrong. Try another."],
};

/** @returns {void} */
export function mountStatus() {
  const [status, key] = [byId("status"), byId("key", HTMLInputElement)];
  serverPolled.listen(({ report, trouble }) => {
    status.className = report ? "ready" : "";
    byId("trouble").hidden = !trouble;
    byId("key-form").hidden = trouble !== "needsKey" && trouble !== "wrongKey";
    setText(byId("trouble-text"), trouble ? TROUBLES[trouble][1] : "");
    setText(status, report ? `${report.model.name} on ${report.model.device}` : TROUBLES[trouble][0]);
    status.title = report ? `A chat can be up to ${whole(report.model.contextLength)} tokens long.` : "";
  });
  byId("key-form").addEventListener("submit", (event) => {
    event.preventDefault();
    tryKey(key.value.trim());
    key.value = "";
  });
}
