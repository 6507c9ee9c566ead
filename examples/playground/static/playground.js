const lineBits = 512;
const $ = (id) => document.getElementById(id);
const ask = (request) => JSON.parse(globalThis.bloom(JSON.stringify(request)));
const plural = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // strings become text, never markup
  return made;
}

function verdictOf({ key, verdict, tries }) {
  if (key === "") {
    return tries > 0 ? `No false positive in ${plural(tries, "try", "tries")}. Add more keys first.` : "Type a key to see its bits.";
  }
  const found = tries > 0 ? ` Found in ${plural(tries, "try", "tries")}.` : "";
  return {
    absent: `“${key}” is certainly absent: not all of its bits are set.`,
    present: `“${key}” is probably present, and it was indeed added.`,
    "false-positive": `“${key}” is a false positive: it was never added, but other keys set all of its bits.${found}`,
  }[verdict];
}

function draw(view) {
  const set = new Set(view.set);
  const probed = new Set(view.key === "" ? [] : view.probed);
  $("lines").querySelectorAll("i").forEach((cell, bit) => {
    cell.classList.toggle("set", set.has(bit));
    cell.classList.toggle("probed", probed.has(bit));
  });
  $("verdict").textContent = verdictOf(view);
  $("verdict").className = view.key === "" ? "" : view.verdict;
  $("summary").textContent = `${plural(view.keys, "key", "keys")} · ${set.size} of ${view.bits} bits set · ` +
    `false-positive rate ${Number((100 * view.rate).toPrecision(2))}%`;
}

function act(action, more) {
  const view = ask({ action, key: $("key").value, ...more });
  if (action === "find") $("key").value = view.key;
  draw(view);
}

function reset() {
  const bits = Number($("bits").value);
  const line = () => element("div", ...Array.from({ length: lineBits }, () => element("i")));
  $("lines").replaceChildren(...Array.from({ length: bits / lineBits }, line));
  act("reset", { bits, probes: Number($("probes").value) });
}

function calculate() {
  const { table, reasons, warning, error } = ask({ action: "calculate", given: Object.fromEntries(new FormData($("calculator"))) });
  $("problem").textContent = error.replace(/^bloom: /, "");
  $("warning").textContent = warning && `Note: ${warning}.`;
  $("reasons").textContent = (reasons ?? []).join(" ");
  $("columns").hidden = !table;
  $("answer").replaceChildren(...(table ?? []).map((cells, row) =>
    element("tr", ...cells.map((text, column) => element(row && column ? "td" : "th", text)))));
}

try {
  const go = new Go();
  go.run((await WebAssembly.instantiateStreaming(fetch("bloom.wasm"), go.importObject)).instance);
} catch (error) {
  $("loading").textContent = `The WebAssembly did not load: ${error.message}`;
  throw error;
}

$("key").oninput = () => act("view");
$("add").onsubmit = (event) => {
  event.preventDefault();
  if ($("key").value !== "") act("add");
  $("key").select();
};
$("fill").onclick = () => act("fill");
$("find").onclick = () => act("find");
$("clear").onclick = $("bits").onchange = $("probes").onchange = reset;
$("calculator").oninput = calculate;

reset();
calculate();
$("loading").remove();
document.querySelector("main").inert = false;
$("key").focus();
