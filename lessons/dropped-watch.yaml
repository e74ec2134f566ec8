version: 1
title: A dropped watch
follow: web-2
steps:
  - view: pipeline
    stage: reflector
    do: [start, wait 3s]
    say: >-
      Watches end all the time: servers time them out, and proxies cut them. So the reflector remembers the last
      version that it has seen, which is now 103.
    go: LastSyncResourceVersion
    claims: {trail: "server v102, reflector at 103, queue -, cache v102, handler v102"}
  - ask:
      text: The connection is cut, and web-2 changes in the gap. What does the reflector do?
      choices: [It lists everything again, It watches again from 103, It misses the change]
      right: b
    view: pipeline
    stage: reflector
    do: [drop, change web-2, wait 3s]
    say: >-
      It resumed, and the server sent what had happened since then. The handler heard one ordinary update. A
      reconnect is not a relist: there has still been only one list.
    go: Reflector.watch
    claims: {lists: 1, watches: 2, heard: update web-2}
  - view: queue
    stage: reflector
    do: [elsewhere, elsewhere, bookmark]
    say: >-
      Versions count changes to everything in the cluster, so a quiet watch's version grows old. A bookmark carries
      no object: it only moves that version on, here to 106. No handler hears of it.
    go: AllowWatchBookmarks
    claims: {reflector.version: "106", heard: ""}
  - ask:
      text: In a long gap web-2 is deleted, and the server forgets that part of its history. Does the handler learn of it?
      choices: ["Yes, as an ordinary delete", "Yes, as a tombstone", Never]
      right: b
    view: pipeline
    stage: cache
    do: [freeze, delete web-2, expire, wait 70s]
    say: >-
      The server answered 410 Gone, and that does force a relist. The new list lacked web-2, so the informer made up
      the delete: a tombstone, with the last state that it knew. The other two pods came as updates.
    go: DeletedFinalStateUnknown
    claims: {lists: 2, heard: "relist db-1, relist web-1, tombstone web-2"}
