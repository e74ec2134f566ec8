version: 1
title: The slow handler
follow: web-1
listener: slow
steps:
  - view: pipeline
    stage: listeners
    do: ["handler name=slow,delay=200ms", start, wait 1s]
    say: >-
      The handler named slow takes 200 ms for each event, so it can do five a second. While little happens, nobody
      notices.
    go: ResourceEventHandler
    claims: {listeners.slow.backlog: 0, listeners.slow.handled.total: 3}
  - ask:
      text: A storm brings 20 updates a second for ten seconds. Where do they pile up?
      choices: [In the delta queue, In the listener of slow alone, On the server]
      right: b
    view: listeners slow
    stage: listeners
    do: [storm 20, wait 10s]
    say: >-
      Each listener has its own backlog, and 149 events wait in this one. The delta queue is empty, and the cache and
      the other handler are current. With the policy buffer nothing is lost, but memory grows.
    go: the ring buffer of processorListener, which has no limit
    claims: {listeners.slow.backlog: 149, listeners.handler.backlog: 0, queue.depth: 0}
  - fresh: ordered
    ask:
      text: The same storm over the same three pods, with the policy coalesce. How long can the backlog get?
      choices: [Three, About half as long, Just as long]
      right: a
    view: listeners slow
    stage: listeners
    do: ["handler name=slow,delay=200ms,policy=coalesce", start, wait 1s, storm 20, wait 9.9s]
    say: >-
      A newer event is merged into the one that waits for its key, so there is at most one for each pod. The handler
      skips steps in between, and always ends with the latest state.
    go: nothing in the informer; a workqueue does the same for keys
    claims: {listeners.slow.backlog: 3, queue.depth: 0}
  - fresh: ordered
    ask:
      text: Once more, with the policy block and room for ten. Who falls behind?
      choices: [Only slow, Only the handlers, The cache and every handler]
      right: c
    view: pipeline
    stage: queue
    do: ["handler name=slow,delay=200ms,policy=block,limit=10", start, wait 1s, storm 20, wait 10s]
    say: >-
      A full backlog now stalls the whole informer: 139 deltas wait in the queue, and the cache is stale for
      everybody. At 10,000 the reflector would stop reading, so memory is bounded, at the price of freshness.
    go: nothing; this is how kube-runtime's shared streams behave
    claims: {listeners.slow.backlog: 10, queue.depth: 139}
