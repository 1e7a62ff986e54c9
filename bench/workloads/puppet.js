// Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
const below = (bound) => Math.floor(Math.random() * bound);
const record = (meanBytes) => new Array((meanBytes / 4 + below(meanBytes * 1.5)) >> 3).fill(0.5);
const sessions = new Array(2048), kept = new Map(), scratch = [];
let table = Buffer.alloc(0), first = 0, next = 0;

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  let [churn, sessionBytes, add, drop, scratchCount, tableKiB] = line.split(" ").map(Number);
  while (churn-- > 0) sessions[below(sessions.length)] = record(sessionBytes);
  while (add-- > 0) kept.set(next++, record(1024));
  while (drop-- > 0) kept.delete(first++);
  while (scratch.length < scratchCount) scratch.push(record(256 << 10));
  scratch.length = scratchCount;
  if (table.length !== tableKiB << 10) table = Buffer.alloc(tableKiB << 10, "x");
});
