- flag: ['-Xmx{size}', '-XX:MaxHeapSize={size}']
  program: java *
  from: [_JAVA_OPTIONS, command, JDK_JAVA_OPTIONS, JAVA_TOOL_OPTIONS]
  default: node
  initial: '-Xms{size}'
  valued-options: [-cp, -classpath, --class-path, -p, --module-path, --upgrade-module-path, --add-modules, --add-opens,
    --add-exports, --add-reads, --patch-module, --limit-modules, --enable-native-access, --source]
  source: java -X

- is: garbage
  frame: [libjvm.so, libj9*]
  fact: mapped

- for: [steady-growth, unclear-growth, too-big]
  frame: libjvm.so Unsafe_AllocateMemory*
  priority: 1
  cure: >
    These are direct buffers, outside Java's heap, so -Xmx does not bound them. One is freed only when its ByteBuffer is
    collected. Reuse them, and set -XX:MaxDirectMemorySize below what the limit leaves.
  source: java -XX:+PrintFlagsFinal

- for: [steady-growth, unclear-growth, too-big]
  frame: [libzip.so, 'libz.so* @(de|in)flateInit*']
  fact: jvm
  priority: 1
  cure: >
    These are the buffers of Deflaters and Inflaters, outside Java's heap, so -Xmx does not bound them. Close each
    compressed stream, and call end() on each that you make yourself.
  source: Java's API documentation, java.util.zip.Deflater

- for: [steady-growth, unclear-growth, too-big]
  program: java *
  not-frame: [libjvm.so, libj9*]
  priority: -1
  cure: >
    This is native memory, outside Java's heap, so -Xmx does not bound it. Close the library's objects once they are
    done with, or leave it room between -Xmx and --mem.
  source: Oracle's Java Troubleshooting Guide, on native memory

- for: [steady-growth, unclear-growth]
  frame: [libjvm.so, libj9*]
  fact: mapped
  cure: >
    This is Java's heap. Give it an -Xmx well under the limit, with -XX:+HeapDumpOnOutOfMemoryError: garbage is then
    collected in time, and if it still fills, the heap dump shows what it keeps.
  source: java -XX:+PrintFlagsFinal

- for: heap-full
  fact: java-heap
  and-fact: known-heap
  not-setting: _JAVA_OPTIONS=*-Xmx*
  cure: >
    If it fills any heap, -XX:+HeapDumpOnOutOfMemoryError shows what it keeps.
  source: java -XX:+PrintFlagsFinal

- for: heap-full
  fact: java-heap
  and-fact: wrapped
  not-setting: _JAVA_OPTIONS=*-Xmx*
  priority: 1
  cure: >
    If a wrapper writes java's command, put the flag in _JAVA_OPTIONS, which overrides it. If it fills any heap,
    -XX:+HeapDumpOnOutOfMemoryError shows what it keeps.
  source: java -XX:+PrintFlagsFinal

- for: heap-full
  fact: java-heap
  not-fact: known-heap
  cure: >
    Raise -Xmx, and leave room for it in --mem.
  source: java -X

- for: own-limit
  fact: java-metaspace
  cure: >
    Raise -XX:MaxMetaspaceSize, or look for classes that are loaded again and again.
  source: java -XX:+PrintFlagsFinal

- for: own-limit
  fact: java-direct-buffers
  cure: >
    Raise -XX:MaxDirectMemorySize, which by default is the heap's size, and leave room for it in --mem.
  source: java -XX:+PrintFlagsFinal

- for: own-limit
  fact: java-array-size
  cure: >
    No setting allows an array of more than 2^31 elements: split the data.
  source: Oracle's Java Troubleshooting Guide, on OutOfMemoryError
  untested: no job was run into this
