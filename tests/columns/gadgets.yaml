- apiVersion: example.com/v1
  kind: Gadget
  metadata: {name: full, annotations: {example.com/external-name: ext-1}}
  spec:
    name: other
    account: "001234567890"
    version: "20241105"
    port: 8080
    negative: -3
    fraction: 2.75
    large: 1234567.5
    tiny: 0.00001
    "on": false
    nothing: null
    empty: ""
    lines: "one\ntwo"
    map: {b: "<&>", a: [1, 2.5]}
    list: [a, b, c, d]
    one: {only: here}
    rows: [{cells: []}, {cells: [late]}]
  status:
    startedAt: ~300000
    expires: ~-90000
    ages: [~1000, ~11000, ~50000, ~900000, ~70000000, ~300000000]
    conditions:
      - {type: Created, status: "True", tries: 2, most: 9, share: 0.75, final: false}
      - {type: Failed, status: "False", tries: 5, most: 5, share: 0.25, final: true, reason: a (b)}
- {apiVersion: example.com/v1, kind: Gadget, metadata: {name: bare}}
- {apiVersion: example.com/v1, kind: Gadget, metadata: {name: odd}, spec: {list: [], name: 7}, status: {conditions: [3, null]}}
- {apiVersion: example.com/v1, kind: Broken, metadata: {name: b}}
