- is: cache
  program: jq *
  frame: '* jv_parser_next'
  not-program: '* @(--stream|*inputs*)?( *)'
  source: man jq

- for: too-big
  program: jq *
  not-program: '* @(-*([a-zA-Z])s*([a-zA-Z])|--slurp|--stream)?( *)'
  cure: >
    jq parses a whole JSON document before it filters, and that takes many times its size. With --stream it does not: jq
    -cn --stream 'fromstream(1|truncate_stream(inputs))' gives the items of the outer array one by one (2 for an array
    one level down).
  source: man jq

- for: too-big
  program: 'jq ?(* )@(-*([a-zA-Z])s*([a-zA-Z])|--slurp)?( *)'
  cure: >
    With --slurp, jq holds all of its inputs at once. Use jq -n 'reduce inputs as $x (...)', which takes one at a time.
  source: man jq
