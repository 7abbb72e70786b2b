// Holds 64 MiB in a buffer and 64 MiB on the JavaScript heap, after running a child process.
const status = require("child_process").spawnSync("sh", ["-c", "exit 4"]).status;
globalThis.buffer = Buffer.alloc(64 << 20, 1);
globalThis.numbers = new Array(8 << 20).fill(1.5);
console.log(status, buffer.length, numbers.length);
process.exit(0);
