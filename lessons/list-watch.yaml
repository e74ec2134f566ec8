version: 1
title: List, then watch
follow: web-1
steps:
  - view: pipeline
    stage: server
    do: [wait 1s]
    say: >-
      The API server holds three pods. An informer keeps a copy of them in your process, so that your code never has
      to ask. This one has not started: its cache is empty.
    go: SharedIndexInformer
    claims: {store.objects: 0, lists: 0, trail: "server v101, reflector, queue -, cache -, handler -"}
  - view: queue
    stage: reflector
    do: [pause, start]
    say: >-
      The reflector is the part that talks to the server. It has made one LIST, and put the answer on a queue that
      feeds the cache. We paused that queue. On a large cluster, this moment lasts many seconds.
    go: Reflector. From client-go 0.35 it asks for this first list as a stream, on a watch
    claims: {lists: 1, waiting: ReplacedAll a list of 3}
  - ask:
      text: Your code reads the cache through a lister, with Get and List. It asks for web-1 now. What does it get?
      choices: [The pod, Not found, The call waits]
      right: b
    view: pipeline
    stage: cache
    do: [wait 1s]
    say: >-
      A cache that has not synced looks just like an empty cluster. A controller that acted now would create what
      already exists. That is why we wait for sync before any work.
    go: WaitForCacheSync. A lister never waits; a read from controller-runtime's cache does
    claims: {synced: false, store.objects: 0}
  - view: pipeline
    stage: listeners
    do: [resume]
    say: >-
      The list has reached the cache. The handler, your function for each event, has received three initial adds. The
      informer has synced, and the reflector keeps one WATCH open from the list's version.
    go: HasSynced, OnAdd with isInInitialList
    claims: {synced: true, watches: 1, heard: "initial db-1, initial web-1, initial web-2"}
  - ask:
      text: Somebody changes web-1. How many new requests does the informer make to learn of it?
      choices: [None, One GET, One LIST]
      right: a
    view: pipeline
    stage: reflector
    do: [change web-1, wait 1s]
    say: >-
      The change came down the watch that was already open. Follow web-1: version 104 went from the server,
      through the queue, into the cache, and only then to the handler.
    go: OnUpdate
    claims: {lists: 1, watches: 1, trail: "server v104, reflector at 104, queue -, cache v104, handler v104"}
