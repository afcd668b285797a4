// Builds the addon in a checkout, and in an installed package where no prebuild loads or LUCE_FROM_SOURCE is 1.
// A failure is only a warning, because everything but constrained output works without the addon.
import { loadAddon } from "./addon.ts";
import { buildAddon } from "./cargo.ts";
import { BUILT_ADDON } from "./paths.ts";

function needsBuild(): boolean {
  if (process.argv.includes("--from-source") || process.env.LUCE_FROM_SOURCE === "1") return true;
  try {
    loadAddon();
    return false;
  } catch {
    return true;
  }
}

try {
  if (needsBuild()) buildAddon(BUILT_ADDON);
} catch (error) {
  console.error(`llguidance was not built: ${(error as Error).message}`);
  console.error("Luce runs without it, but refuses schemas and grammars. Install Rust 1.88 or later, and build again.");
}
