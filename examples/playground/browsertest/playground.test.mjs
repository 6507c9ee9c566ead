// Drives the playground, and the report of kvcli bench, in headless Chromium.
// .ci/playground runs it.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, beforeEach, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

describe("the playground", { timeout: 300_000 }, () => {
  const dir = mkdtempSync(join(tmpdir(), "playground-"));
  let server, url, browser, page, errors;
  const count = (selector) => page.locator(selector).count();
  const text = (selector) => page.locator(selector).innerText();
  const click = (name) => page.getByRole("button", { name, exact: true }).click();

  before(async () => {
    execFileSync("go", ["build", "-o", join(dir, "playground"), ".."], { stdio: "inherit" });
    server = spawn(join(dir, "playground"), ["-listen", "127.0.0.1:0"], { stdio: ["ignore", "pipe", "inherit"] });
    const [greeting] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
    url = /http:\S+/.exec(greeting)?.[0];
    assert.ok(url, "the server did not start");
    const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
    browser = await chromium.launch({ executablePath });
  });

  after(async () => {
    await browser?.close();
    server?.kill();
    rmSync(dir, { recursive: true });
  });

  beforeEach(async () => {
    page = await browser.newPage();
    errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.goto(url);
    await page.locator("main:not([inert])").waitFor();
  });

  afterEach(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });

  it("shows a key's bits as it is typed, and sets them when it is added", async () => {
    await page.fill("#key", "apple");
    assert.match(await text("#verdict"), /certainly absent/);
    assert.deepEqual([await count("#lines .probed"), await count("#lines .set")], [3, 0]);
    await page.press("#key", "Enter");
    assert.match(await text("#verdict"), /probably present/);
    assert.deepEqual([await count("#lines .probed.set"), await count("#lines .set")], [3, 3]);
  });

  it("finds a false positive once there are keys", async () => {
    await click("Find a false positive");
    assert.match(await text("#verdict"), /No false positive/);
    await click("Add 25 keys");
    await click("Find a false positive");
    assert.match(await text("#verdict"), /is a false positive/);
    assert.ok(await count("#lines .probed.set") > 0);
    assert.equal(await count("#lines .probed:not(.set)"), 0);
  });

  it("starts again at a new size", async () => {
    await click("Add 25 keys");
    await page.selectOption("#bits", "2048");
    assert.match(await text("#summary"), /^0 keys · 0 of 2048 bits/);
    assert.equal(await count("#lines i"), 2048);
  });

  it("calculates, and says what is missing", async () => {
    assert.match(await text("#answer"), /9,585,059/);
    await page.fill("[name=keys]", "");
    assert.match(await text("#problem"), /also give keys \(n\) or bits \(m\)/);
    await page.fill("[name=bits]", "16MiB");
    assert.match(await text("#answer"), /14,002,807/);
  });

  it("explains its columns, and says when the rate was not used", async () => {
    assert.match(await text("#columns"), /textbook.*classic.*siftdb.*cache lines/s);
    assert.equal(await text("#warning"), "");
    await page.fill("[name=bits]", "80Mbit");
    assert.match(await text("#warning"), /rate of 1% .* was not used/);
    await page.fill("[name=keys]", "");
    await page.fill("[name=bits]", "1");
    assert.match(await text("#problem"), /1 bit cannot/);
    assert.equal(await text("#warning"), "");
  });

  it("keeps typed markup as text", async () => {
    await page.fill("#key", "<b>bold</b>");
    await page.fill("[name=keys]", "<b>bold</b>");
    assert.match(await text("#verdict"), /<b>bold<\/b>/);
    assert.match(await text("#problem"), /<b>bold<\/b>/);
    assert.equal(await count("b"), 0);
  });

  it("fits a phone", async () => {
    await page.setViewportSize({ width: 360, height: 720 });
    await page.fill("#key", "long".repeat(40));
    await page.fill("[name=keys]", "1e12");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });

  it("shows the false positive beside its button on a phone", async () => {
    await page.setViewportSize({ width: 390, height: 720 });
    await page.selectOption("#bits", "2048");
    await click("Add 25 keys");
    await click("Find a false positive");
    const { y, height } = await page.locator("#verdict").boundingBox();
    assert.ok(y >= 0 && y + height <= 720, `the answer is at ${y}`);
  });

  it("keeps each number on one line on a phone", async () => {
    await page.setViewportSize({ width: 390, height: 720 });
    for (const keys of ["1B", "1e12"]) {
      await page.fill("[name=keys]", keys);
      const broken = await page.$$eval("#answer td", (cells) => cells.filter((cell) => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return !cell.textContent.includes(" ") && range.getClientRects().length > 1;
      }).map((cell) => cell.textContent));
      assert.deepEqual(broken, []);
    }
  });

  it("shows a key with its spaces as typed", async () => {
    await page.fill("#key", "a  b");
    assert.match(await text("#verdict"), /“a {2}b”/);
  });

  it("states a contradiction in the table's units", async () => {
    await page.fill("[name=bits]", "1MB");
    assert.match(await text("#problem"), /1,000,000 keys in 8,000,000 bits \(977 KiB\) is 2\.158% \(1 in 46\) at best, not 1% /);
  });

  it("says why the columns differ in probes or in keys", async () => {
    assert.match(await text("#reasons"), /^The probes differ because/);
    await page.fill("[name=probes]", "7");
    assert.equal(await text("#reasons"), "");
    await page.fill("[name=keys]", "");
    await page.fill("[name=probes]", "");
    await page.fill("[name=rate]", "1e-15");
    await page.fill("[name=bits]", "1GB");
    assert.match(await text("#reasons"), /64 bits, so with 18,446 keys equal hashes alone give a rate of 1e-15/);
  });

  it("shows the whole report of kvcli bench, with readable plots, at each width", async () => {
    const keys = join(dir, `${"long".repeat(20)}.txt`), report = join(dir, "report.html");
    writeFileSync(keys, Array.from({ length: 5000 }, (_, i) => i).join("\n"));
    execFileSync("go", ["run", "../../../cmd/kvcli", "bench", "--keys", keys, "--lookups", "5000", "--report", report]);
    await page.goto(pathToFileURL(report).href);
    assert.equal(await count("svg"), 3);
    for (const width of [390, 1280]) {
      await page.setViewportSize({ width, height: 800 });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      const cutOff = await page.$$eval("table", (all) => all.filter((table) => table.scrollWidth > table.clientWidth + 1).length);
      assert.equal(cutOff, 0);
      const unreadable = await page.$$eval("svg text", (all) => all.filter((label) => {
        const box = label.getBoundingClientRect(), plot = label.ownerSVGElement.getBoundingClientRect();
        const { a, b } = label.getScreenCTM();
        return parseFloat(getComputedStyle(label).fontSize) * Math.hypot(a, b) < 12 || box.left < plot.left || box.right > plot.right;
      }).map((label) => label.textContent));
      assert.deepEqual(unreadable, []);
    }
  });
});
