// Installs the packed packages outside the checkout, as users do. `scripts/release.ts --test` runs it.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { releaseFolder, root } from "./workspace.ts";

const MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct";
const QWEN = ["qwen", "ggml", "kv", "llguidance", "planner"];
const scratch = mkdtempSync(join(tmpdir(), "luce-install-"));
after(() => rmSync(scratch, { recursive: true }));

const bare = { ...process.env, PATH: mkdtempSync(join(scratch, "bin-")) };
symlinkSync(process.execPath, join(bare.PATH, "node"));
for (const name of ["npm", "sh"]) {
  const found = execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();
  symlinkSync(realpathSync(found), join(bare.PATH, name));
}
const withCompiler = { ...process.env, LUCE_CUDA: "0" };

function tarball(name) {
  const folder = join(releaseFolder, "tarballs");
  const file = readdirSync(folder).find((entry) => new RegExp(`^luce-${name}-\\d`).test(entry));
  return file && join(folder, file);
}

function project(env = bare) {
  const cwd = mkdtempSync(join(scratch, "my project-"));
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  const attempt = (command, ...args) => spawnSync(command, args, { cwd, env, encoding: "utf8", maxBuffer: 2 ** 26 });
  const run = (...words) => {
    const { status, stdout, stderr, error } = attempt(...words);
    assert.equal(status, 0, error ?? stderr);
    return stdout;
  };
  return {
    cwd,
    attempt,
    run,
    install: (...specs) => run("npm", "install", "--no-audit", "--no-fund", ...specs),
    evaluate(code) {
      writeFileSync(join(cwd, "example.ts"), code);
      return run("node", "example.ts");
    },
  };
}

function blocks(readme, language) {
  const text = readFileSync(join(root, readme, "README.md"), "utf8");
  return [...text.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, code]) => code);
}

test("with no compiler, @luce/qwen runs the README's example", () => {
  const { install, evaluate, cwd } = project();
  install(...QWEN.map(tarball));
  assert.match(evaluate(blocks(".", "ts")[0]), /Paris/);
  assert.ok(!existsSync(join(cwd, "node_modules/@luce/ggml/build")));
});

test("@luce/llguidance works alone, and without its prebuild and Rust says what to install", () => {
  const { install, evaluate, attempt, run, cwd } = project();
  install(tarball("llguidance"));
  assert.equal(evaluate(blocks("packages/llguidance", "ts")[0]).trim(), "101");
  rmSync(join(cwd, "node_modules/@luce/llguidance/prebuilds"), { recursive: true });
  run("npm", "rebuild", "@luce/llguidance");
  assert.match(attempt("node", "example.ts").stderr, /install Rust 1\.88 or later/);
});

test("@luce/planner works alone", () => {
  const { install, evaluate } = project();
  install(tarball("planner"));
  assert.equal(evaluate(blocks("packages/planner", "ts").join("\n")), blocks("packages/planner", "text").join(""));
});

test("@luce/kv works alone", () => {
  const { install, evaluate, cwd } = project();
  install(tarball("kv"));
  assert.equal(evaluate(`${blocks("packages/kv", "ts")[0]}console.log(ledger.freeSlots);`).trim(), "2");
  assert.deepEqual(readdirSync(join(cwd, "node_modules/@luce")), ["kv"]);
});

test("@luce/ggml works alone, and names the package for a GPU", () => {
  const { install, evaluate } = project();
  install(tarball("ggml"));
  assert.match(evaluate(blocks("packages/ggml", "ts")[0]), /30, 40, 70/);
  const code = 'import { openDevice } from "@luce/ggml"; await openDevice({ device: "cuda" }).catch(console.log);';
  assert.match(evaluate(code), /npm install @luce\/ggml-cuda/);
});

for (const backend of ["cuda", "hip", "vulkan"]) {
  test(`@luce/ggml-${backend} gives a device, or says what to install`, { skip: !tarball(`ggml-${backend}`) }, () => {
    const { install, evaluate } = project();
    install(tarball("ggml"), tarball(`ggml-${backend}`));
    const open = `openDevice({ device: "${backend}" }).then(({ info }) => "has " + info.backend, String)`;
    const printed = evaluate(`import { openDevice } from "@luce/ggml"; console.log(await ${open});`);
    assert.match(printed, new RegExp(`has ${backend}|For ${backend}: .*; install .*(driver|ROCm)`));
  });
}

test("without its prebuild, @luce/ggml asks for a compiler, and builds with one", () => {
  const { install, evaluate, cwd } = project(withCompiler);
  install("--ignore-scripts", tarball("ggml"));
  rmSync(join(cwd, "node_modules/@luce/ggml/prebuilds"), { recursive: true });
  const rebuild = (env) => spawnSync("npm", ["rebuild", "@luce/ggml"], { cwd, env, encoding: "utf8" });
  assert.match(rebuild(bare).stderr, /install CMake and a C\+\+ compiler/);
  assert.equal(rebuild(withCompiler).status, 0);
  assert.match(evaluate(blocks("packages/ggml", "ts")[0]), /30, 40, 70/);
});

for (const [scope, flags, command] of [
  ["a global", ["--global", "--prefix", "."], "bin/luce"],
  ["a project's", [], "node_modules/.bin/luce"],
]) {
  test(`${scope} install of the last commit from its git URL gives a working luce`, () => {
    const { install, run, cwd } = project(withCompiler);
    install(...flags, `git+${pathToFileURL(root)}`);
    const asked = ["--model", MODEL, "--temperature", "0", "--max-tokens", "16", "What is the capital of France?"];
    assert.match(run(join(cwd, command), "run", ...asked), /Paris/);
  });
}
