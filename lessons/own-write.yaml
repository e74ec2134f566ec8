version: 1
title: Reading your own write
follow: web-1
steps:
  - view: queue
    stage: server
    do: [start, pause, change web-1]
    say: >-
      Your code has just written web-1, and the server has version 104. A write never touches the cache: the change
      comes back on the watch. We paused the queue to hold that moment, which usually lasts a few milliseconds.
    go: controller-runtime's client writes to the server, and reads from the cache
    claims: {trail: "server v104, reflector, queue ×1, cache v101, handler v101"}
  - ask:
      text: Your code reads web-1 from the cache again, adds a label, and sends it as an update. What happens?
      choices: [Both writes are kept, The first write is lost, The server refuses]
      right: c
    view: queue
    stage: cache
    do: [update web-1]
    say: >-
      The cache gave version 101, without your own write. An update carries the version that it was made from, so the
      server answered 409 Conflict, and still has 104.
    go: apierrors.IsConflict, and "the object has been modified" in the log
    claims: {answer: 409, trail: "server v104, reflector, queue ×1, cache v101, handler v101"}
  - ask:
      text: We resume the queue, and your code does exactly the same again. What happens now?
      choices: [It works, Another conflict]
      right: a
    view: pipeline
    stage: cache
    do: [resume, update web-1]
    say: >-
      The cache had caught up, so the update made version 105. That is why this mistake often goes unnoticed: the retry works,
      and all that is left is a line in the log.
    go: a reconcile that returns an error is run again, with backoff
    claims: {answer: 200, trail: "server v105, reflector, queue -, cache v105, handler v105"}
  - fresh: ordered
    ask:
      text: >-
        For each change, a controller writes, reads the cache, and sends an update. Nobody pauses the queue. 30 changes
        come; how many conflicts?
      choices: [None, A few, "30"]
      right: c
    view: findings
    stage: workqueue
    do: [reread operator, wait 1s, storm 3, wait 11s]
    say: >-
      All 30 times, it read the cache before its own write had arrived there. The other reconciles are retries, or come
      from its own writes. The fix: use the object that the first write returned, write once, or send a patch.
    go: Update and Patch put the server's answer into the object that you pass
    claims: {findings: write-conflicts, controllers.operator.conflicts.total: 30}
