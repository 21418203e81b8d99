import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  logLevel: "warn",
  // The Markdown parser's build for workers never writes to innerHTML, which the page's policy forbids.
  resolve: { conditions: ["worker", ...defaultClientConditions] },
  build: {
    // The policy allows fonts only as files.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    license: { fileName: "assets/licenses.txt" },
    // `light-dark()` is left to the browser, which needs it anyway.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
  },
});
