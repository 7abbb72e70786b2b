// Keeps 100 MiB for a while at a time, so that most of its old generation is garbage.
const window = new Array(1600);
for (let i = 0; i < 12000; i++) {
  window[i % window.length] = new Array(8192).fill(i);
}
