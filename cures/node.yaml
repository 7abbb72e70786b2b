- flag: ['--max-old-space-size={number}', '--max_old_space_size={number}']
  program: node *
  unit: M
  from: [command, NODE_OPTIONS]
  default: node
  valued-options: [-r, --require, -e, --eval, -p, --print, -C, --conditions, --import, --loader, --env-file, --title]
  source: node --v8-options

- is: garbage
  frame: [libnode*, node]
  fact: mapped

- for: too-big
  frame: [libnode*, node]
  fact: mapped
  not-fact: flag-set
  cure: >
    Node may size its heap from the node's RAM, and then collects garbage too late for the job's limit. Try
    --max-old-space-size={budget_mib}; if it then reports a full heap, the data needs more memory.
  source: node --v8-options
  untested: no job was run into this

- for: heap-full
  fact: node-heap
  not-fact: known-heap
  cure: >
    Raise --max-old-space-size, and leave room for it in --mem.
  source: node --v8-options
  untested: no job was run into this

- for: [steady-growth, unclear-growth, too-big]
  frame: '* node::NodeArrayBufferAllocator::*'
  cure: >
    These lie outside the JavaScript heap, so --max-old-space-size does not bound them. Keep fewer, and read large files
    as streams.
  source: node --v8-options

- for: steady-growth
  frame: [libnode*, node]
  fact: mapped
  cure: >
    Run it with --heapsnapshot-near-heap-limit=1, and open the snapshot in Chrome's DevTools to see what keeps it.
  source: node --help
