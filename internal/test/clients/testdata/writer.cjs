// Adds 0, 1, 2 and so on to a filter, and prints a line for each add that is acknowledged.
// Arguments: the filter's name, and each node's HOST:PORT.
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");

async function main(name, ...addresses) {
  const sentinels = addresses.map((address) => address.split(":")).map(([host, port]) => ({ host, port: Number(port) }));
  const client = new Redis({ sentinels, name: "siftdb" });
  client.on("error", () => {});
  for (let n = 0; ; await sleep(5)) {
    try {
      await client.call("BF.ADD", name, n);
      n++;
      console.log();
    } catch {
      // The same number is sent again.
    }
  }
}

main(...process.argv.slice(2));
