// Makes the README's picture from a real run with a scripted model. Given a folder, it puts every view there instead.
import { join } from "node:path";
import { launchBrowser, signedInPage } from "../test/console/browser.ts";
import { openView, startScene } from "../test/console/scene.ts";

const LOOKS = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  narrow: { viewport: { width: 375, height: 760 } },
};

const [folder] = process.argv.slice(2);
const browser = await launchBrowser();
const { server, views, close } = await startScene();
try {
  if (folder) {
    for (const [look, options] of Object.entries(LOOKS)) {
      const page = await signedInPage(browser, server, options);
      for (const [name, view] of Object.entries(views)) {
        await openView(page, view);
        await page.screenshot({ path: join(folder, `${name.replace(" ", "-")}-${look}.png`) });
      }
    }
  } else {
    const page = await signedInPage(browser, server, {
      viewport: { width: 1280, height: 1104 },
      deviceScaleFactor: 1.5,
    });
    await openView(page, views.run);
    await page.screenshot({ path: "docs/images/console.png" });
  }
} finally {
  await Promise.all([browser.close(), close()]);
}
