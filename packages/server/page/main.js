// Imports run one way: views → text → dom.js, and views → state. The state knows nothing of the document.
import { decorateButtons } from "./dom.js";
import { loadChats } from "./state/chats.js";
import { watchServer } from "./state/server.js";
import { mountAttachments } from "./views/attachments.js";
import { mountComposer } from "./views/composer.js";
import { mountEngine } from "./views/engine.js";
import { mountNotice } from "./views/notice.js";
import { mountPanels } from "./views/panels.js";
import { mountSettings } from "./views/settings.js";
import { mountSidebar } from "./views/sidebar.js";
import { mountStatus } from "./views/status.js";
import { mountTranscript } from "./views/transcript.js";

decorateButtons();
mountPanels();
mountNotice();
mountStatus();
mountEngine();
mountSettings();
mountSidebar();
mountTranscript();
mountComposer();
mountAttachments();
watchServer();
await loadChats();
