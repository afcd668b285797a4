import { defineConfig } from "vitest/config";

// Shared by all packages. Siblings resolve to their sources, so only the native build has to be current.
export default defineConfig({
  ssr: { resolve: { conditions: ["luce-source", "node"] } },
  test: {
    root: process.cwd(),
    include: ["test/**/*.test.ts"],
    // Compute threads spin at their barriers, so test files that share the cores slow each other down.
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 600_000,
  },
});
