version: 1
title: The workqueue, and a manager
follow: web-1
steps:
  - view: controllers
    stage: workqueue
    do: [manage, wait 500ms]
    say: >-
      The fix for a slow handler: it only puts the key on a workqueue, and a worker does the rest, here in a second
      a key. The manager won its lease, started the informer, and waited for sync before any worker ran.
    go: workqueue, and controller-runtime's Manager
    claims: {phases: register elect build informers sync start run, leading: true, controllers.pods.depth: 2, controllers.pods.inWork: 1}
  - ask:
      text: A storm brings 200 updates to the three pods. How many keys can wait at once?
      choices: [Three, About 190, 200]
      right: a
    view: controllers
    stage: workqueue
    do: [storm 20, wait 10s]
    say: >-
      A key that waits is held once, however often it is added: 189 adds were folded away. The listener never fell
      behind, and each reconcile reads the newest state from the cache.
    go: workqueue.Typed's dirty set. controller-runtime's priority queue folds keys too
    claims: {controllers.pods.folded: 189, listeners.pods.backlog: 0, controllers.pods.depth: 2}
  - ask:
      text: All is quiet again. web-1 changes, and changes twice more while its reconcile runs. How many reconciles is that?
      choices: [One, Two, Three]
      right: b
    view: controllers
    stage: workqueue
    do: [wait 10s, change web-1, change web-1, change web-1]
    say: >-
      No key is ever with two workers. One that is added while in work is only marked, and runs once more afterwards,
      so no change is missed.
    go: Get and Done
    claims: {controllers.pods.inWork: 1, controllers.pods.depth: 0, controllers.pods.adds.total: 16, controllers.pods.folded: 190}
  - ask:
      text: This Rust process gets SIGTERM now. What becomes of the reconcile in hand?
      choices: [It is cut off, It may finish]
      right: b
    view: controllers
    stage: workqueue
    do: [signal, wait 2s]
    say: >-
      The manager took no new key, waited a second for that reconcile, and only then gave up its lease. What was
      still to do is not lost: the next leader starts with a list, and reconciles everything.
    go: >-
      controller-runtime differs. It cancels the reconcile's context at once, so requests in it fail, and waits up to
      30 s. It lets the lease run out, unless LeaderElectionReleaseOnCancel is set
    claims: {phases: register elect build informers sync start run stop stopped, leading: false}
