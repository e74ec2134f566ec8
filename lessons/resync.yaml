version: 1
title: Resync is not relist
follow: web-1
steps:
  - view: resync
    stage: listeners
    do: [handler name=other, start, resync 10s, wait 6s]
    say: >-
      The first listener has asked for a resync every ten seconds, and the other for none. Each listener has its own
      timer.
    go: AddEventHandlerWithResyncPeriod
    claims: {listeners.handler.resync.count: 0, listeners.other.resync.period: null}
  - ask:
      text: The timer runs out. What does the informer ask the server for?
      choices: [A new list, The pods that have changed, Nothing]
      right: c
    view: resync
    stage: cache
    do: [wait 5s]
    say: >-
      A resync replays the cache: three updates whose old and new are the same, to the one listener that was due. It
      gives a handler another try on every object, say after a failed call to some outside system.
    go: Resync queues a Sync delta for each object, and from 0.36 one SyncAll for them all
    claims: {lists: 1, watches: 1, heard: "resync db-1, resync web-1, resync web-2", listeners.other.handled.total: 3}
  - ask:
      text: The watch goes silent, and web-1 changes on the server. Does the next resync repair the cache?
      choices: ["Yes", "No"]
      right: b
    view: resync
    stage: cache
    do: [freeze, change web-1, wait 10s]
    say: >-
      Follow web-1: the server has version 104, and the resync has just told the handler of version 101 again.
      A resync can only repeat what the cache believes.
    go: Resync
    claims: {listeners.handler.resync.count: 2, trail: "server v104, reflector, queue -, cache v101, handler v101"}
  - view: resync
    stage: reflector
    do: [resync 0, expire, wait 70s]
    say: >-
      This is a relist. The watch passed its deadline, its version had expired meanwhile, and so the reflector read
      everything from the server again. Only that repaired the cache, and every listener heard of it.
    go: Reflector, and Replace
    claims: {lists: 2, listeners.other.handled.total: 6, trail: "server v104, reflector at 105, queue -, cache v104, handler v104"}
