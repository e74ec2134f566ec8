version: 1
title: The delta queue
follow: web-1
steps:
  - view: queue
    stage: queue
    do: [start, pause, change web-1, change db-1, change web-1]
    say: >-
      Each change waits here as a delta until the cache takes it, usually for microseconds. We paused the queue, and
      changed web-1, db-1, and web-1 again. This queue is ordered: it keeps them as they came.
    go: RealFIFO, the default from 0.33
    claims: {waiting: "Updated web-1, Updated db-1, Updated web-1"}
  - ask:
      text: We let one item through. What does the handler hear?
      choices: [One update of web-1, Both updates of web-1, All three]
      right: a
    view: queue
    stage: cache
    do: [step]
    say: >-
      An item of this queue is one delta. The cache now has version 104 of web-1, while the server has 106: each
      object in a cache is one that once existed, and not always the newest.
    go: Pop. From 0.35, PopBatch takes up to 1,000 at once, and handlers still hear each
    claims: {heard: update web-1, trail: "server v106, reflector, queue ×1, cache v104, handler v104"}
  - fresh: keyed
    view: queue
    stage: queue
    do: [start, pause, change web-1, change db-1, change web-1]
    say: >-
      Here are the same three changes in a keyed queue. It groups deltas by key, so the second change to web-1 has
      moved up beside the first, ahead of db-1.
    go: DeltaFIFO, the default up to 0.32
    claims: {waiting: "Updated web-1, Updated web-1, Updated db-1"}
  - ask:
      text: Again we let one item through. What does the handler hear now?
      choices: [The first update of web-1, Only the newest update of web-1, Both updates of web-1]
      right: c
    view: queue
    stage: listeners
    do: [step]
    say: >-
      An item of this queue is a key with all its deltas, and none is dropped. Each object's own order is kept, but
      the handler has heard a later change to web-1 before an earlier one to db-1.
    go: Deltas
    claims: {heard: "update web-1, update web-1", waiting: Updated db-1}
